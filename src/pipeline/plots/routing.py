"""How edges get past the nodes between their ends."""

import numpy as np
from scipy.ndimage import uniform_filter1d

MARGIN = 2.0  # points of white between an edge and a node that it passes
_BENDS = np.outer(np.arange(1, 11) * 0.02, (1, -1)).ravel()  # an arc's height over its chord
_ARC_POINTS = 21
_DETOUR_POINTS = 200
_SMOOTHINGS = np.repeat((15, 7, 3), 8)  # the windows, in points of a detour, from coarse to fine


def route(
    places: np.ndarray, ends: np.ndarray, clearances: np.ndarray, corner: np.ndarray
) -> list[np.ndarray]:
    """For each of the (E, 2) `ends`, the points of a line that keeps clear of all other nodes.

    It is straight if it can be, else the flattest arc that stays between (0, 0) and `corner`,
    else it winds. Lengths are in points; nodes must be at least twice any clearance apart.
    """
    starts = places[ends[:, 0]]
    chords = places[ends[:, 1]] - starts
    lengths = np.linalg.norm(chords, axis=1)
    normals = chords[:, ::-1] * (-1, 1) / lengths[:, None]
    # (E, N): each node's share of the way along each chord, and its distance to the side.
    along = (chords @ places.T - np.sum(chords * starts, axis=1)[:, None]) / lengths[:, None] ** 2
    aside = normals @ places.T - np.sum(normals * starts, axis=1)[:, None]
    aside[(along <= 0) | (along >= 1)] = np.inf
    np.put_along_axis(aside, ends, np.inf, axis=1)

    offsets: dict[int, np.ndarray] = {}  # from the chord, at even steps along it
    blocked = np.arange(len(ends))
    for bend in (0, *_BENDS):
        shares = along[blocked]
        heights = bend * lengths[blocked, None]
        slopes = 4 * bend * (1 - 2 * shares)
        gaps = np.abs(aside[blocked] - heights * 4 * shares * (1 - shares)) / np.hypot(1, slopes)
        tops = starts[blocked] + chords[blocked] / 2 + heights * normals[blocked]
        is_inside = np.all((tops >= 0) & (tops <= corner), axis=1)
        is_clear = is_inside & np.all(gaps >= clearances[blocked, None], axis=1)
        steps = np.linspace(0, 1, _ARC_POINTS if bend else 2)
        arcs = heights[is_clear] * 4 * steps * (1 - steps)
        offsets.update(zip(blocked[is_clear], arcs, strict=True))
        blocked = blocked[~is_clear]
    detours = _detours(along[blocked], aside[blocked], lengths[blocked], clearances[blocked])
    offsets.update(zip(blocked, detours, strict=True))
    return [
        starts[edge]
        + np.outer(np.arange(len(offset)) / (len(offset) - 1), chords[edge])
        + np.outer(offset, normals[edge])
        for edge, offset in sorted(offsets.items())
    ]


def _detours(
    along: np.ndarray, aside: np.ndarray, lengths: np.ndarray, clearances: np.ndarray
) -> np.ndarray:
    """(E, points): an elastic band, which passes each node on the side that the chord does."""
    steps = np.linspace(0, 1, _DETOUR_POINTS)
    edges, nodes = np.nonzero(np.abs(aside) < 2 * clearances[:, None])
    ahead = (steps - along[edges, nodes, None]) * lengths[edges, None]
    squares = clearances[edges, None] ** 2 - ahead**2
    reaches = np.where(squares > 0, np.sqrt(np.abs(squares)), -np.inf)
    centres = aside[edges, nodes, None]
    floors = np.full((len(lengths), len(steps)), -np.inf)
    ceilings = -floors
    np.maximum.at(floors, edges, np.where(centres < 0, centres + reaches, -np.inf))
    np.minimum.at(ceilings, edges, np.where(centres >= 0, centres - reaches, np.inf))
    floors[:, [0, -1]] = ceilings[:, [0, -1]] = 0
    offsets = np.clip(0, floors, ceilings)
    for width in _SMOOTHINGS:
        offsets = np.clip(uniform_filter1d(offsets, width), floors, ceilings)
    return offsets
