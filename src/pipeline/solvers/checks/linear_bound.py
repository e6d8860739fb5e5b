"""A screening bound that needs only the correlations between columns.

Write the loss's slope ℓ' as a linear function of the margin, plus a remainder. The linear part of a
column's gradient follows from the column's correlations with the target and the working set. The
rest is at most the mean absolute remainder, which is the screening bound. For the linear loss the
remainder is zero.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import (
    TINY,
    Lanes,
    at,
    below,
    load,
    lowest_bit,
    magnitude,
    multiply_add,
    put,
    splat,
    store,
    to_singles,
    total,
)
from pipeline.solvers.checks.kkt_candidates import KKTCandidates
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, SPARE, NodeRows, spins_at
from pipeline.spins.mismatches import TILE

_NEARLY_ZERO = 1e-9  # a variance of the margins, or a bound, that counts as zero
# A row's error counts as at least this fraction of the bound, which caps its weight in reweighting.
_LEAST_ERROR = 0.02
_SINGLE_ROUNDING = 2.0**-22  # four times the relative error of one operation in float32


class LinearFit(NamedTuple):
    """The approximation ℓ' ≈ offset + gain · margin, whose mean absolute error is `bound`."""

    offset: float
    gain: float
    bound: float


class CountCombination(NamedTuple):
    """The linear part of column j's gradient, as constant + Σ factors · counts[slots, j]."""

    constant: float
    slots: np.ndarray  # (K + 1,)
    factors: np.ndarray  # (K + 1,)


@inline
def fit_line(rows: NodeRows, terms: np.ndarray, rounds: int, enough: float) -> LinearFit:
    """Fit ℓ' as a linear function of the margin, and return the fit with its screening bound.

    The first of the `rounds` is least squares. Later ones reweight the rows towards least absolute
    deviations, until the bound is at most `enough`. Each row's weighted remainder is left in
    terms[SPARE].
    """
    offset = gain = bound = 0.0
    for attempt in range(rounds):
        weights = margins = squares = slopes = products = splat(0.0)
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            if attempt:
                error = magnitude(load(terms, (SPARE, row))) + _LEAST_ERROR * bound * weight
                trust = weight / (error + TINY)
                weight *= trust
                slope *= trust
            weights += weight
            margins += weight * margin
            squares += weight * margin * margin
            slopes += slope
            products += slope * margin
        share = 1.0 / (total(weights) + TINY)
        mean_margin = share * total(margins)
        mean_slope = share * total(slopes)
        covariance = share * total(products) - mean_margin * mean_slope
        gain = covariance / (share * total(squares) - mean_margin**2 + _NEARLY_ZERO)
        offset = mean_slope - gain * mean_margin

        remainders = splat(0.0)
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            remainder = slope - weight * (offset + gain * margin)
            store(terms, (SPARE, row), remainder)
            remainders += magnitude(remainder)
        bound = total(remainders)
        if bound <= max(enough, _NEARLY_ZERO):
            break
    return LinearFit(offset, gain, bound)


@inline
def _row_terms(rows: NodeRows, terms: np.ndarray, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return the weight, the margin and weight · ℓ' of the eight rows from `row` on."""
    slope = spins_at(rows, rows.target, row) * load(terms, (SLOPE, row))
    return load(rows.weights, row), load(terms, (MARGIN, row)), slope


@inline
def combine_counts(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    line: LinearFit,
    buffers: CountCombination,
) -> CountCombination:
    """Express the linear part of the gradients in mismatch counts, using the arrays of `buffers`.

    This is possible because a correlation is 1 − 2 · mismatches / M.
    """
    per_mismatch = -2.0 / gram.m
    put(buffers.slots, 0, at(gram.slots, target))
    put(buffers.factors, 0, per_mismatch * line.offset)
    constant = line.offset
    count = 1
    for a in range(len(columns)):
        put(buffers.slots, count, at(gram.slots, at(columns, a)))
        put(buffers.factors, count, per_mismatch * line.gain * at(beta, a))
        constant += line.gain * at(beta, a)
        count += at(buffers.factors, count) != 0.0
    return CountCombination(constant, buffers.slots[:count], buffers.factors[:count])


@inline
def fill_line_gradients(
    gram: Gram, combination: CountCombination, columns: np.ndarray, out: np.ndarray
) -> None:
    """Set out[s] to the linear part of the gradient of columns[s]."""
    for s in range(len(columns)):
        put(out, s, combination.constant)
    for term in range(len(combination.slots)):
        slot = at(combination.slots, term)
        factor = at(combination.factors, term)
        for s in range(len(columns)):
            put(out, s, at(out, s) + factor * np.int64(at(gram.counts, (slot, at(columns, s)))))


@inline
def list_candidates(
    gram: Gram, combination: CountCombination, bound: float, lam: float, candidates: KKTCandidates
) -> int:
    """List the columns whose gradient may exceed their penalty, and return their number.

    It works in float32, which is twice as fast, and widens the bound by the worst rounding error.
    """
    largest = abs(combination.constant) + bound
    for factor in combination.factors:
        largest += gram.m * abs(factor)
    bound += _SINGLE_ROUNDING * (len(combination.slots) + 2) * largest
    scales = candidates.single_scales
    found = 0
    for j in range(0, len(scales), TILE):
        first = second = third = fourth = splat(np.float32(combination.constant))
        for term in range(len(combination.slots)):
            slot = at(combination.slots, term)
            factor = at(combination.factors, term)
            first = multiply_add(to_singles(load(gram.counts, (slot, j))), factor, first)
            second = multiply_add(to_singles(load(gram.counts, (slot, j + 16))), factor, second)
            third = multiply_add(to_singles(load(gram.counts, (slot, j + 32))), factor, third)
            fourth = multiply_add(to_singles(load(gram.counts, (slot, j + 48))), factor, fourth)
        passing = below(lam * load(scales, j), magnitude(first) + bound)
        passing |= below(lam * load(scales, j + 16), magnitude(second) + bound) << 16
        passing |= below(lam * load(scales, j + 32), magnitude(third) + bound) << 32
        passing |= below(lam * load(scales, j + 48), magnitude(fourth) + bound) << 48
        while passing:
            put(candidates.columns, found, j + lowest_bit(passing))
            found += 1
            passing &= passing - 1  # clears the lowest set bit
    return found
