"""Counted correlations of unweighted rows, which are all that the linear loss needs."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import (
    aligned_empty,
    at,
)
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
