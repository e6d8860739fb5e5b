"""One node's ℓ1 regression: solve on a few columns, check the rest, and let the violators in."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import aligned_empty
from pipeline.solvers.bounds import (
    Line,
    Planes,
    add_planes,
    allocate_planes,
    find_suspects,
    fit_line,
)
from pipeline.solvers.gram import (
    Gram,
    fetch_rows,
    fill_linear_problem,
)
from pipeline.solvers.losses import LINEAR
from pipeline.solvers.newton import minimise
from pipeline.solvers.objective import SLOPE, SPARE, Rows, evaluate, fill_gradient
from pipeline.solvers.patterns import MOST_COLUMNS, Patterns, allocate_patterns, count_patterns
from pipeline.solvers.quadratic import (
    Quadratic,
    allocate_quadratic,
    optimality_violation,
    solve_quadratic,
)

OUT_OF_ROOM = -1
_MOST_ROUNDS = 1000


class Workspace(NamedTuple):
    """One thread's memory. The working set is the start of `columns`; `problem.beta` matches it."""

    columns: np.ndarray
    problem: Quadratic
    previous: np.ndarray
    terms: np.ndarray
    patterns: Patterns
    planes: Planes
    scales: np.ndarray  # each column's share of λ: 0 for the field, infinite to leave it out
    closed: np.ndarray  # marks the working set and the target while the rest is checked
    suspects: np.ndarray
    gradients: np.ndarray


def allocate_workspace(capacity: int, rows: int, scales: np.ndarray) -> Workspace:
    words = -(-rows // 512) * 16
    return Workspace(
        np.empty(capacity, np.int64),
        allocate_quadratic(capacity),
        np.empty(capacity),
        aligned_empty((4, rows + 8)),
        allocate_patterns(words),
        allocate_planes(words, len(scales)),
        scales.copy(),
        np.zeros(len(scales), np.bool_),
        np.empty(len(scales), np.int64),
        np.empty(len(scales) + 32),
    )


@inline
def solve_node(
    rows: Rows, gram: Gram, pool: np.ndarray, work: Workspace, size: int, lam: float, tol: float
) -> tuple[int, float, float]:
    """From a working set of `size`, return the optimum's size, violation and mean loss.

    Columns are drawn from `pool`, or from all that `gram` counts if it counts any. The size is
    OUT_OF_ROOM if the workspace is too small, and the loss is NaN if it was never needed.
    """
    problem, target = work.problem, rows.target
    # Every loss's first Newton step from zero is the linear problem, which needs no rows.
    linear = gram.m > 0 and (rows.loss == LINEAR or size == 0 or problem.beta[size - 1] == 0.0)
    loss = np.nan
    for _ in range(_MOST_ROUNDS):
        columns = work.columns[:size]
        for a in range(size):
            problem.penalty[a] = lam * work.scales[columns[a]]
        line = Line(-1.0, 1.0, 0, 0.0)
        collapsed = False
        if gram.m:
            fetch_rows(gram, target, columns)
        if linear:
            fill_linear_problem(gram, target, columns, problem)
            solve_quadratic(problem, size, 0.01 * tol)
        else:
            collapsed = size <= MOST_COLUMNS and 4 << size <= gram.m
            solved = _collapse(rows, gram, columns, work.patterns) if collapsed else rows
            on = work.patterns.columns[:size] if collapsed else columns
            loss = minimise(solved, on, problem, work.terms, work.previous, 0.5 * tol)
            if np.isnan(loss):
                break
            if gram.m:
                line = fit_line(solved, work.terms)
            if collapsed:
                remainders = work.terms[SPARE]
                line = add_planes(
                    gram, target, columns, work.patterns, remainders, line, lam, work.planes
                )
        violation = optimality_violation(problem, size)
        if violation > tol:
            break

        found = _list_suspects(gram, pool, work, target, size, line, lam)
        # A few suspects are cheaper to count as patterns than the rows are to evaluate.
        by_patterns = (
            collapsed and size < min(MOST_COLUMNS, len(work.columns)) and found << size < 128
        )
        if by_patterns:
            _count_gradients(gram, target, work, size, found)
        size = _drop_zeros(work, size, 0.05 * tol)
        if found and not linear and not by_patterns:
            if collapsed:
                evaluate(rows, work.columns[:size], problem.beta, work.terms)
            fill_gradient(rows, work.suspects[:found], work.terms, work.gradients)
        worst = _turn_into_excesses(work, found, lam)
        if worst > 0.5 * tol:
            if size == len(work.columns):
                return OUT_OF_ROOM, np.inf, loss
            size = _admit(work, size, found, worst, 0.5 * tol)
        elif linear and rows.loss != LINEAR:
            linear = False
        else:
            return size, max(violation, worst), loss
    return size, np.inf, loss


@inline
def _collapse(rows: Rows, gram: Gram, columns: np.ndarray, patterns: Patterns) -> Rows:
    shares = patterns.shares[: count_patterns(gram.words, gram.m, rows.target, columns, patterns)]
    return Rows(patterns.table, 0, MOST_COLUMNS, shares, rows.loss, 0.0, shares, 0.0)


@inline
def _count_gradients(gram: Gram, target: int, work: Workspace, size: int, found: int) -> None:
    """A suspect splits each pattern's share in two, and its gradient follows the difference."""
    shares, half = work.patterns.shares, 1 << size
    for s in range(found):
        work.columns[size] = work.suspects[s]
        count_patterns(gram.words, gram.m, target, work.columns[: size + 1], work.patterns)
        gradient = 0.0
        for p in range(half):
            agreeing, opposed = shares[p], shares[half + p]
            gradient += work.terms[SLOPE, p] * (agreeing - opposed) / (agreeing + opposed + 1e-300)
        work.gradients[s] = gradient


@inline
def _list_suspects(
    gram: Gram,
    pool: np.ndarray,
    work: Workspace,
    target: int,
    size: int,
    line: Line,
    lam: float,
) -> int:
    """The columns outside the working set that correlations cannot clear."""
    columns, suspects, gradients = work.columns[:size], work.suspects, work.gradients
    if gram.m:
        beta = work.problem.beta
        count = find_suspects(
            gram, target, columns, beta, line, work.planes, lam, work.scales, suspects, gradients
        )
        pool = suspects[:count]
    work.closed[target] = True
    for column in columns:
        work.closed[column] = True
    found = 0
    for position, column in enumerate(pool):
        suspects[found], gradients[found] = column, gradients[position]
        found += not work.closed[column]
    work.closed[target] = False
    for column in columns:
        work.closed[column] = False
    return found


@inline
def _drop_zeros(work: Workspace, size: int, negligible: float) -> int:
    """A gradient that ties with λ leaves rounding dust, which must not count as an edge."""
    beta, kept = work.problem.beta, 0
    for a in range(size):
        if abs(beta[a]) > negligible or work.problem.penalty[a] == 0.0:
            work.columns[kept], beta[kept] = work.columns[a], beta[a]
            kept += 1
    return kept


@inline
def _turn_into_excesses(work: Workspace, found: int, lam: float) -> float:
    worst = 0.0
    for s in range(found):
        work.gradients[s] = abs(work.gradients[s]) - lam * work.scales[work.suspects[s]]
        worst = max(worst, work.gradients[s])
    return worst


@inline
def _admit(work: Workspace, size: int, found: int, worst: float, cut: float) -> int:
    """Add the worst violators, few enough that the set stays close to the solution's size."""
    room = min(12 + size, len(work.columns) - size)
    for _ in range(40):
        violators = 0
        for s in range(found):
            violators += work.gradients[s] > cut
        if violators <= room:
            break
        cut += 0.15 * (worst - cut)
    for s in range(found):
        if work.gradients[s] > cut and room:
            work.columns[size], work.problem.beta[size] = work.suspects[s], 0.0
            size, room = size + 1, room - 1
    return size
