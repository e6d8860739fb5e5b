"""One thread's memory for the solver, since compiled code cannot allocate."""

from typing import NamedTuple

import numpy as np

from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.solvers.checks.drift import Readings
from pipeline.solvers.checks.line import Mixture
from pipeline.solvers.checks.splits import Features, allocate_features
from pipeline.solvers.checks.suspects import Suspects, allocate_suspects
from pipeline.solvers.gram import Gram
from pipeline.solvers.newton import HISTORY_ROWS
from pipeline.solvers.patterns import Patterns, allocate_patterns
from pipeline.solvers.quadratic import Quadratic, allocate_quadratic


class Workspace(NamedTuple):
    """The working set is the first `size` of `columns`, with the coefficients in `problem.beta`."""

    columns: np.ndarray  # (K,)
    problem: Quadratic
    weights: np.ndarray  # (rows,), for a node that has weights of its own
    terms: np.ndarray  # (4, rows): each row's margin, slope and curvature; see `objective`
    history: np.ndarray  # (3, K): the point before the last Newton step
    suspects: Suspects
    readings: Readings


class Counted(NamedTuple):
    """The counts of unweighted rows, and room for the short cuts that they allow."""

    gram: Gram
    mixture: Mixture
    patterns: Patterns
    features: Features


def allocate_workspace(capacity: int, rows: int, scales: np.ndarray) -> Workspace:
    """For working sets of up to `capacity` columns, a multiple of 8. See `Suspects.scales`."""
    by_row = aligned_empty((6, rows + 8))  # a vector apart, or they would collide in the cache
    return Workspace(
        columns=np.empty(capacity, np.int64),
        problem=allocate_quadratic(capacity),
        weights=by_row[4, :rows],
        terms=by_row[:4],
        history=np.zeros((HISTORY_ROWS, round_up(capacity, 8))),
        suspects=allocate_suspects(scales),
        readings=Readings(slopes=by_row[5], drift=np.empty(1), sizes=np.empty(len(scales))),
    )


def allocate_counted(gram: Gram, capacity: int) -> Counted:
    return Counted(
        gram=gram,
        mixture=Mixture(0.0, np.empty(capacity + 1, np.int64), np.empty(capacity + 1)),
        patterns=allocate_patterns(gram.bits.shape[1]),
        features=allocate_features(len(gram.slots)),
    )
