"""The KKT candidates: the columns that no screening bound has ruled out yet."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, put, round_up
from pipeline.spins.mismatches import TILE


class KKTCandidates(NamedTuple):
    """The list of candidates is the first `found` entries of `columns`, `gradients` and `excesses`.

    The other arrays have an entry for every column of the data.
    """

    columns: np.ndarray
    gradients: np.ndarray  # exact, or estimated while the bounds are still being tightened
    excesses: np.ndarray  # the amount by which each |gradient| exceeds its penalty
    # The penalty divided by λ: 0 for the field, and infinite to exclude a column.
    scales: np.ndarray
    single_scales: np.ndarray  # `scales` in float32, padded to whole tiles
    is_inside: np.ndarray  # scratch, which marks the working set and the target


def allocate_candidates(scales: np.ndarray) -> KKTCandidates:
    single_scales = np.full(round_up(len(scales), TILE), np.inf, np.float32)
    single_scales[: len(scales)] = scales
    return KKTCandidates(
        columns=np.empty(len(scales), np.int64),
        gradients=np.empty(len(scales)),
        excesses=np.empty(len(scales)),
        scales=scales.copy(),
        single_scales=single_scales,
        is_inside=np.zeros(len(scales), np.bool_),
    )


@inline
def list_outside_set(
    candidates: KKTCandidates, eligible: np.ndarray, target: int, inside: np.ndarray
) -> int:
    """List the `eligible` columns other than the target and those `inside` the working set.

    Returns the length of the list. `eligible` may be the list itself.
    """
    put(candidates.is_inside, target, True)
    for column in inside:
        put(candidates.is_inside, column, True)
    found = 0
    for column in eligible:
        put(candidates.columns, found, column)
        found += not at(candidates.is_inside, column)
    put(candidates.is_inside, target, False)
    for column in inside:
        put(candidates.is_inside, column, False)
    return found


@inline
def fill_excesses(candidates: KKTCandidates, found: int, lam: float) -> float:
    """Fill in each candidate's excess, and return the largest, or 0 if none is positive."""
    worst = 0.0
    for s in range(found):
        penalty = lam * at(candidates.scales, at(candidates.columns, s))
        put(candidates.excesses, s, abs(at(candidates.gradients, s)) - penalty)
        worst = max(worst, at(candidates.excesses, s))
    return worst
