"""The automatic layout of a network's nodes."""

import numpy as np
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist

_STRESS_STEPS = 120
_SPREADING_STEPS = 80
_WEAKEST_PULL = 0.12  # an edge's length is 1 / (this + its strength relative to the strongest)
_RIM = 1.4  # nodes beyond this multiple of the median radius are moved inwards
_SPACING = 0.7  # the least distance between nodes, relative to that on an even grid


def arrange(sizes: np.ndarray) -> np.ndarray:
    """Return (N, 2) coordinates in the unit square, given the (N, N) absolute couplings.

    Strong edges are short, and the nodes are kept apart.
    """
    n = len(sizes)
    is_joined = sizes.any(axis=1)
    if is_joined.sum() < 3:
        return circle(n)
    places = np.empty((n, 2))
    places[is_joined] = _arrange_joined(sizes[np.ix_(is_joined, is_joined)])
    # The nodes without edges stand in rows underneath.
    step = _SPACING / np.sqrt(is_joined.sum())
    rows, columns = np.divmod(np.arange(n - is_joined.sum()), int(max(1 / step, np.sqrt(n))) + 1)
    across = columns - columns.max(initial=0) / 2
    places[~is_joined] = step * np.column_stack((across, -1.2 - rows)) + (0.5, 0)
    return (places - places.min(axis=0)) / np.ptp(places, axis=0).max()


def _arrange_joined(sizes: np.ndarray) -> np.ndarray:
    n = len(sizes)
    pulls = np.minimum(sizes / np.quantile(sizes[sizes > 0], 0.95), 1)
    paths = floyd_warshall(np.where(pulls > 0, 1 / (_WEAKEST_PULL + pulls), 0))
    # Separate components are placed a little closer than the ends of the longest path.
    paths[np.isinf(paths)] = 0.8 * paths[np.isfinite(paths)].max() + 1
    places = _least_stress(paths)
    radii = np.linalg.norm(places, axis=1, keepdims=True)
    rim = _RIM * np.median(radii)
    places = _fill_square(places * (0.25 + 0.75 * rim / np.maximum(radii, rim)))
    spacing = _SPACING / np.sqrt(n)
    for _ in range(_SPREADING_STEPS):
        gaps = cdist(places, places) + np.eye(n)
        pushes = 0.4 * np.maximum(spacing / gaps - 1, 0)
        places += pushes.sum(axis=1)[:, None] * places - pushes @ places
    return _fill_square(places)


def circle(n: int) -> np.ndarray:
    """Return (N, 2) coordinates on a circle, clockwise from the top."""
    angles = 2 * np.pi * np.arange(n) / n
    return (1 + np.column_stack((np.sin(angles), np.cos(angles)))) / 2


def _fill_square(places: np.ndarray) -> np.ndarray:
    """Scale to the unit square, stretching the shorter side by at most a factor of 2."""
    spans = np.ptp(places, axis=0)
    return (places - places.min(axis=0)) / np.maximum(spans, spans.max() / 2)


def _least_stress(paths: np.ndarray) -> np.ndarray:
    """Lay out by stress majorisation (Gansner, Koren and North 2004), from classical scaling."""
    n = len(paths)
    centring = np.eye(n) - 1 / n
    values, vectors = np.linalg.eigh(-centring @ paths**2 @ centring / 2)
    places = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    # A little noise separates nodes that have the same distances to all others.
    places += np.random.default_rng(0).normal(0, 0.02 * paths.mean(), (n, 2))
    springs = (1 - np.eye(n)) / (paths + np.eye(n)) ** 2
    inverse = np.linalg.inv(np.diag(springs.sum(axis=1)) - springs + 1 / n)
    for _ in range(_STRESS_STEPS):
        pulls = springs * paths / (cdist(places, places) + np.eye(n))
        places = inverse @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    return places
