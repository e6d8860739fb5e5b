"""Clearing columns from correlations alone, without reading their rows.

A column's gradient is its correlation with ℓ' · s_target. If ℓ' is a line in the margin plus a
remainder, the line's part follows from the counted correlations, and the remainder's mean size
bounds the rest. Where that bound is too loose, the remainder's sign is counted like a column.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import (
    aligned_empty,
    at,
    below,
    choose,
    load,
    load_as_floats,
    lowest_bit,
    magnitude,
    multiply_add,
    splat,
    store,
    total,
)
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, SPARE, Rows
from pipeline.solvers.patterns import Patterns, expand_signs
from pipeline.spins.correlations import count_mismatches

_MOST_PLANES = 6
_CLEARANCE = 2.7  # standard deviations of noise; below it, reading suspects costs more than a plane


class Line(NamedTuple):
    """ℓ' is offset + gain · margin + some planes of signs, to within `reach` on average."""

    offset: float
    gain: float
    planes: int
    reach: float


class Planes(NamedTuple):
    words: np.ndarray
    only: np.ndarray  # [0], the one row of `words`
    counts: np.ndarray
    factors: np.ndarray


def allocate_planes(words: int, columns: int) -> Planes:
    counts = aligned_empty((_MOST_PLANES, columns), np.uint32)
    return Planes(
        aligned_empty((1, words), np.uint32), np.zeros(1, np.int64), counts, np.empty(_MOST_PLANES)
    )


@inline
def fit_line(rows: Rows, terms: np.ndarray) -> Line:
    """By least squares. Leaves each row's weighted remainder in terms[SPARE]."""
    means = squares = slopes = products = remainders = splat(0.0)
    for row in range(0, len(rows.weights), 8):
        sign = choose(at(rows.bits, (rows.target, rows.start + row // 8)), -1.0, 1.0)
        weight, margin = load(rows.weights, row), load(terms, (MARGIN, row))
        slope = sign * load(terms, (SLOPE, row))
        store(terms, (SPARE, row), slope)
        means += weight * margin
        squares += weight * margin * margin
        slopes += slope
        products += slope * margin
    mean = total(means)
    gain = (total(products) - mean * total(slopes)) / (total(squares) - mean * mean + 1e-9)
    offset = total(slopes) - gain * mean
    for row in range(0, len(rows.weights), 8):
        line = load(rows.weights, row) * (offset + gain * load(terms, (MARGIN, row)))
        remainder = load(terms, (SPARE, row)) - line
        store(terms, (SPARE, row), remainder)
        remainders += magnitude(remainder)
    return Line(offset, gain, 0, total(remainders))


@inline
def add_planes(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    patterns: Patterns,
    remainders: np.ndarray,
    line: Line,
    lam: float,
    planes: Planes,
) -> Line:
    """Replace the patterns' remainder by its mean on either side of zero, while that pays."""
    offset, gain, count, reach = line
    shares, spare = patterns.shares[: 1 << len(columns)], lam - _CLEARANCE / np.sqrt(gram.m)
    while count < _MOST_PLANES and 0.0 < spare < reach:
        apart = rest = share = 0.0
        first_is_low = remainders[0] < 0.0  # pattern 0 gets a clear bit, as the padding rows have
        for p in range(len(shares)):
            patterns.flags[p] = flag = (remainders[p] < 0.0) != first_is_low
            apart += remainders[p] * flag
            rest += remainders[p] * (not flag)
            share += shares[p] * flag
        apart, rest = apart / (share + 1e-12), rest / (1.0 - share + 1e-12)
        reach = 0.0
        for p in range(len(shares)):
            remainders[p] -= shares[p] * (apart if patterns.flags[p] else rest)
            reach += abs(remainders[p])
        expand_signs(gram.words, target, columns, patterns, planes.words[0])
        count_mismatches(planes.words, gram.tiles, planes.only, planes.counts[count:])
        offset, planes.factors[count] = offset + 0.5 * (rest + apart), 0.5 * (rest - apart)
        count += 1
    return Line(offset, gain, count, reach)


@inline
def find_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    line: Line,
    planes: Planes,
    lam: float,
    scales: np.ndarray,
    suspects: np.ndarray,
    gradients: np.ndarray,
) -> int:
    """List the columns whose gradient may pass lam · scale, with the line's estimate of it."""
    counts, per_mismatch = gram.counts, -2.0 / gram.m
    if_all_equal = line.offset
    for a in range(len(columns)):
        if_all_equal += line.gain * beta[a]
    for plane in range(line.planes):
        if_all_equal += planes.factors[plane]
    found, own = 0, at(gram.slots, target)
    for j in range(0, len(scales), 16):
        low = line.offset * load_as_floats(counts, (own, j))
        high = line.offset * load_as_floats(counts, (own, j + 8))
        for a in range(len(columns)):
            slot, factor = at(gram.slots, at(columns, a)), line.gain * at(beta, a)
            low = multiply_add(load_as_floats(counts, (slot, j)), factor, low)
            high = multiply_add(load_as_floats(counts, (slot, j + 8)), factor, high)
        for plane in range(line.planes):
            factor = at(planes.factors, plane)
            low = multiply_add(load_as_floats(planes.counts, (plane, j)), factor, low)
            high = multiply_add(load_as_floats(planes.counts, (plane, j + 8)), factor, high)
        low = multiply_add(low, per_mismatch, if_all_equal)
        high = multiply_add(high, per_mismatch, if_all_equal)
        passing = below(lam * load(scales, j), magnitude(low) + line.reach)
        passing |= below(lam * load(scales, j + 8), magnitude(high) + line.reach) << 8
        if passing:
            first = found
            store(gradients, first + 16, low)
            store(gradients, first + 24, high)
            while passing:  # move the flagged lanes to the front
                lane = lowest_bit(passing)
                suspects[found], gradients[found] = j + lane, at(gradients, first + 16 + lane)
                found += 1
                passing &= passing - 1
    return found
