"""What correlations alone say of a regression on unweighted rows.

They give the linear loss's gradient and Hessian exactly. For the other losses they give the
gradient to within a bound, which clears most columns without reading them.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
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
from pipeline.solvers.objective import MARGIN, SLOPE, Rows
from pipeline.solvers.quadratic import Quadratic
from pipeline.spins import Spins
from pipeline.spins.correlations import count_mismatches

LARGEST_WHOLE = 6000  # columns up to which every pair is counted beforehand, in 144 MB


class Gram(NamedTuple):
    """Rows of mismatch counts: all of them, or those that the present regression has needed."""

    m: int  # 0 when the rows are weighted, and there are no counts
    words: np.ndarray
    tiles: np.ndarray
    counts: np.ndarray
    slots: np.ndarray  # each column's row of `counts`, or −1
    owners: np.ndarray  # the reverse, with the number in use last; empty if all rows are there


NO_GRAM = Gram(
    0,
    np.empty((0, 0), np.uint32),
    np.empty((0, 0, 0), np.uint32),
    np.empty((0, 0), np.uint32),
    np.empty(0, np.int64),
    np.empty(0, np.int64),
)


def whole_gram(spins: Spins) -> Gram:
    slots = np.arange(spins.n + 1)
    counts = spins.mismatches(slots)
    return Gram(spins.m, spins.words, spins.tiles, counts, slots, NO_GRAM.owners)


def gram_on_demand(spins: Spins, capacity: int) -> Gram:
    counts = aligned_empty((capacity + 1, len(spins.words)), np.uint32)
    slots, owners = np.full(spins.n + 1, -1), np.zeros(capacity + 2, np.int64)
    return Gram(spins.m, spins.words, spins.tiles, counts, slots, owners)


@inline
def fetch_rows(gram: Gram, target: int, columns: np.ndarray) -> None:
    """Make sure that the target's and the columns' rows are there."""
    slots, owners = gram.slots, gram.owners
    if len(owners) == 0:
        return
    used = owners[-1]
    missing = 0
    for column in columns:
        missing += slots[column] < 0
    # Starting afresh for each target keeps the rows in use within the CPU's cache.
    if owners[0] != target or used + missing > len(gram.counts):
        for slot in range(used):
            slots[owners[slot]] = -1
        used = 0
    first = used
    for a in range(-1, len(columns)):
        column = target if a < 0 else columns[a]
        if slots[column] < 0:
            slots[column], owners[used] = used, column
            used += 1
    owners[-1] = used
    count_mismatches(gram.words, gram.tiles, owners[first:used], gram.counts[first:])


@inline
def fill_linear_problem(gram: Gram, target: int, columns: np.ndarray, problem: Quadratic) -> None:
    scale = 2.0 / gram.m
    for a in range(len(columns)):
        slot = at(gram.slots, at(columns, a))
        gradient = scale * at(gram.counts, (slot, target)) - 1.0
        for b in range(len(columns)):
            correlation = 1.0 - scale * at(gram.counts, (slot, at(columns, b)))
            problem.hessian[a, b] = correlation
            gradient += correlation * at(problem.beta, b)
        problem.gradient[a] = gradient


@helper
def linearise_slopes(rows: Rows, terms: np.ndarray) -> tuple[float, float, float]:
    """Fit ℓ' ≈ offset + gain · margin. The mean |remainder| bounds every gradient's error."""
    means = squares = slopes = products = remainders = splat(0.0)
    for row in range(0, len(rows.weights), 8):
        sign = choose(at(rows.bits, (rows.target, rows.start + row // 8)), -1.0, 1.0)
        weight, margin = load(rows.weights, row), load(terms, (MARGIN, row))
        slope = sign * load(terms, (SLOPE, row))
        means += weight * margin
        squares += weight * margin * margin
        slopes += slope
        products += slope * margin
    mean = total(means)
    gain = (total(products) - mean * total(slopes)) / (total(squares) - mean * mean + 1e-9)
    offset = total(slopes) - gain * mean
    for row in range(0, len(rows.weights), 8):
        sign = choose(at(rows.bits, (rows.target, rows.start + row // 8)), -1.0, 1.0)
        line = load(rows.weights, row) * (offset + gain * load(terms, (MARGIN, row)))
        remainders += magnitude(sign * load(terms, (SLOPE, row)) - line)
    return offset, gain, total(remainders)


@helper
def find_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    line: tuple[float, float, float],
    lam: float,
    scales: np.ndarray,
    suspects: np.ndarray,
    gradients: np.ndarray,
) -> int:
    """List the columns whose gradient may pass lam · scale, if ℓ' is within reach of `line`."""
    offset, gain, reach = line
    counts, scale = gram.counts, -2.0 / gram.m
    if_all_equal = offset
    for a in range(len(columns)):
        if_all_equal += gain * beta[a]
    found, own = 0, at(gram.slots, target)
    for j in range(0, len(scales), 16):
        low = high = splat(0.0)
        for a in range(len(columns)):
            slot = at(gram.slots, at(columns, a))
            low = multiply_add(load_as_floats(counts, (slot, j)), at(beta, a), low)
            high = multiply_add(load_as_floats(counts, (slot, j + 8)), at(beta, a), high)
        low = (gain * low + offset * load_as_floats(counts, (own, j))) * scale + if_all_equal
        high = (gain * high + offset * load_as_floats(counts, (own, j + 8))) * scale + if_all_equal
        passing = below(lam * load(scales, j), magnitude(low) + reach)
        passing |= below(lam * load(scales, j + 8), magnitude(high) + reach) << 8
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
