"""A small dense lasso: the whole problem for the linear loss, and a Newton step for the others."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import TINY, aligned_empty, at, load, multiply_add, put, store

_MOST_SWEEPS = 20_000
_DEPENDENT = 1e-10  # a pivot below this fraction of its diagonal entry counts as zero
_FLAT = 1e-12  # a slope below this counts as zero


class Quadratic(NamedTuple):
    """The problem of minimising a quadratic plus Σ penalty · |beta|.

    Only the first `size` of its K coefficients are in use. Each row of the float arrays is padded
    with one vector, so that loops need no special case for their last elements.
    """

    beta: np.ndarray  # (K,)
    penalty: np.ndarray  # (K,)
    gradient: np.ndarray  # (K,) the quadratic's gradient at `beta`
    hessian: np.ndarray  # (K, K)
    support: np.ndarray  # (K,) scratch: the positions that an exact step moves
    system: np.ndarray  # (K, K) scratch: the equations of that step


def allocate_quadratic(capacity: int) -> Quadratic:
    block = aligned_empty((3 + 2 * capacity, capacity + 8))
    block.fill(0.0)  # the padding is computed on too, and stray subnormal numbers would be slow
    return Quadratic(
        beta=block[0, :capacity],
        penalty=block[1],
        gradient=block[2],
        hessian=block[3 : 3 + capacity],
        support=np.empty(capacity, np.int64),
        system=block[3 + capacity :],
    )


@inline
def optimality_violation(problem: Quadratic, size: int) -> float:
    """Return the largest violation of the KKT conditions in the working set.

    They require a gradient of −penalty for a positive coefficient, +penalty for a negative one, and
    anything between the two for a zero one.
    """
    worst = every = 0.0
    for a in range(size):
        beta = at(problem.beta, a)
        penalty = at(problem.penalty, a)
        pull = 0.0 if beta == 0.0 else math.copysign(penalty, beta)
        distance = abs(at(problem.gradient, a) + pull) - (penalty - abs(pull))
        worst = distance if distance > worst else worst
        every += distance
    return np.inf if np.isnan(every) else worst


@inline
def is_slower_than(steps: float, violation: float, before: float, tol: float) -> bool:
    """Return whether `tol` is more than `steps` away, at the last step's rate of convergence.

    That step took the violation from `before` to `violation`.
    """
    return violation * (violation / before) ** float(steps) > tol


@helper
def solve_quadratic(problem: Quadratic, size: int, tol: float) -> None:
    """Minimise by coordinate descent, with exact active-set steps where that converges slowly."""
    # Both numbers were measured: the sweeps that fix most signs, and an exact step's cost in
    # sweeps.
    sign_sweeps = 3 + size // 8
    exact_cost = 2 + size // 3
    violation = np.inf
    for sweep in range(1, _MOST_SWEEPS):
        before = violation
        _sweep(problem, size)
        violation = optimality_violation(problem, size)
        if violation <= tol:
            return
        if sweep % sign_sweeps == 0 and is_slower_than(exact_cost, violation, before, tol):
            while not _step_exactly(problem, size):
                pass
            if optimality_violation(problem, size) <= tol:
                return


@inline
def add_hessian_row(problem: Quadratic, size: int, a: int, factor: float, out: np.ndarray) -> None:
    for b in range(0, size, 8):
        store(out, b, multiply_add(load(problem.hessian, (a, b)), factor, load(out, b)))


@inline
def _move(problem: Quadratic, size: int, a: int, change: float) -> None:
    put(problem.beta, a, at(problem.beta, a) + change)
    add_hessian_row(problem, size, a, change, problem.gradient)


@inline
def _sweep(problem: Quadratic, size: int) -> None:
    """Move each coefficient in turn to its own optimum, by soft thresholding."""
    gradient = at(problem.gradient, 0)
    for a in range(size):
        inverse = 1.0 / (at(problem.hessian, (a, a)) + TINY)
        if_positive = (-at(problem.penalty, a) - gradient) * inverse
        if_negative = (at(problem.penalty, a) - gradient) * inverse
        change = -at(problem.beta, a)
        change = change if change < if_negative else if_negative
        change = change if change > if_positive else if_positive
        # The next gradient is updated here too, so that it need not wait for the vector update.
        gradient = at(problem.gradient, a + 1) + at(problem.hessian, (a, a + 1)) * change
        if change != 0.0:
            _move(problem, size, a, change)


@inline
def _step_exactly(problem: Quadratic, size: int) -> bool:
    """Step to the optimum for the present signs, and return whether it was reached.

    The step stops short where the first coefficient would change its sign.
    """
    beta, penalty, gradient, hessian, support, system = problem
    count = 0
    for a in range(size):
        if at(beta, a) != 0.0 or at(penalty, a) == 0.0:
            put(support, count, a)
            count += 1
    for p in range(count):
        a = at(support, p)
        for q in range(p // 8 * 8, count):
            put(system, (p, q), at(hessian, (a, at(support, q))))
        put(system, (p, count), -at(gradient, a) - math.copysign(at(penalty, a), at(beta, a)))
    solved = _solve_symmetric(system, count)

    length = 1.0
    blocker = -1  # the coefficient that reaches zero first
    for p in range(solved):
        a = at(support, p)
        step = at(system, (p, count))
        if at(penalty, a) > 0.0 and at(beta, a) * (at(beta, a) + length * step) < 0.0:
            length = -at(beta, a) / step
            blocker = a
    for p in range(solved):
        a = at(support, p)
        _move(problem, size, a, -at(beta, a) if a == blocker else length * at(system, (p, count)))
    return blocker < 0


@inline
def _solve_symmetric(system: np.ndarray, count: int) -> int:
    """Solve `count` symmetric equations by Gaussian elimination in the upper triangle, in place.

    Column `count` holds the right side, and afterwards the solution. The next column receives the
    inverse pivots. Returns the number of unknowns that were solved for.

    An unknown whose column depends linearly on the earlier ones gets a step of zero if the
    objective is flat along that dependence. Otherwise the solution is a very long step downhill,
    which some coefficient will block, and the later unknowns are left out.
    """
    solved = count
    for p in range(count):
        floor = _DEPENDENT * at(system, (p, p)) + TINY
        for earlier in range(p):
            ratio = -at(system, (earlier, p)) * at(system, (earlier, count + 1))
            for q in range(p // 8 * 8, count + 1, 8):
                above = load(system, (earlier, q))
                store(system, (p, q), multiply_add(above, ratio, load(system, (p, q))))
        pivot = at(system, (p, p))
        is_flat = abs(at(system, (p, count))) < _FLAT
        put(system, (p, count + 1), 0.0 if pivot < floor and is_flat else 1.0 / max(pivot, floor))
        if pivot < floor and not is_flat:
            solved = p + 1
            break
    for p in range(solved - 1, -1, -1):
        rest = at(system, (p, count))
        for q in range(p + 1, solved):
            rest -= at(system, (p, q)) * at(system, (q, count))
        put(system, (p, count), rest * at(system, (p, count + 1)))
    return solved
