"""One regression's mean loss and its derivatives, summed over packed rows."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import at, choose, load, splat, store, total
from pipeline.solvers.losses import loss_terms, smoothed_terms
from pipeline.spins.correlations import add_columns, signed_sums

# The rows of the `terms` array that `evaluate` fills, each with one entry per row of data.
MARGIN, SLOPE, CURVATURE, SPARE = range(4)


class Rows(NamedTuple):
    """What column `target` is regressed on. `chi` and `noise` are zero outside the theory."""

    bits: np.ndarray
    start: int  # the first byte of each column to use
    target: int
    weights: np.ndarray  # a multiple of 32 of them, which sum to 1
    loss: int
    chi: float
    noise: np.ndarray  # added to the margins, times `noise_scale`
    noise_scale: float


@helper
def evaluate(rows: Rows, columns: np.ndarray, beta: np.ndarray, terms: np.ndarray) -> float:
    """Return the mean loss. Leave each row's margin, weight·ℓ'·s_target and weight·ℓ''."""
    bits, start, target, weights, loss, chi, noise, noise_scale = rows
    add_columns(bits, start, columns, beta, terms[MARGIN][: len(weights)])
    mean = splat(0.0)
    for row in range(0, len(weights), 8):
        sign = choose(at(bits, (target, start + row // 8)), -1.0, 1.0)
        margin = sign * load(terms, (MARGIN, row))
        if noise_scale > 0.0:
            margin += noise_scale * load(noise, row)
        if chi > 0.0:
            value, slope, curvature = smoothed_terms(loss, chi, margin)
        else:
            value, slope, curvature = loss_terms(loss, margin)
        weight = load(weights, row)
        mean += weight * value
        store(terms, (MARGIN, row), margin)
        store(terms, (SLOPE, row), weight * slope * sign)
        store(terms, (CURVATURE, row), weight * curvature)
    return total(mean)


@inline
def fill_gradient(rows: Rows, columns: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    signed_sums(rows.bits, rows.start, columns, terms[SLOPE][: len(rows.weights)], out)


@helper
def fill_hessian(rows: Rows, columns: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    bits, start, length = rows.bits, rows.start, len(rows.weights)
    diagonal = splat(0.0)
    for row in range(0, length, 8):
        diagonal += load(terms, (CURVATURE, row))
    for a in range(len(columns)):
        if a:
            for row in range(0, length, 8):
                sign = choose(at(bits, (at(columns, a), start + row // 8)), -1.0, 1.0)
                store(terms, (SPARE, row), sign * load(terms, (CURVATURE, row)))
            signed_sums(bits, start, columns[:a], terms[SPARE][:length], out[a])
        for b in range(a):
            out[b, a] = out[a, b]
        out[a, a] = total(diagonal)
