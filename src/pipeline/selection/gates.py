"""Questions that are skipped on one answer to another, and the pairs that this leaves unknown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import Spins

_FEWEST_SKIPS = 10
_ANSWERED_ANYWAY = 0.02  # the share of rows behind a closed gate that may have an answer
_SKIPPED_ANYWAY = 0.9  # and the share behind an open one that may lack it
_FALSE_ALARMS = 1e-3  # the chance of one in a table whose cells are missing at random
_COLUMNS_AT_ONCE = 512


class Gate(NamedTuple):
    """A question whose answer decides whether others are asked."""

    node: int
    closed: int  # the node's value, ±1, at which the others are not asked
    skipped: np.ndarray  # those others


def find_gates(cells: Cells) -> list[Gate]:
    """Columns at one of whose values others are missing, far more often than at its other."""
    missing = cells.column_gaps()
    gappy = np.flatnonzero((missing >= _FEWEST_SKIPS) & (missing < cells.m))
    if cells.gaps is None or not len(gappy):
        return []
    gaps = cells.gaps.to_bytes()
    not_up = cells.not_up.to_bytes()
    # Set bits mark rows: those in which each column is −1, and then those in which it is +1.
    states = Spins.from_bytes(np.concatenate((not_up & ~gaps, ~not_up)), cells.m)
    sizes = states.minus_counts()
    smallest = sizes[sizes >= _FEWEST_SKIPS].min(initial=np.iinfo(sizes.dtype).max)
    gappy = gappy[missing[gappy] >= (1 - _ANSWERED_ANYWAY) * smallest]
    marks = Spins.from_bytes(np.concatenate((states.to_bytes(), gaps[gappy])), cells.m)

    skipped = defaultdict(list)
    for first in range(0, len(gappy), _COLUMNS_AT_ONCE):
        places = np.arange(first, min(first + _COLUMNS_AT_ONCE, len(gappy)))
        differing = marks.mismatches(states.n + places)[:, : states.n]
        # (places, states): the rows in which a column is missing while another is in that state.
        shared = (missing[gappy[places], None] + sizes - differing) // 2
        which, closed = np.nonzero(shared >= np.maximum((1 - _ANSWERED_ANYWAY) * sizes, 1))
        opened = (closed + cells.n) % states.n
        # Its rate of gaps while the gate is open, by Laplace's rule of succession.
        rate = (shared[which, opened] + 1) / (sizes[opened] + 2)
        is_telling = rate ** shared[which, closed] < _FALSE_ALARMS / (cells.n * len(gappy))
        is_telling &= (shared[which, closed] >= _FEWEST_SKIPS) & (rate < _SKIPPED_ANYWAY)
        for place, state in zip(places[which[is_telling]], closed[is_telling], strict=True):
            skipped[int(state)].append(gappy[place])
    return [
        Gate(state % cells.n, 1 if state >= cells.n else -1, np.array(columns))
        for state, columns in sorted(skipped.items())
    ]


def confounded_pairs(gates: Iterable[Gate], network: Network) -> np.ndarray:
    """(pairs, 2), the lower node first: those on which the data are silent or misleading.

    A skipped column is seen at one value of its gate, so their coupling cannot be told from its
    field. Whatever the gate does through it then looks like an edge to its neighbours.
    """
    pairs = [np.empty((0, 2), np.int64)]
    for gate in gates:
        touching = np.isin(network.first, gate.skipped) | np.isin(network.second, gate.skipped)
        near = np.concatenate((gate.skipped, network.first[touching], network.second[touching]))
        partners = np.setdiff1d(near, [gate.node])
        pairs.append(np.column_stack((np.full(len(partners), gate.node), partners)))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
