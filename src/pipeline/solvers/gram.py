"""The Gram matrix of unweighted rows, as bit counts. The linear loss needs nothing else."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, put
from pipeline.solvers.quadratic import Quadratic, add_hessian_row
from pipeline.spins import Spins
from pipeline.spins.mismatches import count_differences, count_mismatches

LARGEST_WHOLE = 6000  # up to this many columns, all pairs are counted in advance, in at most 144 MB
_ABSENT = -1


class Gram(NamedTuple):
    """The number of rows in which two columns differ, for all pairs or those that a target needs.

    A *slot* is a row of `counts`. If column i has one, counts[slots[i], j] is its count with any j.
    """

    m: int
    bits: np.ndarray  # `Spins.bytes`
    tiles: np.ndarray  # `Spins.tiles`
    counts: np.ndarray  # (slots, N + padding)
    slots: np.ndarray  # (N + 1,) each column's slot, or _ABSENT
    # The column in each slot, and last the number of slots in use. Empty if all columns have slots.
    owners: np.ndarray


def whole_gram(spins: Spins) -> Gram:
    slots = np.arange(spins.n + 1)
    return Gram(spins.m, spins.bytes, spins.tiles, spins.all_mismatches(), slots, slots[:0])


def gram_on_demand(spins: Spins, capacity: int) -> Gram:
    """Allocate a `Gram` with slots for the constant, a target and `capacity` other columns."""
    counts = spins.empty_counts(capacity + 2)
    counts[0, : spins.n + 1] = spins.mismatches(np.array([spins.n]))
    slots = np.full(spins.n + 1, _ABSENT)
    slots[spins.n] = 0
    owners = np.full(len(counts) + 1, spins.n)
    owners[-1] = 1
    return Gram(spins.m, spins.bytes, spins.tiles, counts, slots, owners)


@inline
def give_slots(gram: Gram, target: int, columns: np.ndarray, beta: np.ndarray) -> None:
    """Make sure that the target and the columns with nonzero coefficients have counted slots."""
    slots = gram.slots
    owners = gram.owners
    if len(owners) == 0:
        return
    used = owners[-1]
    missing = 0
    for column in columns:
        missing += slots[column] == _ABSENT
    # Starting afresh for each target keeps the counts in use within the CPU's cache.
    if owners[1] != target or used + missing > len(gram.counts):
        for slot in range(1, used):
            slots[owners[slot]] = _ABSENT
        used = 1
    first_new = used
    for a in range(-1, len(columns)):
        column = target if a < 0 else columns[a]
        if slots[column] == _ABSENT and (a < 0 or beta[a] != 0.0):
            slots[column] = used
            owners[used] = column
            used += 1
    owners[-1] = used
    count_mismatches(gram.bits, gram.tiles, owners[first_new:used], gram.counts[first_new:])


@inline
def correlation(gram: Gram, i: int, j: int) -> float:
    """Return the mean product of two columns."""
    slot = at(gram.slots, i)
    if slot == _ABSENT:
        return 1.0 - 2.0 / gram.m * count_differences(gram.bits[i], gram.bits[j])
    return 1.0 - 2.0 / gram.m * np.int64(at(gram.counts, (slot, j)))


@inline
def fill_correlations(gram: Gram, columns: np.ndarray, known: int, out: np.ndarray) -> None:
    """Set out[a, b] to the correlation of columns[a] and columns[b].

    The pairs among the first `known` columns are left as they are.
    """
    for a in range(len(columns)):
        for b in range(max(a, known), len(columns)):
            value = correlation(gram, at(columns, a), at(columns, b))
            put(out, (a, b), value)
            put(out, (b, a), value)


@inline
def fill_linear_problem(
    gram: Gram, target: int, columns: np.ndarray, known: int, problem: Quadratic
) -> None:
    """Fill in the linear loss's gradient and Hessian, whose first `known` columns are unchanged."""
    size = len(columns)
    fill_correlations(gram, columns, known, problem.hessian)
    for a in range(size):
        put(problem.gradient, a, -correlation(gram, target, at(columns, a)))
    for a in range(size):
        if at(problem.beta, a) != 0.0:
            add_hessian_row(problem, size, a, at(problem.beta, a), problem.gradient)
