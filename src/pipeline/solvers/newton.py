"""Proximal Newton steps on a working set: each solves a lasso on a quadratic model of the loss.

Computing the Hessian from the rows costs as much as many steps. So it is reused for as long as
convergence stays fast, with a BFGS update after each step.
"""

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import at, load, multiply_add, put, store
from pipeline.solvers.objective import (
    NodeRows,
    evaluate,
    fill_gradient,
    fill_hessian,
    mean_curvature,
)
from pipeline.solvers.quadratic import (
    Quadratic,
    add_hessian_row,
    is_slower_than,
    optimality_violation,
    solve_quadratic,
)

_MOST_EVALUATIONS = 500
_MOST_HALVINGS = 60  # after this many halvings, a step is lost in rounding
_LONGEST_MOVE = 4.0  # caps a step, since Newton's is unbounded where the curvature vanishes
_ROUNDING = 1e-13  # the relative rounding error of the objective
_MODEL_ACCURACY = 1e-3  # a step solves its quadratic model to this fraction of the violation
_NEWTON_STEPS = 2  # the steps that convergence usually takes once the Hessian is exact
# The cost of one evaluation is measured in sums of a column over the rows. Each column takes two,
# and the loss's formula takes _FORMULA_COST. Solving the quadratic model adds the equivalent of
# _MODEL_COST rows of such a sum for each coefficient.
_FORMULA_COST = 35
_MODEL_COST = 800

# `history` is (3, K): the coefficients and their gradient before the last step, and scratch.
_BETA, _GRADIENT, _SPARE = range(HISTORY_ROWS := 3)


@inline
def hessian_cost(rows: NodeRows, size: int) -> float:
    """Return the cost of computing the Hessian from the rows, in Newton steps."""
    return 0.5 * size * size / (2 * size + _FORMULA_COST + _MODEL_COST * size / len(rows.weights))


@inline
def minimise(
    rows: NodeRows,
    columns: np.ndarray,
    problem: Quadratic,
    has_guess: bool,
    terms: np.ndarray,
    history: np.ndarray,
    tol: float,
) -> float:
    """Move `problem.beta` to the optimum, and return the loss there, or NaN on failure.

    `problem.gradient` and `terms` are left at their values at the optimum. With `has_guess`,
    `problem.hessian` starts as the columns' correlations. These are a first approximation, since
    the Hessian would be a multiple of them if all rows had the same curvature.
    """
    size = len(columns)
    cost = hessian_cost(rows, size)
    best = violation = np.inf
    halvings = 0
    age = 0  # the steps since the Hessian was computed
    for _ in range(_MOST_EVALUATIONS):
        loss = evaluate(rows, columns, problem.beta, terms)
        value = loss + _penalty(problem, size)
        if not value <= best + _ROUNDING * (1.0 + best) and halvings < _MOST_HALVINGS:
            halvings += 1
            _shorten_step(problem, size, history, 0.5)
            continue
        best = value
        halvings = 0
        fill_gradient(rows, columns, terms, problem.gradient)
        before = violation
        violation = optimality_violation(problem, size)
        if violation <= tol:
            return loss

        is_stale = age > cost / 3 and is_slower_than(cost + _NEWTON_STEPS, violation, before, tol)
        if age == 0 and has_guess:
            _scale_hessian(problem, size, mean_curvature(rows, terms))
        elif age == 0 or is_stale:
            fill_hessian(rows, columns, terms, problem.hessian)
            age = 0
        else:
            _update_hessian(problem, size, history)
        age += 1
        _take_step(problem, size, history, _MODEL_ACCURACY * max(violation, 10 * tol))
    return np.nan


@inline
def _penalty(problem: Quadratic, size: int) -> float:
    value = 0.0
    for a in range(size):
        value += at(problem.penalty, a) * abs(at(problem.beta, a))
    return value


@inline
def _take_step(problem: Quadratic, size: int, history: np.ndarray, tol: float) -> None:
    for a in range(size):
        put(history, (_BETA, a), at(problem.beta, a))
        put(history, (_GRADIENT, a), at(problem.gradient, a))
    solve_quadratic(problem, size, tol)
    longest = 0.0
    for a in range(size):
        longest = max(longest, abs(at(problem.beta, a) - at(history, (_BETA, a))))
    if longest > _LONGEST_MOVE:
        _shorten_step(problem, size, history, _LONGEST_MOVE / longest)


@inline
def _shorten_step(problem: Quadratic, size: int, history: np.ndarray, share: float) -> None:
    for a in range(size):
        start = at(history, (_BETA, a))
        put(problem.beta, a, start + share * (at(problem.beta, a) - start))


@inline
def _scale_hessian(problem: Quadratic, size: int, factor: float) -> None:
    for a in range(size):
        for b in range(0, size, 8):
            store(problem.hessian, (a, b), factor * load(problem.hessian, (a, b)))


@helper
def _update_hessian(problem: Quadratic, size: int, history: np.ndarray) -> None:
    """Apply the BFGS update, so that the Hessian predicts the last step's change of gradient.

    It overwrites `history`.
    """
    real = history[_GRADIENT]
    predicted = history[_SPARE]
    for a in range(size):
        put(real, a, at(problem.gradient, a) - at(real, a))
        put(predicted, a, 0.0)
    for a in range(size):
        add_hessian_row(problem, size, a, at(problem.beta, a) - at(history, (_BETA, a)), predicted)
    real_curvature = predicted_curvature = 0.0
    for a in range(size):
        step = at(problem.beta, a) - at(history, (_BETA, a))
        real_curvature += step * at(real, a)
        predicted_curvature += step * at(predicted, a)
    if not (real_curvature > 0.0 and predicted_curvature > 0.0):
        return
    for a in range(size):
        gain = at(real, a) / real_curvature
        cut = -at(predicted, a) / predicted_curvature
        for b in range(0, size, 8):
            entries = multiply_add(load(real, b), gain, load(problem.hessian, (a, b)))
            store(problem.hessian, (a, b), multiply_add(load(predicted, b), cut, entries))
