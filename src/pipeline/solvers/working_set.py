"""One node's ℓ1 regression, by a working set.

Most coefficients of the optimum are zero. So each round solves the problem on a few columns, the
working set, and checks the optimality of the others. Columns at zero then leave the set, and the
worst violators join it. It ends when the set is solved to the tolerance and nothing violates.

While the set is large and still changing, it is solved only roughly. From zero, and on unweighted
rows, any loss is first solved as the linear one, which is like it near 0 and reads no rows.
"""

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, put
from pipeline.solvers.checks.drift import forget_readings
from pipeline.solvers.checks.suspects import fill_excesses
from pipeline.solvers.losses import LINEAR
from pipeline.solvers.objective import Rows
from pipeline.solvers.quadratic import optimality_violation
from pipeline.solvers.rounds import linear_round, newton_round
from pipeline.solvers.workspace import Counted, Workspace

OUT_OF_ROOM = -1
_MOST_ROUNDS = 1000

# Shares of the tolerance. Together they keep a column from joining and leaving for ever.
_JOINS = 0.5  # an excess above this joins, and Newton steps stop there
_LINEAR_ACCURACY = 0.01  # sweeps are cheap, so they go further
_DUST = 0.05  # a gradient that ties with λ leaves a coefficient this small, which is no edge

# The rest were tuned for speed, and do not change the optimum.
_WARM_UP_TOL = 0.1  # of λ, for the linear loss when it stands in for another
_SMALL = 12  # columns, up to which a set is always solved in full
_ROUGHNESS = 0.1  # of the worst excess, to which a larger set is solved
_SETTLED = 0.1  # until no more than this share of it is new
_LEAST_ADMITTED = 12  # columns that may join in a round, besides as many as there are
_FIRST_CUT = 0.2  # of the worst excess, for an empty set: weak correlations may be only echoes
_CUT_STEP = 0.15  # the share of the way to the worst excess by which the cut rises
_MOST_CUT_STEPS = 40


@inline
def solve_node(
    rows: Rows,
    counted: Counted | None,
    eligible: np.ndarray,
    work: Workspace,
    size: int,
    lam: float,
    tol: float,
) -> tuple[int, float, float]:
    """From a working set of `size`, return the optimum's size, violation and mean loss.

    Columns join from `eligible`. With `counted`, the rows are unweighted and all are eligible. The
    size is OUT_OF_ROOM if the workspace is too small, and the loss is NaN if it was never needed.
    """
    is_linear = counted is not None and (rows.loss == LINEAR or _is_empty(work, size))
    is_warm_up = is_linear and rows.loss != LINEAR
    forget_readings(work.readings)
    known = 0
    rough = _ROUGHNESS * lam if size > _SMALL else np.inf
    loss = np.nan
    for _ in range(_MOST_ROUNDS):
        goal = max(tol, _WARM_UP_TOL * lam) if is_warm_up else tol
        full = goal * (_LINEAR_ACCURACY if is_linear else _JOINS)
        accuracy = full if size <= _SMALL or rough == np.inf else max(full, rough)
        _fill_penalties(work, size, lam)
        if counted is not None and is_linear:
            found = linear_round(counted, work, rows.target, size, known, lam, accuracy)
        else:
            found, loss = newton_round(rows, counted, eligible, work, size, lam, accuracy)
        violation = optimality_violation(work.problem, size)
        if violation > max(goal, accuracy) or (np.isnan(loss) and not is_linear):
            break

        size = known = _drop_zeros(work, size, _DUST * goal)
        worst = fill_excesses(work.suspects, found, lam)
        if worst > _JOINS * goal:
            # Not the room there is, or results would depend on it.
            places = min(found, _LEAST_ADMITTED + size)
            if size + places > len(work.columns):
                return OUT_OF_ROOM, np.inf, loss
            cut = max(_JOINS * goal, _FIRST_CUT * worst * _is_empty(work, size))
            size = _admit(work, size, found, places, cut, worst)
            has_settled = size - known <= _SETTLED * size
            rough = 0.0 if has_settled else min(rough / 2, _ROUGHNESS * worst)
        elif is_warm_up:
            is_linear = is_warm_up = False
            rough = _ROUGHNESS * lam
        elif accuracy > full:
            rough = 0.0
        else:
            return size, max(violation, worst), loss
    return size, np.inf, loss


@inline
def _is_empty(work: Workspace, size: int) -> bool:
    """But for the field, which comes first."""
    return size == 0 or (size == 1 and work.suspects.scales[work.columns[0]] == 0.0)


@inline
def _fill_penalties(work: Workspace, size: int, lam: float) -> None:
    for a in range(size):
        put(work.problem.penalty, a, lam * at(work.suspects.scales, at(work.columns, a)))


@inline
def _drop_zeros(work: Workspace, size: int, negligible: float) -> int:
    """The last column takes each one's place, in the Hessian too. Returns the new size."""
    problem = work.problem
    for a in range(size - 1, -1, -1):
        if abs(at(problem.beta, a)) <= negligible and at(problem.penalty, a) > 0.0:
            size -= 1
            put(work.columns, a, at(work.columns, size))
            put(problem.beta, a, at(problem.beta, size))
            for b in range(size + 1):
                put(problem.hessian, (a, b), at(problem.hessian, (size, b)))
            for b in range(size):
                put(problem.hessian, (b, a), at(problem.hessian, (b, size)))
    return size


@inline
def _admit(work: Workspace, size: int, found: int, places: int, cut: float, worst: float) -> int:
    """Raise `cut` until at most `places` excesses pass it, add those, and return the size."""
    excesses = work.suspects.excesses
    for _ in range(_MOST_CUT_STEPS):
        violators = 0
        for s in range(found):
            violators += at(excesses, s) > cut
        if violators <= places:
            break
        cut += _CUT_STEP * (worst - cut)
    limit = size + places
    for s in range(found):
        if size == limit:
            break
        put(work.columns, size, at(work.suspects.columns, s))
        put(work.problem.beta, size, 0.0)
        size += at(excesses, s) > cut
    return size
