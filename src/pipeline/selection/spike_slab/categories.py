"""One-hot categories, whose levels are predicted together by a multinomial regression.

A level's regression leaves out the other levels of its category, which would predict it without
error. They enter through an offset instead. If level k has the local field f_k, the sign σ_k and
the prevalence p_k, its weight is u_k = (1 − p_k) exp(2 σ_k f_k), and its probability is
u_k / (u_0 + Σ_l u_l), where u_0 is the share of rows without any level. That is the exact
conditional of an Ising model in which the levels exclude each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.jit import kernel
from pipeline.jit.functions import exp, log, most
from pipeline.jit.lanes import at, load, splat, store
from pipeline.selection.ties import Category


class Levels(NamedTuple):
    """The levels of all categories, listed category by category."""

    starts: np.ndarray  # (categories + 1,): where each category's levels begin
    baselines: np.ndarray  # (categories,): u_0
    nodes: np.ndarray  # (levels,)
    signs: np.ndarray  # (levels,): the value at which the node is its level
    complements: np.ndarray  # (levels,): 1 − p_k
    places: np.ndarray  # (N,): each node's place among the levels, or −1

    @classmethod
    def of(cls, categories: Sequence[Category], n: int) -> "Levels":
        starts = np.cumsum([0, *(len(category.prevalences) for category in categories)])
        nodes, signs = np.hstack([np.empty((2, 0), np.int64), *(own.levels for own in categories)])
        prevalences = np.concatenate([np.empty(0), *(own.prevalences for own in categories)])
        places = np.full(n, -1)
        places[nodes] = np.arange(len(nodes))
        baselines = np.array([category.baseline for category in categories])
        return cls(starts, baselines, nodes, signs, 1 - prevalences, places)

    def together(self, marks: np.ndarray) -> np.ndarray:
        """Spread the (N,) `marks` to every level of a category in which one level has a mark."""
        if len(self.nodes):
            of_categories = np.logical_or.reduceat(marks[self.nodes], self.starts[:-1])
            marks[self.nodes] = np.repeat(of_categories, np.diff(self.starts))
        return marks


@kernel
def turn_into_offsets(levels: Levels, is_new: np.ndarray, fields: np.ndarray) -> None:
    """Overwrite the (levels, padded rows) local `fields` by what the other levels add to them.

    This is done only for the categories whose nodes are marked in the (N,) `is_new`.
    """
    for category in range(len(levels.baselines)):
        if not is_new[at(levels.nodes, at(levels.starts, category))]:
            continue
        members = range(at(levels.starts, category), at(levels.starts, category + 1))
        baseline = at(levels.baselines, category)
        for row in range(0, fields.shape[1], 8):
            whole = splat(baseline)
            for k in members:
                odds = exp(2.0 * at(levels.signs, k) * load(fields, (k, row)))
                weight = odds * at(levels.complements, k)
                store(fields, (k, row), weight)
                whole += weight
            for k in members:
                others = most(whole - load(fields, (k, row)), splat(baseline))
                offset = log(at(levels.complements, k) / others) * (0.5 * at(levels.signs, k))
                store(fields, (k, row), offset)
