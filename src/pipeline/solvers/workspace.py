"""One thread's memory for the solver, since compiled code cannot allocate."""

from typing import NamedTuple

import numpy as np

from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.solvers.checks.drift import GradientCache
from pipeline.solvers.checks.kkt_candidates import KKTCandidates, allocate_candidates
from pipeline.solvers.checks.linear_bound import CountCombination
from pipeline.solvers.checks.splits import Features, allocate_features
from pipeline.solvers.gram import Gram
from pipeline.solvers.newton import HISTORY_ROWS
from pipeline.solvers.patterns import Patterns, allocate_patterns
from pipeline.solvers.quadratic import Quadratic, allocate_quadratic


class Workspace(NamedTuple):
    """The solver's arrays. The working set is the first `size` entries of `columns`.

    Their coefficients are in `problem.beta`, and K is the largest size that fits.
    """

    columns: np.ndarray  # (K,)
    problem: Quadratic
    weights: np.ndarray  # (rows,), for a node that has weights of its own
    terms: np.ndarray  # (4, rows): each row's margin, slope and curvature; see `objective`
    history: np.ndarray  # (3, K): the point before the last Newton step
    candidates: KKTCandidates
    cache: GradientCache


class CountWorkspace(NamedTuple):
    """The Gram matrix of unweighted rows, and the workspaces of the faster paths that it allows."""

    gram: Gram
    combination: CountCombination
    patterns: Patterns
    features: Features


def allocate_workspace(capacity: int, rows: int, scales: np.ndarray) -> Workspace:
    """Allocate for working sets of up to `capacity` columns, which must be a multiple of 8.

    `scales` is each column's penalty divided by λ, as in `KKTCandidates.scales`.
    """
    by_row = aligned_empty((6, rows + 8))  # the padding keeps the rows from sharing cache sets
    return Workspace(
        columns=np.empty(capacity, np.int64),
        problem=allocate_quadratic(capacity),
        weights=by_row[4, :rows],
        terms=by_row[:4],
        history=np.zeros((HISTORY_ROWS, round_up(capacity, 8))),
        candidates=allocate_candidates(scales),
        cache=GradientCache(slopes=by_row[5], drift=np.empty(1), sizes=np.empty(len(scales))),
    )


def allocate_counted(gram: Gram, capacity: int) -> CountWorkspace:
    return CountWorkspace(
        gram=gram,
        combination=CountCombination(0.0, np.empty(capacity + 1, np.int64), np.empty(capacity + 1)),
        patterns=allocate_patterns(gram.bits.shape[1]),
        features=allocate_features(len(gram.slots)),
    )
