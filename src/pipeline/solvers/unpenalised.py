"""Checks for λ = 0, where a regression may have many solutions, or no finite one."""

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.solvers.paths import Paths, PathSolver
from pipeline.solvers.weighted_sample import Sample

_SINGULAR = 1e-12  # an eigenvalue below this fraction of the largest counts as zero
_TIGHT = 1e-8  # the solver's default tolerance
_TIGHTENING = 1e-3
_ROUNDING = 1e-13  # the rounding error of a gradient
# Along a direction that separates the rows, the gradient falls as e^(−2·margin) or slower. So a
# tolerance 1,000 times tighter moves the margins by over 3, whereas a finite optimum hardly moves.
_DIVERGING_MOVE = 0.5


def require_independent(sample: Sample, centred: bool) -> None:
    """Raise ConvergenceError if the columns are collinear, counting a constant one if `centred`."""
    moments = sample.covariance()
    if not centred:
        moments += np.outer(sample.means(), sample.means())
    eigenvalues = np.linalg.eigvalsh(moments)
    if eigenvalues[0] <= _SINGULAR * max(eigenvalues[-1], 1):
        raise ConvergenceError(
            "some columns are constant or combinations of others, so there is no single estimate "
            "without a penalty; use more rows, or a lasso with λ above 0"
        )


def require_finite(
    sample: Sample, loss: str, fit_fields: bool, nodes: np.ndarray | None, paths: Paths, tol: float
) -> None:
    """Raise ConvergenceError if a regression is separable, so that its optimum is infinite.

    The last step of `paths` must have been solved at λ = 0, to within `tol`.
    """
    rough = paths.at_step(paths.violations.shape[1] - 1)
    tighter = max(min(tol, _TIGHT) * _TIGHTENING, _ROUNDING)
    solver = PathSolver(sample, loss, fit_fields=fit_fields, tol=tighter)
    if tol > _TIGHT:  # a loose solution would move for that reason alone
        rough = PathSolver(sample, loss, fit_fields=fit_fields).solve(np.zeros(1), nodes).at_step(0)
    fine = solver.solve(np.zeros(1), nodes, start=rough).coefficients
    moves = abs(fine.to_matrix(sample.n, nodes) - rough.to_matrix(sample.n, nodes)).sum(axis=1)
    if moves.max() > _DIVERGING_MOVE:
        raise ConvergenceError(
            f"the other columns predict some rows of column {moves.argmax()} perfectly, so its "
            "couplings are infinite at λ = 0; use more rows, or λ above 0"
        )
