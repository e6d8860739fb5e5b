"""Exact gradients of the KKT candidates, except those that an earlier gradient rules out.

Spins are ±1, so no gradient can change by more than the *drift*: the sum over the rows of the
absolute change in the weighted slope of the loss.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, load, magnitude, put, splat, store, total
from pipeline.solvers.checks.kkt_candidates import KKTCandidates
from pipeline.solvers.objective import SLOPE, NodeRows, fill_gradient


class GradientCache(NamedTuple):
    """What is remembered of the gradients that one regression has computed so far."""

    slopes: np.ndarray  # (rows,) terms[SLOPE] when gradients were last computed
    drift: np.ndarray  # (1,) the total drift since gradients were first computed; NaN until then
    sizes: np.ndarray  # (N,) the column's last computed |gradient|, less the drift until then


@inline
def clear_cache(cache: GradientCache) -> None:
    cache.drift[0] = np.nan


@inline
def compute_gradients(
    rows: NodeRows,
    terms: np.ndarray,
    eligible: np.ndarray,
    cache: GradientCache,
    candidates: KKTCandidates,
    found: int,
    lam: float,
) -> int:
    """Drop the candidates that the drift rules out, and compute the others' gradients exactly.

    Returns the number of candidates that remain.
    """
    moved = splat(0.0)
    for row in range(0, len(rows.weights), 8):
        moved += magnitude(load(terms, (SLOPE, row)) - load(cache.slopes, row))
        store(cache.slopes, row, load(terms, (SLOPE, row)))
    drift = cache.drift[0] + total(moved)
    if np.isnan(drift):
        drift = 0.0
        for column in eligible:
            put(cache.sizes, column, np.inf)
    cache.drift[0] = drift

    kept = 0
    for s in range(found):
        column = at(candidates.columns, s)
        put(candidates.columns, kept, column)
        kept += at(cache.sizes, column) + drift > lam * at(candidates.scales, column)
    fill_gradient(rows, candidates.columns[:kept], terms, candidates.gradients)
    for s in range(kept):
        put(cache.sizes, at(candidates.columns, s), abs(at(candidates.gradients, s)) - drift)
    return kept
