"""A small dense lasso: the whole problem for the linear loss, and a Newton step for the others."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import TINY, aligned_empty, at, load, multiply_add, put, store

_MOST_SWEEPS = 20_000
_DEPENDENT = 1e-10  # the share of a diagonal entry below which a pivot is only rounding
_LEVEL = 1e-12  # a slope that is only rounding


class Quadratic(NamedTuple):
    """Minimise a quadratic plus Σ penalty · |beta|, in the first `size` of K coefficients.

    The arrays of floats have a spare vector at the end of each row, so loops need no remainder.
    """

    beta: np.ndarray  # (K,)
    penalty: np.ndarray  # (K,)
    gradient: np.ndarray  # (K,), of the quadratic at `beta`
    hessian: np.ndarray  # (K, K)
    support: np.ndarray  # (K,) scratch: the positions that an exact step moves
    system: np.ndarray  # (K, K) scratch: the equations of that step


def allocate_quadratic(capacity: int) -> Quadratic:
    block = aligned_empty((3 + 2 * capacity, capacity + 8))
    block.fill(0.0)  # lanes past the end are computed too, and stray subnormals are slow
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
    """The largest distance of a gradient from where the ℓ1 penalty requires it to be.

    That is ∓penalty for a coefficient of sign ±, and anywhere between the two for a zero one.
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
    """Would `tol` take more than so many steps like the last, from `before` to `violation`?"""
    return violation * (violation / before) ** float(steps) > tol


@helper
def solve_quadratic(problem: Quadratic, size: int, tol: float) -> None:
    """Coordinate descent finds the signs; where it crawls, exact steps finish the job."""
    # Both were timed: the sweeps that settle most signs, and those that an exact step costs.
    settling = 3 + size // 8
    exact_cost = 2 + size // 3
    violation = np.inf
    for sweep in range(1, _MOST_SWEEPS):
        before = violation
        _sweep(problem, size)
        violation = optimality_violation(problem, size)
        if violation <= tol:
            return
        if sweep % settling == 0 and is_slower_than(exact_cost, violation, before, tol):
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
        # The next gradient is worked out here too, so that it need not wait for the vectors.
        gradient = at(problem.gradient, a + 1) + at(problem.hessian, (a, a + 1)) * change
        if change != 0.0:
            _move(problem, size, a, change)


@inline
def _step_exactly(problem: Quadratic, size: int) -> bool:
    """Go to the optimum for the present signs, or return False at the first that would change."""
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
    """Gaussian elimination in the upper triangle of `count` equations, which it overwrites.

    Column `count` is the right side, and then the solution. The next takes the inverse pivots.

    A column that depends on the earlier ones stays as it is if the objective is level along that
    dependence. If it slopes, the solution is a very long step down it, which some coefficient will
    block, and the later columns are left out. Returns the number of columns solved for.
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
        is_level = abs(at(system, (p, count))) < _LEVEL
        put(system, (p, count + 1), 0.0 if pivot < floor and is_level else 1.0 / max(pivot, floor))
        if pivot < floor and not is_level:
            solved = p + 1
            break
    for p in range(solved - 1, -1, -1):
        rest = at(system, (p, count))
        for q in range(p + 1, solved):
            rest -= at(system, (p, q)) * at(system, (q, count))
        put(system, (p, count), rest * at(system, (p, count + 1)))
    return solved
