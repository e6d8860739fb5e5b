"""Rows' weights, which are counts of rows or survey weights."""

from typing import Any, Literal

import numpy as np

from pipeline.errors import InputError, require
from pipeline.selection.cells import Cells

Weighting = Literal["auto", "counts", "survey"]

_LARGEST_COUNT = 2.0**53  # past this, every float is a whole number
_TELLING_REPEATS = 7  # when this many are expected, none has a chance below 0.001


def row_weights(sample_weight: Any, m: int) -> np.ndarray | None:
    """The weights as (M,) floats, once they are checked."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers: {error}") from error
    require(
        weights.shape == (m,),
        f"the weights must be one for each of the {m} rows; got shape {weights.shape}",
    )
    require(
        np.isfinite(weights).all() and weights.min() >= 0,
        "the weights must be finite and not negative",
    )
    require(weights.any(), "the weights are all zero; at least one must be positive")
    return weights


def are_whole(weights: np.ndarray) -> bool:
    """Whether they could be counts of rows."""
    return bool(np.all(weights % 1 == 0) and weights.max() < _LARGEST_COUNT)


def weigh(cells: Cells, weights: np.ndarray, weighting: Weighting) -> tuple[np.ndarray, Weighting]:
    """The weights, scaled to sum to the effective sample size, and which kind they are."""
    if weighting == "counts" or (weighting == "auto" and are_whole(weights)):
        require(are_whole(weights), "counts must be whole numbers, below 2⁵³")
        require(
            weighting == "counts" or weights.max() == 1 or is_collapsed(cells),
            "the weights are whole numbers, and the table does not show whether they count rows "
            "or are survey weights. Counts claim far more evidence. Say which they are: "
            "weights='counts' or weights='survey'",
        )
        return weights, "counts"
    # Survey weights say who is represented, not how much is known, so use Kish's size.
    relative = weights / weights.max()
    return relative * relative.sum() / np.square(relative).sum(), "survey"


def is_collapsed(cells: Cells) -> bool:
    """Whether each pattern occurs once, though rows of a sample would have repeated."""
    shares = (1 - cells.not_up.means()) / 2
    agreement = np.prod(shares**2 + (1 - shares) ** 2)  # of two rows, were the columns independent
    expected = cells.m * (cells.m - 1) / 2 * agreement
    if expected < _TELLING_REPEATS and np.log2(cells.m) < cells.n - 1:
        return False
    return len(np.unique(np.concatenate(list(cells.blocks())), axis=0)) == cells.m
