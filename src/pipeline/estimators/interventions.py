"""Simulated interventions: how the other variables' sum score changes when one is held fixed.

Holding a variable of an Ising model fixed is the same as conditioning on it. So every effect is a
conditional mean of one distribution, and one set of rows serves all the variables.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pipeline.estimators.result import NetworkResult
from pipeline.generative.likelihood import Fitted
from pipeline.sampling.exact import every_state, state_probabilities
from pipeline.selection.cells import Cells

EFFECTS = ("if_no", "if_yes")
LARGEST_EXACT = 16  # variables, up to which all states are enumerated
_TINY = 1e-300


class _Effects(NamedTuple):
    """Each array is (2, N), for a variable that is held at no, and then at yes."""

    changes: np.ndarray  # in the mean of the others' sum score
    variances: np.ndarray  # of that change as estimated from a sample, times the sample's size
    shares: np.ndarray  # the probability of the value at which the variable is held


def intervention_table(result: NetworkResult) -> pd.DataFrame:
    """Return the table of `IsingSelector.interventions`."""
    model = _effects(_rows_of_model(result.likelihood_fit()))
    low, high = _intervals(result, model)
    columns = {"node": pd.Index(result.names, tupleize_cols=False)}
    for side, name in enumerate(EFFECTS):
        columns |= {name: model.changes[side], f"{name}_low": low[side], f"{name}_high": high[side]}
    return pd.DataFrame(columns)


def _intervals(result: NetworkResult, model: _Effects) -> np.ndarray:
    """Return the (2, 2, N) ends of the 95% intervals, which are widened to hold the estimates.

    Weak edges that were not selected add up, so the intervals are those of a model in which every
    pair is free. Such a model reproduces the data's own conditional means. With covariates those
    are confounded, and the intervals are centred on the estimates.
    """
    cells = result.cells
    if cells.min_sum:  # A selected sample says little of the rows that it lacks.
        return np.full((2, *model.changes.shape), np.nan)
    centres = model.changes
    if result.data.covariates is None:
        data = _effects(_rows_of_data(result.completed_cells()))
        centres = np.where(data.shares > 0, data.changes, centres)
    observed = np.add(*cells.tallies) / cells.size
    rows = np.maximum(result.effective_rows * observed * observed.mean(), 1)
    margins = result.critical_value * np.sqrt(model.variances / rows)
    low = np.minimum(centres - margins, model.changes)
    high = np.maximum(centres + margins, model.changes)
    return np.clip([low, high], 1 - cells.n, cells.n - 1)


# Rows of ±1, each cell's probability of yes, and the rows' weights.
_Block = tuple[np.ndarray, np.ndarray, np.ndarray]


def _rows_of_data(cells: Cells) -> Iterator[_Block]:
    for spins, rows in cells.blocks_with_rows():
        yield spins, (spins > 0).astype(float), cells.row_weights[rows]


def _rows_of_model(fitted: Fitted) -> Iterator[_Block]:
    """Yield all states of a small model, or else the rows that confirmed its fit.

    A cell's probability given the rest of its row takes the place of its value. This
    Rao–Blackwellisation lets every row inform about a rare value.
    """
    model = fitted.model
    cells = Cells(fitted.rows)
    if model.n <= LARGEST_EXACT:
        cells = Cells(every_state(model.n), state_probabilities(model.couplings, model.fields))
    for spins, rows in cells.blocks_with_rows():
        fields = spins @ model.couplings + model.fields
        yield spins, special.expit(2 * fields), cells.row_weights[rows]


def _effects(blocks: Iterable[_Block]) -> _Effects:
    # The sums are by the power of the others' sum score, the held value and the variable.
    sums = np.zeros((3, 2, 1))
    for spins, probabilities, weights in blocks:
        is_yes = spins > 0
        others = is_yes.sum(axis=1, keepdims=True) - is_yes
        held = np.array([1 - probabilities, probabilities])
        sums = sums + [weights @ (held * others**power) for power in range(3)]
    shares = sums[0] / sums[0].sum(axis=0)
    means, squares = sums[1:] / (sums[0] + _TINY)
    mean, square = sums[1:].sum(axis=1) / sums[0].sum(axis=0)
    # The delta method gives this variance for a conditional mean less the overall mean.
    variances = (squares - means**2) * (1 / (shares + _TINY) - 2) + square - mean**2
    return _Effects(means - mean, np.maximum(variances, 0), shares)
