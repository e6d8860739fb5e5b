"""This module validates row weights, and tells counts (frequency weights) from survey weights."""

from typing import Any, Literal

import numpy as np

from pipeline.errors import InputError, require
from pipeline.selection.cells import Cells

Weighting = Literal["auto", "counts", "survey"]

_LARGEST_COUNT = 2.0**53  # Past this, every float is a whole number.


def row_weights(sample_weight: Any, m: int) -> np.ndarray | None:
    """Validate the weights, and return them as (M,) floats."""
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
    """Return whether the weights are whole numbers, and so could be counts of rows."""
    return bool(np.all(weights % 1 == 0) and weights.max() < _LARGEST_COUNT)


def kind_of(cells: Cells, weights: np.ndarray, weighting: Weighting) -> Weighting:
    """Return "counts" or "survey", or raise an error if the weights could be either."""
    if weighting == "survey" or (weighting == "auto" and not are_whole(weights)):
        return "survey"
    require(are_whole(weights), "counts must be whole numbers, below 2⁵³")
    require(
        weighting == "counts" or weights.max() == 1 or cells.is_frequency_table(),
        "the weights are whole numbers, and the table does not show whether they count rows "
        "or are survey weights. Counts claim far more evidence. Say which they are: "
        "weights='counts' or weights='survey'",
    )
    return "counts"
