"""Skip patterns: follow-up questions that are asked only after certain answers to screeners."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import Spins

_FEWEST_SKIPS = 10
_ANSWERED_ANYWAY = 0.02  # the share of the rows that should skip a follow-up, yet may answer it
_SKIPPED_ANYWAY = 0.9  # the share of the rows that should answer it, yet may skip it
_FALSE_ALARMS = 1e-3  # the chance of one in a table whose cells are missing at random
_COLUMNS_AT_ONCE = 512
_MOST_SCREENERS = 3
_FEWEST_FOLLOW_UPS = 2  # filled with no; one alone may be a narrower form of its screener
_TELLING_YESES = 30  # that a follow-up would have in the skipped rows, at its rate in the others


class Skip(NamedTuple):
    """Follow-ups that are missing whenever a screener has one value."""

    screener: int
    value: int  # ±1
    follow_ups: np.ndarray


class FilledSkip(NamedTuple):
    """Follow-ups that are no whenever all their screeners are, as if that was filled in."""

    screeners: range
    follow_ups: range
    rows: int  # in which the screeners are all no


def find_skips(cells: Cells) -> list[Skip]:
    """Find the columns at one of whose values others are missing, unlike at the other value."""
    missing = cells.missing_by_column()
    incomplete = np.flatnonzero((missing >= _FEWEST_SKIPS) & (missing < cells.m))
    if cells.missing is None or not len(incomplete):
        return []
    missing_bits = cells.missing.to_bytes()
    not_up = cells.not_up.to_bytes()
    # Set bits mark rows: those in which each column is −1, and then those in which it is +1.
    states = Spins.from_bytes(np.concatenate((not_up & ~missing_bits, ~not_up)), cells.m)
    sizes = states.minus_counts()
    smallest = sizes[sizes >= _FEWEST_SKIPS].min(initial=np.iinfo(sizes.dtype).max)
    incomplete = incomplete[missing[incomplete] >= (1 - _ANSWERED_ANYWAY) * smallest]
    marks = Spins.from_bytes(np.concatenate((states.to_bytes(), missing_bits[incomplete])), cells.m)

    skipped = defaultdict(list)
    for first in range(0, len(incomplete), _COLUMNS_AT_ONCE):
        places = np.arange(first, min(first + _COLUMNS_AT_ONCE, len(incomplete)))
        differing = marks.mismatches(states.n + places)[:, : states.n]
        # (places, states): the rows in which a column is missing while another is in that state.
        shared = (missing[incomplete[places], None] + sizes - differing) // 2
        which, skipping = np.nonzero(shared >= np.maximum((1 - _ANSWERED_ANYWAY) * sizes, 1))
        asking = (skipping + cells.n) % states.n
        # This is the follow-up's missing rate at the screener's other value, with pseudo-counts.
        rate = (shared[which, asking] + 1) / (sizes[asking] + 2)
        is_telling = rate ** shared[which, skipping] < _FALSE_ALARMS / (cells.n * len(incomplete))
        is_telling &= (shared[which, skipping] >= _FEWEST_SKIPS) & (rate < _SKIPPED_ANYWAY)
        # A follow-up has most of its answers at that other value. An item of another form of the
        # questionnaire has most of them where the supposed screener is missing.
        answers = cells.m - missing[incomplete[places[which]]]
        is_telling &= 2 * (sizes[asking] - shared[which, asking]) > answers
        for place, state in zip(places[which[is_telling]], skipping[is_telling], strict=True):
            skipped[int(state)].append(incomplete[place])
    return [
        Skip(state % cells.n, 1 if state >= cells.n else -1, np.array(columns))
        for state, columns in sorted(skipped.items())
    ]


def find_filled_skips(cells: Cells) -> list[FilledSkip]:
    """Find runs of columns that are never yes unless one of the few columns before them is.

    Only the order of a questionnaire is searched, in which follow-ups come after their screeners.
    """
    every_row = np.packbits(np.ones(cells.m, bool), bitorder="little")
    not_up = cells.not_up.to_bytes()
    yes = ~not_up & every_row
    no = (not_up if cells.missing is None else not_up & ~cells.missing.to_bytes()) & every_row
    found = []
    start = 1
    while start < cells.n:
        end = start + 1
        for first in reversed(range(max(start - _MOST_SCREENERS, 0), start)):
            skipped = np.bitwise_and.reduce(no[first:start])
            stop = next((j for j in range(start, cells.n) if (yes[j] & skipped).any()), cells.n)
            if stop - start < _FEWEST_FOLLOW_UPS:
                continue
            yeses = _count(yes[start:stop])
            filled = _count(no[start:stop] & skipped)
            noes = _count(no[start:stop]) - filled
            is_telling = filled * yeses > _TELLING_YESES * (yeses + noes)
            # A column that hardly varies in the other rows is a near copy of a screener.
            is_telling &= np.minimum(yeses, noes) >= _FEWEST_SKIPS
            if is_telling.sum() >= _FEWEST_FOLLOW_UPS:
                rows = int(_count(skipped))
                found.append(FilledSkip(range(first, start), range(start, stop), rows))
                end = stop
                break
        start = end
    return found


def _count(marks: np.ndarray) -> np.ndarray:
    """The number of rows that each array of bits marks."""
    return np.bitwise_count(marks).sum(axis=-1, dtype=np.int64)


def confounded_pairs(skips: Iterable[Skip], network: Network) -> np.ndarray:
    """(pairs, 2), the lower node first: the pairs on which the data are silent or misleading.

    A follow-up is observed at one value of its screener, so their coupling cannot be told from its
    field. Whatever the screener does through it then looks like an edge to its neighbours.
    """
    pairs = [np.empty((0, 2), np.int64)]
    for screener, _, follow_ups in skips:
        touching = np.isin(network.first, follow_ups) | np.isin(network.second, follow_ups)
        near = np.concatenate((follow_ups, network.first[touching], network.second[touching]))
        partners = np.setdiff1d(near, [screener])
        pairs.append(np.column_stack((np.full(len(partners), screener), partners)))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
