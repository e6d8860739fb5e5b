"""Eigenvalues of the spins' correlation matrix, as quadrature rules."""

from typing import NamedTuple

import numpy as np

from pipeline.choices import SIGNS, Signs
from pipeline.errors import require, require_choice, require_count, require_positive


class Quadrature(NamedTuple):
    """A discrete distribution of eigenvalues: the mean of f over them is f(values) @ shares."""

    values: np.ndarray  # (points,)
    shares: np.ndarray  # (points,), which sum to 1


def require_paramagnetic(degree: int, coupling: float, signs: Signs) -> None:
    require_count("degree", degree)
    require_positive("coupling", coupling)
    require_choice("signs", signs, SIGNS)
    power = 2 if signs == "random" else 1
    formula = "tanh²K" if signs == "random" else "tanh K"
    growth = max(degree - 1, 1) * np.tanh(coupling) ** power
    require(
        growth < 1,
        f"the replica theory holds only in the paramagnetic phase, where (d − 1)·{formula} < 1; "
        f"degree {degree} and coupling {coupling:g} with {signs} signs give {growth:.3g}. "
        "The local prediction has no such limit.",
    )


def regular_tree_spectrum(degree: int, coupling: float, points: int = 400) -> Quadrature:
    """Return the spectrum for a random regular graph, from the Kesten–McKay law."""
    t = np.tanh(coupling)
    if degree == 1:  # separate pairs, whose spectrum is two atoms
        return Quadrature(np.array([1 - t, 1 + t]), np.full(2, 0.5))
    angles = (np.arange(points) + 0.5) * np.pi / points
    adjacency = 2 * np.sqrt(degree - 1) * np.cos(angles)
    density = np.sin(angles) ** 2 / (degree**2 - adjacency**2)
    values = (1 - t**2) / (1 + (degree - 1) * t**2 - t * adjacency)
    return Quadrature(values, density / density.sum())


def binned(values: np.ndarray, bins: int) -> Quadrature:
    """Return a quadrature rule for positive `values`, merged in bins of equal logarithmic width."""
    logs = np.log(values)
    counts, edges = np.histogram(logs, bins, (logs.min() - 1e-6, logs.max() + 1e-6))
    sums = np.histogram(logs, edges, weights=values)[0]
    return Quadrature(sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(values))
