"""One round of the working-set solver: solve on the set, then list the KKT candidates outside it.

A round leaves the candidates and their gradients in `work.candidates`, and returns their number.
"""

import numpy as np

from pipeline.jit import inline
from pipeline.solvers.checks.drift import compute_gradients
from pipeline.solvers.checks.kkt_candidates import list_outside_set
from pipeline.solvers.checks.linear_bound import (
    LinearFit,
    combine_counts,
    fill_line_gradients,
    fit_line,
    list_candidates,
)
from pipeline.solvers.checks.splits import CONSTANT, LINE, narrow_candidates
from pipeline.solvers.gram import fill_correlations, fill_linear_problem, give_slots
from pipeline.solvers.newton import hessian_cost, minimise
from pipeline.solvers.objective import NodeRows, evaluate
from pipeline.solvers.patterns import can_collapse, collapse
from pipeline.solvers.quadratic import solve_quadratic
from pipeline.solvers.workspace import CountWorkspace, Workspace

_NOISE_DEVIATIONS = 3.3  # one gradient in a thousand exceeds this many standard errors by chance
_LINE_ROUNDS = 5  # rounds of reweighting in `fit_line`, which pay off on patterns only
_COSTLY_HESSIAN = 2.0  # in Newton steps; a costlier Hessian is first approximated by correlations


@inline
def linear_round(
    counted: CountWorkspace,
    work: Workspace,
    target: int,
    size: int,
    known: int,
    lam: float,
    tol: float,
) -> int:
    """Run a round for the linear loss, whose slope is margin − 1, without reading the rows.

    The first `known` columns still have their block of the last round's Hessian.
    """
    columns = work.columns[:size]
    fill_linear_problem(counted.gram, target, columns, known, work.problem)
    solve_quadratic(work.problem, size, tol)
    return _check_by_line(counted, work, target, size, LinearFit(-1.0, 1.0, 0.0), lam)


@inline
def newton_round(
    rows: NodeRows,
    counted: CountWorkspace | None,
    eligible: np.ndarray,
    work: Workspace,
    size: int,
    lam: float,
    tol: float,
) -> tuple[int, float]:
    """Run a round for any loss, and return the number of candidates and the mean loss."""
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
        elif hessian_cost(rows, size) > _COSTLY_HESSIAN:
            fill_correlations(counted.gram, columns, 0, work.problem.hessian)
            has_guess = True
    loss = minimise(
        solved_rows, solved_columns, work.problem, has_guess, work.terms, work.history, tol
    )

    if counted is None:
        found = list_outside_set(work.candidates, eligible, rows.target, columns)
    else:
        # With a bound this tight, noise alone makes few columns candidates.
        enough = lam - _NOISE_DEVIATIONS / np.sqrt(counted.gram.m)
        line = fit_line(solved_rows, work.terms, _LINE_ROUNDS if is_collapsed else 1, enough)
        found = _check_by_line(counted, work, rows.target, size, line, lam)
        if found and is_collapsed:
            found, is_decided = _check_by_splits(
                counted, work, rows.target, size, solved_rows, found, lam, tol
            )
            if is_decided:
                return found, loss
            evaluate(rows, columns, work.problem.beta, work.terms)
    if found:
        found = compute_gradients(
            rows, work.terms, eligible, work.cache, work.candidates, found, lam
        )
    return found, loss


@inline
def _check_by_line(
    counted: CountWorkspace, work: Workspace, target: int, size: int, line: LinearFit, lam: float
) -> int:
    """List the candidates that the linear bound leaves, with their gradients if it is zero."""
    gram = counted.gram
    candidates = work.candidates
    columns = work.columns[:size]
    give_slots(gram, target, columns, work.problem.beta)
    combination = combine_counts(
        gram, target, columns, work.problem.beta, line, counted.combination
    )
    found = list_candidates(gram, combination, line.bound, lam, candidates)
    found = list_outside_set(candidates, candidates.columns[:found], target, columns)
    if line.bound == 0.0:
        fill_line_gradients(gram, combination, candidates.columns[:found], candidates.gradients)
    return found


@inline
def _check_by_splits(
    counted: CountWorkspace,
    work: Workspace,
    target: int,
    size: int,
    collapsed: NodeRows,
    found: int,
    lam: float,
    tol: float,
) -> tuple[int, bool]:
    gram = counted.gram
    columns = work.columns[:size]
    listed = work.candidates.columns[:found]
    for feature, line in (CONSTANT, LinearFit(1.0, 0.0, 0.0)), (LINE, LinearFit(0.0, 1.0, 0.0)):
        combination = combine_counts(
            gram, target, columns, work.problem.beta, line, counted.combination
        )
        fill_line_gradients(gram, combination, listed, counted.features.correlations[feature])
    return narrow_candidates(
        gram, target, columns, collapsed, work.terms,
        counted.patterns, counted.features, work.candidates, found, lam, 2 * tol,
    )  # fmt: skip
