"""One simulated data set, fitted and scored against its model."""

import numpy as np

from pipeline.choices import LOSSES
from pipeline.models import IsingModel
from pipeline.models.metrics import score
from pipeline.solvers import PathSolver, Sample
from pipeline.spins import Spins


def run_trial(
    model: IsingModel,
    spins: Spins,
    estimator: str,
    lam: float,
    fit_fields: bool,
    nodes: np.ndarray | None = None,
) -> dict[str, float]:
    """`estimator` is a loss, or a selection method, which needs none of the later arguments."""
    if estimator in LOSSES:
        paths = PathSolver(Sample(spins), estimator, fit_fields=fit_fields).solve(
            np.array([lam]), nodes
        )
        return score(model, paths.coefficients.to_matrix(model.n, nodes), nodes) | {
            "violation": paths.violations.max()
        }
    from pipeline.selection.cells import Cells  # most jobs fit a loss, and start faster without
    from pipeline.selection.select import Method, select_network

    selected = select_network(Cells(spins.unpack()), Method(estimator), np.random.default_rng(0))  # type: ignore[arg-type]
    return score(model, selected.network.to_matrix()) | {"violation": np.nan}
