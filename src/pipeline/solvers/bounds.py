"""Clearing columns from correlations alone, without reading their rows.

A column's gradient is its correlation with ℓ' · s_target. If ℓ' is a line in the margin plus a
remainder, the line's part follows from the counted correlations, and the remainder's mean size
bounds the rest. For the columns that are left, the remainder's sign is counted like a column.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import (
    Lanes,
    at,
    below,
    choose,
    load,
    load_as_floats,
    lowest_bit,
    magnitude,
    multiply_add,
    popcount,
    splat,
    store,
    total,
)
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, SPARE, Rows
from pipeline.solvers.patterns import Patterns, expand_signs

_ROWS_COST = 600  # of evaluating the rows, where a split costs one per pattern and per suspect


class Line(NamedTuple):
    """ℓ' is offset + gain · margin, to within `reach` on average."""

    offset: float
    gain: float
    reach: float


class Suspects(NamedTuple):
    """Columns that may violate optimality, with their gradients or estimates of them."""

    columns: np.ndarray
    gradients: np.ndarray
    masks: np.ndarray  # a bit for each column


@inline
def fit_line(rows: Rows, terms: np.ndarray, rounds: int, enough: float) -> Line:
    """Least squares, then reweighted towards the least reach until that is short `enough`.

    Leaves each row's weighted remainder in terms[SPARE].
    """
    offset = gain = reach = 0.0
    for attempt in range(rounds):
        totals = means = squares = slopes = products = remainders = splat(0.0)
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            if attempt:
                error = magnitude(load(terms, (SPARE, row))) + 0.02 * reach * weight + 1e-300
                weight, slope = weight * weight / error, slope * weight / error
            totals += weight
            means += weight * margin
            squares += weight * margin * margin
            slopes += slope
            products += slope * margin
        whole = total(totals) + 1e-300
        mean, level = total(means) / whole, total(slopes) / whole
        gain = (total(products) / whole - mean * level) / (
            total(squares) / whole - mean * mean + 1e-9
        )
        offset = level - gain * mean
        for row in range(0, len(rows.weights), 8):
            weight, margin, slope = _row_terms(rows, terms, row)
            remainder = slope - weight * (offset + gain * margin)
            store(terms, (SPARE, row), remainder)
            remainders += magnitude(remainder)
        reach = total(remainders)
        if reach <= max(enough, 1e-9):
            break
    return Line(offset, gain, reach)


@inline
def _row_terms(rows: Rows, terms: np.ndarray, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """The weight, the margin and weight · ℓ'."""
    sign = choose(at(rows.bits, (rows.target, rows.start + row // 8)), -1.0, 1.0)
    return load(rows.weights, row), load(terms, (MARGIN, row)), sign * load(terms, (SLOPE, row))


@inline
def find_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    line: Line,
    lam: float,
    scales: np.ndarray,
    out: Suspects,
) -> int:
    """List the columns whose gradient may pass lam · scale, with the line's estimate of it."""
    suspects, gradients, masks = out.columns, out.gradients, out.masks.view(np.uint16)
    counts, per_mismatch = gram.counts, -2.0 / gram.m
    if_all_equal = line.offset
    for a in range(len(columns)):
        if_all_equal += line.gain * beta[a]
    found, own = 0, at(gram.slots, target)
    for j in range(0, len(scales), 16):
        low = line.offset * load_as_floats(counts, (own, j))
        high = line.offset * load_as_floats(counts, (own, j + 8))
        for a in range(len(columns)):
            slot, factor = at(gram.slots, at(columns, a)), line.gain * at(beta, a)
            low = multiply_add(load_as_floats(counts, (slot, j)), factor, low)
            high = multiply_add(load_as_floats(counts, (slot, j + 8)), factor, high)
        low = multiply_add(low, per_mismatch, if_all_equal)
        high = multiply_add(high, per_mismatch, if_all_equal)
        flags = below(lam * load(scales, j), magnitude(low) + line.reach)
        flags |= below(lam * load(scales, j + 8), magnitude(high) + line.reach) << 8
        store(gradients, j, low)
        store(gradients, j + 8, high)
        masks[j >> 4] = flags
    # Suspects are listed afterwards, 64 columns at a time, which spares most wrong branches.
    for word, passing in enumerate(out.masks):
        while passing:
            column = 64 * word + np.int64(lowest_bit(passing))
            suspects[found], gradients[found] = column, at(gradients, column)
            found += 1
            passing &= passing - np.uint64(1)
    return found


@inline
def narrow_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    patterns: Patterns,
    remainders: np.ndarray,
    lam: float,
    scales: np.ndarray,
    suspects: Suspects,
    found: int,
    tol: float,
) -> tuple[int, bool]:
    """Improve the estimates, while that is cheaper than evaluating the rows.

    Returns how many suspects are left, and whether that settles it: none is, or one is certain.
    """
    count, signs, own = 1 << len(columns), patterns.product, at(gram.slots, target)
    budget = _ROWS_COST + 8 * found
    while found and budget > 4 * count:
        budget -= count + found
        middle, half, reach = _split_remainders(patterns, remainders, count)
        expand_signs(gram.words, target, columns, patterns, signs)
        kept, certain = 0, False
        for s in range(found):
            j, differing = suspects.columns[s], splat(np.uint32(0))
            for word in range(0, len(signs), 16):
                differing += popcount(load(signs, word) ^ load(gram.words, (j, word)))
            mismatches = middle * at(gram.counts, (own, j)) + half * total(differing)
            gradient = suspects.gradients[s] + middle + half - 2.0 / gram.m * mismatches
            excess = abs(gradient) - lam * at(scales, j)
            suspects.columns[kept], suspects.gradients[kept] = j, gradient
            kept += excess > -reach
            certain |= excess > reach + tol
        found = kept
        if certain:
            return found, True
    return found, found == 0


@inline
def _split_remainders(
    patterns: Patterns, remainders: np.ndarray, count: int
) -> tuple[float, float, float]:
    """Flag the patterns on one side of zero, and take each side's mean out of their remainders.

    Returns the two means as middle ± half, with the flagged side minus, and the reach that is left.
    """
    flagged = rest = share = reach = 0.0
    first_is_low = remainders[0] < 0.0  # pattern 0 stays unflagged, as the padding rows must
    for p in range(count):
        patterns.flags[p] = flag = (remainders[p] < 0.0) != first_is_low
        flagged += remainders[p] * flag
        rest += remainders[p] * (not flag)
        share += patterns.shares[p] * flag
    flagged, rest = flagged / (share + 1e-12), rest / (1.0 - share + 1e-12)
    for p in range(count):
        remainders[p] -= patterns.shares[p] * (flagged if patterns.flags[p] else rest)
        reach += abs(remainders[p])
    return 0.5 * (rest + flagged), 0.5 * (rest - flagged), reach
