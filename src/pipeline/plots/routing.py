"""Routing edges around the nodes that lie between their ends."""

import numpy as np
from scipy.ndimage import uniform_filter1d

NODE_CLEARANCE = 2.0  # the points of white space between an edge and a node that it passes
_BENDS = np.outer(np.arange(1, 11) * 0.02, (1, -1)).ravel()  # an arc's height over its chord
_ARC_POINTS = 21
_DETOUR_POINTS = 200
_SMOOTHINGS = np.repeat((15, 7, 3), 8)  # the windows, in points of a detour, from coarse to fine


def route(
    places: np.ndarray, ends: np.ndarray, clearances: np.ndarray, panel_size: np.ndarray
) -> list[np.ndarray]:
    """Return the points of a line for each of the (E, 2) `ends`, which avoids all other nodes.

    A line is straight if it can be. Otherwise it is the flattest arc that stays between (0, 0) and
    `panel_size`, or else it winds between the nodes. Lengths are in points, and nodes must be at
    least twice any clearance apart.
    """
    starts = places[ends[:, 0]]
    chords = places[ends[:, 1]] - starts
    lengths = np.linalg.norm(chords, axis=1)
    normals = chords[:, ::-1] * (-1, 1) / lengths[:, None]
    # For each edge and node: the node's position along the chord, from 0 to 1, and its distance to
    # the side.
    along = (chords @ places.T - np.sum(chords * starts, axis=1)[:, None]) / lengths[:, None] ** 2
    aside = normals @ places.T - np.sum(normals * starts, axis=1)[:, None]
    aside[(along <= 0) | (along >= 1)] = np.inf
    np.put_along_axis(aside, ends, np.inf, axis=1)

    offsets: dict[int, np.ndarray] = {}  # each edge's distances from its chord, at even steps
    blocked = np.arange(len(ends))
    for bend in (0, *_BENDS):
        positions = along[blocked]
        heights = bend * lengths[blocked, None]
        slopes = 4 * bend * (1 - 2 * positions)
        gaps = np.abs(aside[blocked] - heights * 4 * positions * (1 - positions)) / np.hypot(
            1, slopes
        )
        tops = starts[blocked] + chords[blocked] / 2 + heights * normals[blocked]
        is_inside = np.all((tops >= 0) & (tops <= panel_size), axis=1)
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
    """Return the (E, points) offsets of elastic bands that pass nodes on the chord's side."""
    steps = np.linspace(0, 1, _DETOUR_POINTS)
    edges, nodes = np.nonzero(np.abs(aside) < 2 * clearances[:, None])
    ahead = (steps - along[edges, nodes, None]) * lengths[edges, None]
    squares = clearances[edges, None] ** 2 - ahead**2
    half_widths = np.where(squares > 0, np.sqrt(np.abs(squares)), -np.inf)
    centres = aside[edges, nodes, None]
    floors = np.full((len(lengths), len(steps)), -np.inf)
    ceilings = -floors
    np.maximum.at(floors, edges, np.where(centres < 0, centres + half_widths, -np.inf))
    np.minimum.at(ceilings, edges, np.where(centres >= 0, centres - half_widths, np.inf))
    floors[:, [0, -1]] = ceilings[:, [0, -1]] = 0
    offsets = np.clip(0, floors, ceilings)
    for width in _SMOOTHINGS:
        offsets = np.clip(uniform_filter1d(offsets, width), floors, ceilings)
    return offsets
