"""What a figure shows, as plain values that can be sent to the process that draws it."""

from typing import NamedTuple

import numpy as np


class Edges(NamedTuple):
    """E edges in the order of drawing: undecided ones first, and then from weak to strong."""

    ends: np.ndarray  # (E, 2): places among the drawn nodes
    couplings: np.ndarray  # (E,)
    is_undecided: np.ndarray  # (E,)


class NetworkScene(NamedTuple):
    """K nodes, and their edges in each of one or more panels."""

    panels: dict[str, Edges]  # by title
    places: np.ndarray  # (K, 2), on any scale
    numbers: np.ndarray  # (K,): each node's place in the table, from 1
    names: list[str]  # (K,)
    descriptions: list[str | None]  # (K,): long labels for the legend
    groups: list[str] | None  # their titles; None if the nodes are not to be coloured
    members: np.ndarray  # (K,): each node's place in `groups`, or −1
    dashed: str  # what the key calls dashed edges; empty if there are none
    remarks: list[str]  # on what was left out


class DifferencePanel(NamedTuple):
    """D differences, from the top down."""

    title: str
    labels: list[str]  # (D,)
    values: np.ndarray  # (D,)
    intervals: np.ndarray  # (D, 2)
    is_clear: np.ndarray  # (D,): whether it holds after allowing for the number of tests
