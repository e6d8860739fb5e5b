"""Reading the rows for the suspects' gradients, but for those that an earlier reading clears.

Spins are ±1, so no gradient can move by more than the rows' weighted slopes have moved in all.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, load, magnitude, put, splat, store, total
from pipeline.solvers.checks.suspects import Suspects
from pipeline.solvers.objective import SLOPE, Rows, fill_gradient


class Readings(NamedTuple):
    """What the readings of one regression have left behind."""

    slopes: np.ndarray  # (rows,): terms[SLOPE] at the last one
    drift: np.ndarray  # (1,): how far the slopes have moved since the first; NaN before that
    sizes: np.ndarray  # (N,): |gradient| when the column was last read, less the drift until then


@inline
def forget_readings(readings: Readings) -> None:
    readings.drift[0] = np.nan


@inline
def read_gradients(
    rows: Rows,
    terms: np.ndarray,
    eligible: np.ndarray,
    readings: Readings,
    suspects: Suspects,
    found: int,
    lam: float,
) -> int:
    """Fill in the exact gradients of the suspects that are left, and return their number."""
    moved = splat(0.0)
    for row in range(0, len(rows.weights), 8):
        moved += magnitude(load(terms, (SLOPE, row)) - load(readings.slopes, row))
        store(readings.slopes, row, load(terms, (SLOPE, row)))
    drift = readings.drift[0] + total(moved)
    if np.isnan(drift):
        drift = 0.0
        for column in eligible:
            put(readings.sizes, column, np.inf)
    readings.drift[0] = drift

    kept = 0
    for s in range(found):
        column = at(suspects.columns, s)
        put(suspects.columns, kept, column)
        kept += at(readings.sizes, column) + drift > lam * at(suspects.scales, column)
    fill_gradient(rows, suspects.columns[:kept], terms, suspects.gradients)
    for s in range(kept):
        put(readings.sizes, at(suspects.columns, s), abs(at(suspects.gradients, s)) - drift)
    return kept
