"""Finding a table's logical ties, which `ties.py` describes.

Both kinds are *covers*: sets of literals of which at least one holds in every row. A category's
levels are one. So are the inputs of an OR, together with the literal that says that it is false.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import at, lowest_bit, put
from pipeline.selection.cells import Cells
from pipeline.selection.ties import Category, Disjunction, Literals, Ties, telling_evidence
from pipeline.spins import Spins

_MOST_WITHOUT_LEVEL = 0.05  # share of a category's rows; with more, plain regressions can cope
_FEWEST_LITERALS = 3  # a tie between two columns is a copy, or an ordinary strong edge


class _Cover(NamedTuple):
    """Literals of which at least one holds in nearly every row.

    Rows are counted with their weights, and only where all the literals' columns are observed.
    """

    literals: Literals
    sizes: np.ndarray  # (literals,): the rows in which each holds
    rows: float
    uncovered: float  # the rows in which none holds


def find_ties(cells: Cells, design_effect: float = 1.0) -> Ties:
    """Find the ties among columns that all vary. No column is the level of two categories.

    The evidence for a tie is divided by the `design_effect`.
    """
    search = _Search(cells)
    categories = []
    is_level = np.zeros(cells.n, bool)
    exclusive = search.covers(are_exclusive=True)
    for cover in sorted(exclusive, key=lambda cover: (cover.uncovered, -len(cover.sizes))):
        open_rows = cover.rows - np.cumsum(cover.sizes)[:-1]
        if not is_level[cover.literals.columns].any() and _is_telling(
            cover, open_rows, cells.n, design_effect
        ):
            baseline = max(cover.uncovered, 0.5) / cover.rows
            categories.append(Category(cover.literals, cover.sizes / cover.rows, baseline))
            is_level[cover.literals.columns] = True

    disjunctions = []
    is_result = np.zeros(cells.n, bool)
    can_be_result = ~is_level
    for cover in search.covers(are_exclusive=False):
        # The first literal says that the result is false, and the others are its inputs.
        columns, signs = cover.literals
        is_free = can_be_result[columns[0]] and not is_result[columns].any()
        open_rows = cover.rows - cover.sizes[0]
        if (
            is_free
            and not cover.uncovered
            and _is_telling(cover, open_rows, cells.n, design_effect)
        ):
            inputs = Literals(columns[1:], signs[1:])
            disjunctions.append(
                Disjunction(int(columns[0]), -int(signs[0]), inputs, open_rows / cover.rows)
            )
            is_result[columns[0]] = True
            can_be_result[columns] = False
    return Ties(tuple(categories), tuple(disjunctions), cells.size)


def _is_telling(cover: _Cover, open_rows: np.ndarray | float, n: int, design_effect: float) -> bool:
    """Whether chance cannot explain that each literal after the first keeps to its `open_rows`.

    Nor may two of the literals cover nearly all rows by themselves. Among near-copies, a third
    column often fills their few exceptions by chance.
    """
    if not cover.sizes.all():
        return False
    surprise = cover.sizes[1:] @ np.log(np.full(len(cover.sizes) - 1, cover.rows) / open_rows)
    surprise /= design_effect
    price_of_search = (len(cover.sizes) - 2) * math.log(2 * n)
    remainder = cover.rows - cover.uncovered - cover.sizes[0] - cover.sizes[1:].max()
    return bool(min(surprise - price_of_search, remainder) > telling_evidence(n))


class _Search:
    """Literal 2j is column j's yes, and literal 2j + 1 is its no."""

    def __init__(self, cells: Cells) -> None:
        not_up = cells.not_up.to_bytes()
        down = not_up if cells.missing is None else not_up & ~cells.missing.to_bytes()
        both = np.stack((~not_up, down), axis=1).reshape(2 * cells.n, -1)
        words = Spins.from_bytes(both, cells.m).words.view(np.int64)
        # (2N, words): set bits mark the rows in which a literal holds.
        self.holds = np.ascontiguousarray(words[: 2 * cells.n, : -(-cells.m // 64)])
        self.weights = cells.row_weights
        self.order = np.argsort(-np.column_stack(cells.tallies).ravel(), kind="stable")

    def covers(self, are_exclusive: bool) -> Iterator[_Cover]:
        """Each distinct cover that the greedy search finds, from the most frequent literal on."""
        work = np.empty((2, self.holds.shape[1]), np.int64)
        chosen = np.empty(len(self.order), np.int64)
        arrays = self.holds, self.weights, self.order, work, chosen
        seen = set()
        place = 0
        while place < len(self.order):
            place, count = _next_cover(*arrays, place, are_exclusive)
            if count and (key := frozenset(chosen[:count].tolist())) not in seen:
                seen.add(key)
                yield self._measured(chosen[:count])

    def _measured(self, numbers: np.ndarray) -> _Cover:
        holds = self.holds[numbers]
        observed = np.bitwise_and.reduce(holds | self.holds[numbers ^ 1])
        uncovered = observed & ~np.bitwise_or.reduce(holds)
        marks = np.vstack((holds & observed, observed, uncovered)).view(np.uint8)
        rows = len(self.weights)
        sums = [np.unpackbits(own, count=rows, bitorder="little") @ self.weights for own in marks]
        return _Cover(
            Literals(numbers // 2, 1 - 2 * (numbers % 2)), np.array(sums[:-2]), *sums[-2:]
        )


_OBSERVED, _UNCOVERED = range(2)


@kernel
def _next_cover(
    holds: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    work: np.ndarray,
    chosen: np.ndarray,
    first: int,
    are_exclusive: bool,
) -> tuple[int, int]:
    """Let each literal from place `first` of `order` on start a cover, until one succeeds.

    Another literal joins if it covers a new row, and never holds together with the starting one
    or, if `are_exclusive`, with any that has joined. Returns the next place to try, and how many
    literals it put in `chosen`; that is 0 if no cover was found.
    """
    words = holds.shape[1]
    for place in range(first, len(order)):
        start = at(order, place)
        for word in range(words):
            opposite = at(holds, (start ^ 1, word))
            put(work, (_OBSERVED, word), at(holds, (start, word)) | opposite)
            put(work, (_UNCOVERED, word), opposite)
        put(chosen, 0, start)
        count = 1
        for other in order:
            is_able = other != start ^ 1
            for member in range(count if are_exclusive else 1):
                if not is_able:
                    break
                is_able = not _meet(holds, other, holds, at(chosen, member))
            if is_able and _meet(holds, other, work, _UNCOVERED):
                put(chosen, count, other)
                count += 1
                for word in range(words):
                    opposite = at(holds, (other ^ 1, word))
                    work[_OBSERVED, word] &= at(holds, (other, word)) | opposite
                    work[_UNCOVERED, word] &= opposite
        if count >= _FEWEST_LITERALS:
            allowed = _MOST_WITHOUT_LEVEL * _weight(work, _OBSERVED, weights)
            if _weight(work, _UNCOVERED, weights) <= allowed:
                return place + 1, count
    return len(order), 0


@inline
def _meet(left: np.ndarray, a: int, right: np.ndarray, b: int) -> bool:
    """Whether the bits left[a] and right[b] mark a common row."""
    for word in range(left.shape[1]):  # noqa: SIM110, since compiled code has no `any`
        if at(left, (a, word)) & at(right, (b, word)):
            return True
    return False


@inline
def _weight(bits: np.ndarray, a: int, weights: np.ndarray) -> float:
    """The total weight of the rows that bits[a] marks."""
    weight = 0.0
    for word in range(bits.shape[1]):
        rest = at(bits, (a, word))
        while rest:
            weight += at(weights, 64 * word + lowest_bit(rest))
            rest &= rest - 1
    return weight
