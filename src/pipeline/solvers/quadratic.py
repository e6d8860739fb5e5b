"""A small dense lasso: the whole problem for the linear loss, a Newton step for the others."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import aligned_empty, at, load, multiply_add, store

_MOST_SWEEPS = 20_000
_DEPENDENT = 1e-10  # the share of a diagonal entry below which a pivot is only rounding
_LEVEL = 1e-12


class Quadratic(NamedTuple):
    """Room for a problem in up to `len(beta)` coefficients, with the gradient taken at `beta`."""

    beta: np.ndarray
    penalty: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    factor: np.ndarray
    support: np.ndarray


def allocate_quadratic(capacity: int) -> Quadratic:
    block = aligned_empty((2 * capacity + 3, capacity + 8))
    block.fill(0.0)  # lanes past the end are computed too, and stray subnormals are slow
    hessian, factor = block[3 : capacity + 3], block[capacity + 3 :]
    return Quadratic(
        block[0, :capacity], block[1], block[2], hessian, factor, np.empty(capacity, np.int64)
    )


@inline
def optimality_violation(problem: Quadratic, size: int) -> float:
    """The largest distance of a gradient from where the ℓ1 penalty requires it to be."""
    worst = 0.0
    for a in range(size):
        beta, gradient, penalty = problem.beta[a], problem.gradient[a], problem.penalty[a]
        if beta == 0.0:
            distance = abs(gradient) - penalty
        else:
            distance = abs(gradient + (penalty if beta > 0.0 else -penalty))
        if not distance <= worst:  # a NaN is passed on
            worst = distance if distance == distance else np.inf
    return worst


@inline
def _move(problem: Quadratic, size: int, a: int, value: float) -> None:
    change = value - at(problem.beta, a)
    problem.beta[a] = value
    for b in range(0, size, 8):
        row = load(problem.hessian, (a, b))
        store(problem.gradient, b, multiply_add(row, change, load(problem.gradient, b)))


@helper
def solve_quadratic(problem: Quadratic, size: int, tol: float) -> None:
    """Coordinate descent finds the signs; where it crawls, exact steps finish the job."""
    sweeps_per_exact_step = 3 + size // 8  # what one costs
    for sweep in range(1, _MOST_SWEEPS):
        for a in range(size):
            inverse = 1.0 / (at(problem.hessian, (a, a)) + 1e-300)
            beta, cut = at(problem.beta, a), at(problem.penalty, a) * inverse
            free = beta - at(problem.gradient, a) * inverse
            value = free - max(-cut, min(cut, free))
            if value != beta:
                _move(problem, size, a, value)
        if sweep % sweeps_per_exact_step == 0:
            while not _step_exactly(problem, size):
                pass
        if optimality_violation(problem, size) <= tol:
            break


@inline
def _step_exactly(problem: Quadratic, size: int) -> bool:
    """Go to the optimum for the present signs, or return False at the first that would change."""
    beta, penalty, gradient, hessian, factor, support = problem
    count = np.int64(0)
    for a in range(size):
        if beta[a] != 0.0 or penalty[a] == 0.0:
            support[count] = a
            count += 1
    for p in range(count):
        a = at(support, p)
        for q in range(p & ~7, count):
            factor[p, q] = at(hessian, (a, at(support, q)))
        factor[p, count] = -gradient[a] - (penalty[a] if beta[a] > 0.0 else -penalty[a])
    used = _solve_symmetric(factor, count)

    length, blocker = 1.0, -1
    for p in range(used):
        a = at(support, p)
        if penalty[a] > 0.0 and beta[a] * (beta[a] + length * factor[p, count]) < 0.0:
            length, blocker = -beta[a] / factor[p, count], a
    for p in range(used):
        a = at(support, p)
        _move(problem, size, a, 0.0 if a == blocker else beta[a] + length * factor[p, count])
    return blocker < 0


@inline
def _solve_symmetric(matrix: np.ndarray, count: int) -> int:
    """Eliminate in the upper triangle. Column `count` is the right side, then the solution.

    A column that depends on the earlier ones stays as it is if the objective is level along that
    dependence. If it slopes, the solution is a very long step down it, which some coefficient will
    block, and the later columns are left out. Returns the number of columns solved for.
    """
    used = count
    for p in range(count):
        floor = _DEPENDENT * at(matrix, (p, p)) + 1e-300
        for earlier in range(p):
            ratio = -at(matrix, (earlier, p)) * at(matrix, (earlier, count + 1))
            for q in range(p & ~7, count + 1, 8):
                above = load(matrix, (earlier, q))
                store(matrix, (p, q), multiply_add(above, ratio, load(matrix, (p, q))))
        pivot, is_level = at(matrix, (p, p)), abs(at(matrix, (p, count))) < _LEVEL
        matrix[p, count + 1] = 0.0 if pivot < floor and is_level else 1.0 / max(pivot, floor)
        if pivot < floor and not is_level:
            used = p + 1
            break
    for p in range(used - 1, -1, -1):
        rest = at(matrix, (p, count))
        for q in range(p + 1, used):
            rest -= at(matrix, (p, q)) * at(matrix, (q, count))
        matrix[p, count] = rest * at(matrix, (p, count + 1))
    return used
