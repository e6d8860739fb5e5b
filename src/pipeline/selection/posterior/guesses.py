"""A regression's missing predictors, each replaced by what the rest of its row says of it.

The node itself is kept out of the guess. Its regression then is the probability of its value given
the observed cells, exactly so where a row has one gap. A guess varies less than a real cell, and
that is how missing cells lower the information about a coupling.

The guide has each gap's field already, so a node only takes its own pull out of it. Then the
gaps of one row pull on each other, with their guesses in place of their means.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.functions import exp
from pipeline.jit.lanes import at, load, put, store
from pipeline.selection.posterior.observed import Observed, bit
from pipeline.selection.posterior.point import Point, coupling, pull
from pipeline.selection.posterior.products import CHUNK

_PASSES = 3  # each carries a row's observed cells across one more missing neighbour

# What `listed` has for each gap of a chunk: which of the node's neighbours it is in, its row in the
# chunk, and the gap of that row that was listed before it, or −1.
_NEIGHBOUR, _ROW, _EARLIER = range(3)
# The lines of `numbers`: a gap's column's mean; its field without the node; the same with the other
# gaps' guesses; its guess g; and what g and g³ are above the mean and its cube.
_MEAN, _FIRST_FIELD, _FIELD, _GUESS, _EXCESS, _CUBED_EXCESS = range(6)


class Guesses(NamedTuple):
    """One thread's room. D is the most neighbours that a node has."""

    places: np.ndarray  # (N,): a column's place among the node's neighbours, or −1
    links: np.ndarray  # (D, D, 2): the guide's linear and cubic terms between two neighbours
    next_gaps: np.ndarray  # (D,): each neighbour's first gap, in `Observed`, that is yet to come
    last_in_row: np.ndarray  # (CHUNK,): the row's latest in `listed`, or −1
    listed: np.ndarray  # (D · CHUNK, 3)
    numbers: np.ndarray  # (6, D · CHUNK)


def allocate_guesses(n: int, degree: int) -> Guesses:
    return Guesses(
        places=np.full(n, -1),
        links=np.empty((degree, degree, 2)),
        next_gaps=np.empty(degree, np.int64),
        last_in_row=np.empty(CHUNK, np.int64),
        listed=np.empty((degree * CHUNK, 3), np.int64),
        numbers=np.empty((6, degree * CHUNK + 8)),
    )


NO_GUESSES = allocate_guesses(0, 0)  # for a table without gaps


@inline
def begin_guessing(data: Observed, point: Point, node: int, room: Guesses) -> None:
    """Overwrite `room.links` and `room.next_gaps`, before a node's first chunk."""
    first = at(point.starts, node)
    degree = at(point.starts, node + 1) - first
    for a in range(degree):
        put(room.places, at(point.columns, first + a), a)
    for a in range(degree):
        j = at(point.columns, first + a)
        put(room.next_gaps, a, at(data.gap_starts, j))
        for b in range(degree):
            put(room.links, (a, b, 0), 0.0)
            put(room.links, (a, b, 1), 0.0)
        for entry in range(at(point.starts, j), at(point.starts, j + 1)):
            b = at(room.places, at(point.columns, entry))
            if b >= 0:
                put(room.links, (a, b, 0), at(point.guide.linears, entry))
                put(room.links, (a, b, 1), at(point.guide.cubics, entry))
    for a in range(degree):
        put(room.places, at(point.columns, first + a), -1)


@inline
def guess_gaps(
    data: Observed, point: Point, node: int, first_row: int, room: Guesses, values: np.ndarray
) -> None:
    """Overwrite the missing cells of a chunk's (variables, rows) `values`. Chunks come in order."""
    count = _list_gaps(data, point, node, first_row, room)
    numbers = room.numbers
    for number in range(_PASSES):
        if number:
            _add_pulls(count, room)
        for k in range(0, count, 8):
            guess = 2.0 / (1.0 + exp(-2.0 * load(numbers, (_FIELD, k)))) - 1.0  # tanh
            mean = load(numbers, (_MEAN, k))
            store(numbers, (_GUESS, k), guess)
            store(numbers, (_EXCESS, k), guess - mean)
            store(numbers, (_CUBED_EXCESS, k), guess * guess * guess - mean * mean * mean)
            store(numbers, (_FIELD, k), load(numbers, (_FIRST_FIELD, k)))
    for k in range(count):
        a = at(room.listed, (k, _NEIGHBOUR))
        entry = at(point.starts, node) + a
        value = at(numbers, (_GUESS, k))
        if coupling(point.guide, entry) != 0:  # so that the coupling times the value is the pull
            value = pull(point.guide, entry, value) / coupling(point.guide, entry)
        index = (len(data.covariates) + a, at(room.listed, (k, _ROW)))
        put(values, index, value - at(numbers, (_MEAN, k)))


@inline
def _list_gaps(data: Observed, point: Point, node: int, first_row: int, room: Guesses) -> int:
    """List the neighbours' gaps in the rows that the node uses, and return their number."""
    for row in range(CHUNK):
        put(room.last_in_row, row, -1)
    count = 0
    for entry in range(at(point.starts, node), at(point.starts, node + 1)):
        a = entry - at(point.starts, node)
        j = at(point.columns, entry)
        gap = at(room.next_gaps, a)
        while gap < at(data.gap_starts, j + 1) and at(data.gap_rows, gap) < first_row + CHUNK:
            row = at(data.gap_rows, gap)
            if not bit(data.left_out, node, row):
                own_pull = coupling(point.guide, entry) * (1 - 2 * bit(data.not_up, node, row))
                field = at(point.guide.fields, gap) - own_pull
                put(room.numbers, (_MEAN, count), at(data.means, j))
                put(room.numbers, (_FIRST_FIELD, count), field)
                put(room.numbers, (_FIELD, count), field)
                put(room.listed, (count, _NEIGHBOUR), a)
                put(room.listed, (count, _ROW), row - first_row)
                put(room.listed, (count, _EARLIER), at(room.last_in_row, row - first_row))
                put(room.last_in_row, row - first_row, count)
                count += 1
            gap += 1
        put(room.next_gaps, a, gap)
    return count


@inline
def _add_pulls(count: int, room: Guesses) -> None:
    """Add to each gap's field what the latest guesses of its row's other gaps change."""
    numbers = room.numbers
    for k in range(count):
        a = at(room.listed, (k, _NEIGHBOUR))
        excess = at(numbers, (_EXCESS, k))
        cubed_excess = at(numbers, (_CUBED_EXCESS, k))
        field = at(numbers, (_FIELD, k))
        other = at(room.listed, (k, _EARLIER))
        while other >= 0:  # each two gaps meet once, and pull on each other
            b = at(room.listed, (other, _NEIGHBOUR))
            linear = at(room.links, (a, b, 0))
            cubic = at(room.links, (a, b, 1))
            field += linear * at(numbers, (_EXCESS, other)) + cubic * at(
                numbers, (_CUBED_EXCESS, other)
            )
            on_other = linear * excess + cubic * cubed_excess
            put(numbers, (_FIELD, other), at(numbers, (_FIELD, other)) + on_other)
            other = at(room.listed, (other, _EARLIER))
        put(numbers, (_FIELD, k), field)
