"""Clearing columns from their counted correlations alone.

Write ℓ' as a line in the margin, plus a remainder. The line's part of a column's gradient follows
from the column's correlations with the target and the working set. The remainder's part is at most
its mean size, the reach. For the linear loss there is no remainder.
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
from pipeline.solvers.checks.suspects import Suspects
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, SPARE, Rows, spins_at
from pipeline.spins.mismatches import TILE

_NEGLIGIBLE = 1e-9  # a variance of the margins, or a reach
_LEAST_ERROR = 0.02  # of the reach: reweighting gives no row more than 50 times the usual weight
_SINGLE_ROUNDING = 2.0**-22  # four times the relative error of one operation in float32


class Line(NamedTuple):
    """ℓ' is offset + gain · margin, to within `reach` on average."""

    offset: float
    gain: float
    reach: float


class Mixture(NamedTuple):
    """A line's part of column j's gradient, as constant + Σ factors · counts[slots, j]."""

    constant: float
    slots: np.ndarray  # (K + 1,)
    factors: np.ndarray  # (K + 1,)


@inline
def fit_line(rows: Rows, terms: np.ndarray, rounds: int, enough: float) -> Line:
    """Least squares, then reweighted towards the least reach until that is short `enough`.

    Overwrites terms[SPARE] with each row's weighted remainder.
    """
    offset = gain = reach = 0.0
    for attempt in range(rounds):
        weights = margins = squares = slopes = products = splat(0.0)
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            if attempt:
                error = magnitude(load(terms, (SPARE, row))) + _LEAST_ERROR * reach * weight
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
        gain = covariance / (share * total(squares) - mean_margin**2 + _NEGLIGIBLE)
        offset = mean_slope - gain * mean_margin

        remainders = splat(0.0)
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            remainder = slope - weight * (offset + gain * margin)
            store(terms, (SPARE, row), remainder)
            remainders += magnitude(remainder)
        reach = total(remainders)
        if reach <= max(enough, _NEGLIGIBLE):
            break
    return Line(offset, gain, reach)


@inline
def _row_terms(rows: Rows, terms: np.ndarray, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """The weight, the margin and weight · ℓ'."""
    slope = spins_at(rows, rows.target, row) * load(terms, (SLOPE, row))
    return load(rows.weights, row), load(terms, (MARGIN, row)), slope


@inline
def mix_counts(
    gram: Gram, target: int, columns: np.ndarray, beta: np.ndarray, line: Line, room: Mixture
) -> Mixture:
    """The line's mixture, in the arrays of `room`. A correlation is 1 − 2 · mismatches / M."""
    per_mismatch = -2.0 / gram.m
    put(room.slots, 0, at(gram.slots, target))
    put(room.factors, 0, per_mismatch * line.offset)
    constant = line.offset
    count = 1
    for a in range(len(columns)):
        put(room.slots, count, at(gram.slots, at(columns, a)))
        put(room.factors, count, per_mismatch * line.gain * at(beta, a))
        constant += line.gain * at(beta, a)
        count += at(room.factors, count) != 0.0
    return Mixture(constant, room.slots[:count], room.factors[:count])


@inline
def fill_line_gradients(gram: Gram, mixture: Mixture, columns: np.ndarray, out: np.ndarray) -> None:
    """out[s] = the line's part of the gradient of columns[s]."""
    for s in range(len(columns)):
        put(out, s, mixture.constant)
    for term in range(len(mixture.slots)):
        slot = at(mixture.slots, term)
        factor = at(mixture.factors, term)
        for s in range(len(columns)):
            put(out, s, at(out, s) + factor * np.int64(at(gram.counts, (slot, at(columns, s)))))


@inline
def list_uncleared(
    gram: Gram, mixture: Mixture, reach: float, lam: float, suspects: Suspects
) -> int:
    """List the columns whose gradient may pass their penalty, and return their number.

    It works in float32, which is twice as fast, and adds all that rounding can cost to the reach.
    """
    largest = abs(mixture.constant) + reach
    for factor in mixture.factors:
        largest += gram.m * abs(factor)
    reach += _SINGLE_ROUNDING * (len(mixture.slots) + 2) * largest
    scales = suspects.rough_scales
    found = 0
    for j in range(0, len(scales), TILE):
        first = second = third = fourth = splat(np.float32(mixture.constant))
        for term in range(len(mixture.slots)):
            slot = at(mixture.slots, term)
            factor = at(mixture.factors, term)
            first = multiply_add(to_singles(load(gram.counts, (slot, j))), factor, first)
            second = multiply_add(to_singles(load(gram.counts, (slot, j + 16))), factor, second)
            third = multiply_add(to_singles(load(gram.counts, (slot, j + 32))), factor, third)
            fourth = multiply_add(to_singles(load(gram.counts, (slot, j + 48))), factor, fourth)
        passing = below(lam * load(scales, j), magnitude(first) + reach)
        passing |= below(lam * load(scales, j + 16), magnitude(second) + reach) << 16
        passing |= below(lam * load(scales, j + 32), magnitude(third) + reach) << 32
        passing |= below(lam * load(scales, j + 48), magnitude(fourth) + reach) << 48
        while passing:
            put(suspects.columns, found, j + lowest_bit(passing))
            found += 1
            passing &= passing - 1  # clears that bit
    return found
