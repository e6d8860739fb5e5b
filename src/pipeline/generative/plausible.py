"""Models drawn from the posterior of a fit, for planning the next study."""

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.generative.likelihood import fit_likelihood
from pipeline.jit.threads import iterate_threads
from pipeline.models import IsingModel
from pipeline.progress import progress_bar
from pipeline.selection.cells import Cells
from pipeline.selection.select import Selected


def plausible_models(cells: Cells, selected: Selected, count: int, seed: int) -> list[IsingModel]:
    """Draw `count` networks from the posterior, and fit each one's fields to the data.

    `cells` must have no missing values, and `selected` must have a posterior.
    """
    posterior = selected.posterior
    assert posterior is not None

    def draw(stream: np.random.Generator) -> IsingModel:
        network = selected.columns.restore(posterior.draw(stream), cells)
        return fit_likelihood(cells, network, stream, holds_couplings=True).model

    models = []
    with progress_bar("drawing plausible models", count) as bar:
        try:
            for model in iterate_threads(draw, np.random.default_rng(seed).spawn(count)):
                models.append(model)
                bar.update()
        except ConvergenceError as error:
            raise ConvergenceError(f"for a network drawn from the posterior, {error}") from None
    return models
