"""Proximal Newton steps on a working set of columns."""

import numpy as np

from pipeline.jit import inline
from pipeline.solvers.objective import Rows, evaluate, fill_gradient, fill_hessian
from pipeline.solvers.quadratic import Quadratic, optimality_violation, solve_quadratic

_MOST_STEPS = 200
_MOST_HALVINGS = 60
_LONGEST_MOVE = 4.0  # where the curvature has vanished, a Newton step is absurdly long


@inline
def _penalty(problem: Quadratic, size: int) -> float:
    value = 0.0
    for a in range(size):
        value += problem.penalty[a] * abs(problem.beta[a])
    return value


@inline
def minimise(
    rows: Rows,
    columns: np.ndarray,
    problem: Quadratic,
    terms: np.ndarray,
    previous: np.ndarray,
    tol: float,
) -> float:
    """Move `problem.beta` to the optimum and return the loss. `terms` and the gradient follow."""
    size, beta = len(columns), problem.beta
    best = last_violation = np.inf
    loss, halvings = 0.0, 0
    for _ in range(_MOST_STEPS + _MOST_HALVINGS):
        loss = evaluate(rows, columns, beta, terms)
        value = loss + _penalty(problem, size)
        if not value <= best + 1e-13 * (1.0 + best) and halvings < _MOST_HALVINGS:
            halvings += 1
            for a in range(size):
                beta[a] = 0.5 * (beta[a] + previous[a])
            continue
        best = value
        fill_gradient(rows, columns, terms, problem.gradient)
        violation = optimality_violation(problem, size)
        if violation <= tol:
            return loss
        # The last Hessian serves again while it keeps gaining two digits a step.
        if last_violation == np.inf or violation > 0.02 * last_violation:
            fill_hessian(rows, columns, terms, problem.hessian)
        last_violation = violation
        for a in range(size):
            previous[a] = beta[a]
        solve_quadratic(problem, size, max(0.01 * tol, 1e-3 * violation))
        longest = 0.0
        for a in range(size):
            longest = max(longest, abs(beta[a] - previous[a]))
        if longest > _LONGEST_MOVE:
            for a in range(size):
                beta[a] = previous[a] + (beta[a] - previous[a]) * (_LONGEST_MOVE / longest)
    return np.nan
