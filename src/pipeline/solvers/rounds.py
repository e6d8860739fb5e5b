"""One round of the working-set solver: solve on the set, then list the suspects outside it.

A round leaves the suspects' gradients in `work.suspects`, and returns their number.
"""

import numpy as np

from pipeline.jit import inline
from pipeline.solvers.checks.drift import read_gradients
from pipeline.solvers.checks.line import (
    Line,
    fill_line_gradients,
    fit_line,
    list_uncleared,
    mix_counts,
)
from pipeline.solvers.checks.splits import CONSTANT, LINE, narrow_suspects
from pipeline.solvers.checks.suspects import list_outsiders
from pipeline.solvers.gram import fill_correlations, fill_linear_problem, give_slots
from pipeline.solvers.newton import hessian_cost, minimise
from pipeline.solvers.objective import Rows, evaluate
from pipeline.solvers.patterns import can_collapse, collapse
from pipeline.solvers.quadratic import solve_quadratic
from pipeline.solvers.workspace import Counted, Workspace

_NOISE_DEVIATIONS = 3.3  # which one gradient in a thousand passes by noise alone
_LINE_ROUNDS = 5  # of reweighting, which is worth while on patterns only
_DEAR_HESSIAN = 2.0  # in Newton steps: past this, the correlations stand in for it at first


@inline
def linear_round(
    counted: Counted, work: Workspace, target: int, size: int, known: int, lam: float, tol: float
) -> int:
    """For the linear loss, whose slope is margin − 1. It never reads the rows.

    The first `known` columns still have their block of the last round's Hessian.
    """
    columns = work.columns[:size]
    fill_linear_problem(counted.gram, target, columns, known, work.problem)
    solve_quadratic(work.problem, size, tol)
    return _check_by_line(counted, work, target, size, Line(-1.0, 1.0, 0.0), lam)


@inline
def newton_round(
    rows: Rows,
    counted: Counted | None,
    eligible: np.ndarray,
    work: Workspace,
    size: int,
    lam: float,
    tol: float,
) -> tuple[int, float]:
    """For any loss. Returns the mean loss too."""
    columns = work.columns[:size]
    solved_rows = rows
    solved_columns = columns
    has_guess = False
    is_collapsed = False
    if counted is not None:
        is_collapsed = can_collapse(counted.gram, size)
        if is_collapsed:
            solved_rows = collapse(rows, counted.gram, columns, counted.patterns)
            solved_columns = counted.patterns.columns[:size]
        elif hessian_cost(rows, size) > _DEAR_HESSIAN:
            fill_correlations(counted.gram, columns, 0, work.problem.hessian)
            has_guess = True
    loss = minimise(
        solved_rows, solved_columns, work.problem, has_guess, work.terms, work.history, tol
    )

    if counted is None:
        found = list_outsiders(work.suspects, eligible, rows.target, columns)
    else:
        enough = lam - _NOISE_DEVIATIONS / np.sqrt(counted.gram.m)  # noise then makes few suspects
        line = fit_line(solved_rows, work.terms, _LINE_ROUNDS if is_collapsed else 1, enough)
        found = _check_by_line(counted, work, rows.target, size, line, lam)
        if found and is_collapsed:
            found, is_settled = _check_by_splits(
                counted, work, rows.target, size, solved_rows, found, lam, tol
            )
            if is_settled:
                return found, loss
            evaluate(rows, columns, work.problem.beta, work.terms)
    if found:
        found = read_gradients(rows, work.terms, eligible, work.readings, work.suspects, found, lam)
    return found, loss


@inline
def _check_by_line(
    counted: Counted, work: Workspace, target: int, size: int, line: Line, lam: float
) -> int:
    """List the suspects that the line leaves, with their gradients if it is exact."""
    gram = counted.gram
    suspects = work.suspects
    columns = work.columns[:size]
    give_slots(gram, target, columns, work.problem.beta)
    mixture = mix_counts(gram, target, columns, work.problem.beta, line, counted.mixture)
    found = list_uncleared(gram, mixture, line.reach, lam, suspects)
    found = list_outsiders(suspects, suspects.columns[:found], target, columns)
    if line.reach == 0.0:
        fill_line_gradients(gram, mixture, suspects.columns[:found], suspects.gradients)
    return found


@inline
def _check_by_splits(
    counted: Counted,
    work: Workspace,
    target: int,
    size: int,
    collapsed: Rows,
    found: int,
    lam: float,
    tol: float,
) -> tuple[int, bool]:
    gram = counted.gram
    columns = work.columns[:size]
    listed = work.suspects.columns[:found]
    for feature, line in (CONSTANT, Line(1.0, 0.0, 0.0)), (LINE, Line(0.0, 1.0, 0.0)):
        mixture = mix_counts(gram, target, columns, work.problem.beta, line, counted.mixture)
        fill_line_gradients(gram, mixture, listed, counted.features.correlations[feature])
    return narrow_suspects(
        gram, target, columns, collapsed, work.terms,
        counted.patterns, counted.features, work.suspects, found, lam, 2 * tol,
    )  # fmt: skip
