"""The list of columns that no bound has cleared yet."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, put, round_up
from pipeline.spins.mismatches import TILE


class Suspects(NamedTuple):
    """The list is the first `found` entries of `columns`, `gradients` and `excesses`."""

    columns: np.ndarray
    gradients: np.ndarray  # or estimates of them
    excesses: np.ndarray  # by how much each gradient passes its penalty
    # The others have an entry for every column of the data.
    scales: np.ndarray  # its penalty over λ: 0 for the field, and infinite to leave it out
    rough_scales: np.ndarray  # the same in float32, for whole tiles
    is_inside: np.ndarray  # marks the working set and the target, while the list is made


def allocate_suspects(scales: np.ndarray) -> Suspects:
    rough_scales = np.full(round_up(len(scales), TILE), np.inf, np.float32)
    rough_scales[: len(scales)] = scales
    return Suspects(
        columns=np.empty(len(scales), np.int64),
        gradients=np.empty(len(scales)),
        excesses=np.empty(len(scales)),
        scales=scales.copy(),
        rough_scales=rough_scales,
        is_inside=np.zeros(len(scales), np.bool_),
    )


@inline
def list_outsiders(
    suspects: Suspects, eligible: np.ndarray, target: int, inside: np.ndarray
) -> int:
    """Make the list from `eligible`, which may be the list itself, and return its length."""
    put(suspects.is_inside, target, True)
    for column in inside:
        put(suspects.is_inside, column, True)
    found = 0
    for column in eligible:
        put(suspects.columns, found, column)
        found += not at(suspects.is_inside, column)
    put(suspects.is_inside, target, False)
    for column in inside:
        put(suspects.is_inside, column, False)
    return found


@inline
def fill_excesses(suspects: Suspects, found: int, lam: float) -> float:
    """Return the largest, or 0."""
    worst = 0.0
    for s in range(found):
        penalty = lam * at(suspects.scales, at(suspects.columns, s))
        put(suspects.excesses, s, abs(at(suspects.gradients, s)) - penalty)
        worst = max(worst, at(suspects.excesses, s))
    return worst
