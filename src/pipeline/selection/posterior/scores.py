"""The score test of each pair that is outside the regressions.

A node's regression is tried with one more column, refitting only its field. That takes four sums
over the rows in which the column is +1, and the same over those in which it is −1. For each four
rows, all 16 sums of a subset of them are listed once, so a column's four bits just look one up.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import aligned_empty, at, load, put, splat, store
from pipeline.selection.posterior.observed import Observed, bit
from pipeline.selection.posterior.point import Point
from pipeline.selection.posterior.regressions import residuals

# Only one in so many faint pairs is returned. With a prime, they follow no pattern of columns.
ONE_IN = 31
# A vector holds four terms for each of two nodes. With a row's weight w, they are w (s − E[s]),
# w Var(s), w P(s = +1) and w P(s = −1).
_RESIDUAL, _VARIANCE, _UP, _DOWN = range(4)
_WORD = 64  # rows, whose subsets' sums take 16 kB and so stay in the first-level cache
_NOT_UP, _GAPS = range(2)
_LEAST_VARIANCE = 1e-12  # summed over rows; less is rounding


class Ranking(NamedTuple):
    """The columns in the order in which they are tested: each against all that follow it."""

    columns: np.ndarray  # (N,)
    words: np.ndarray  # (1 or 2, rows / 64, N) uint64: their `not_up` bits, and any `gaps`

    @classmethod
    def of(cls, data: Observed, columns: np.ndarray) -> "Ranking":
        planes = [data.not_up, data.gaps] if len(data.gaps) else [data.not_up]
        length = -(-len(data.weights) // _WORD)
        words = np.array([bits.view(np.uint64)[columns, :length].T for bits in planes], order="C")
        return cls(columns, words)


class Scores(NamedTuple):
    """Each pair's log-likelihood at a coupling of 0."""

    keys: np.ndarray  # (pairs,)
    slopes: np.ndarray  # (pairs,)
    informations: np.ndarray  # (pairs,)
    counts: np.ndarray  # (pairs, 4)
    is_faint: np.ndarray  # (pairs,): whether it is of the sample that stands for the faint pairs


class _Work(NamedTuple):
    subsets: np.ndarray  # (16, 16 · 8): for each four rows of a word, a vector for each subset
    sums: np.ndarray  # (2, N, 8): by rank, over the rows whose `not_up` bit is set, or `gaps` bit
    whole: np.ndarray  # (8,): over all rows
    is_inside: np.ndarray  # (N,): marks one node's candidates


def score_pairs(
    data: Observed, point: Point, ranking: Ranking, ranks: range, least_square: float
) -> Scores:
    """Of the nodes at `ranks`, with each later column that is not in their regression.

    A pair is faint if its squared score, slope² / information, is below `least_square`.
    """
    n = len(ranking.columns)
    most = len(ranks) * (2 * n - 1 - ranks.start - ranks.stop) // 2
    out = Scores(
        np.empty(most, np.int64),
        np.empty(most),
        np.empty(most),
        np.empty((most, 4)),
        np.empty(most, bool),
    )
    work = _Work(
        aligned_empty((16, 16 * 8)), aligned_empty((2, n, 8)), np.empty(8), np.zeros(n, bool)
    )
    own = residuals(data, point, ranking.columns[ranks.start : ranks.stop])
    count = _score(data, point, ranking, ranks.start, own, float(least_square), work, out)
    return Scores(*(values[:count] for values in out))


@kernel
def _score(
    data: Observed,
    point: Point,
    ranking: Ranking,
    first: int,
    residuals: np.ndarray,
    least_square: float,
    work: _Work,
    out: Scores,
) -> int:
    """Fill the start of `out`, and return its length.

    `residuals` is (nodes, padded rows), of the nodes from rank `first` on.
    """
    n = len(ranking.columns)
    count = 0
    for line in range(len(residuals)):
        rank = first + line
        if line % 2 == 0:
            _fill_sums(data, ranking, rank, residuals, line, work)
        node = at(ranking.columns, rank)
        for entry in range(at(point.starts, node), at(point.starts, node + 1)):
            work.is_inside[at(point.columns, entry)] = True
        lane = 4 * (line % 2)
        position = rank * (2 * n - rank - 1) // 2 - rank - 1  # plus `later`, among all pairs
        for later in range(rank + 1, n):
            residual_up, residual_down = _split(work, later, lane + _RESIDUAL)
            variance_up, variance_down = _split(work, later, lane + _VARIANCE)
            variance_up = max(variance_up, _LEAST_VARIANCE)
            variance_down = max(variance_down, _LEAST_VARIANCE)
            scale = 2.0 / (variance_up + variance_down)
            slope = scale * (residual_up * variance_down - residual_down * variance_up)
            information = 2.0 * scale * variance_up * variance_down
            is_faint = slope * slope < least_square * information
            other = at(ranking.columns, later)
            if (is_faint and (position + later) % ONE_IN) or work.is_inside[other]:
                continue
            put(out.keys, count, min(node, other) * n + max(node, other))
            put(out.slopes, count, slope)
            put(out.informations, count, information)
            for node_is_down in range(2):
                with_up, with_down = _split(work, later, lane + _UP + node_is_down)
                put(out.counts, (count, 2 * node_is_down), with_up)
                put(out.counts, (count, 2 * node_is_down + 1), with_down)
            out.is_faint[count] = is_faint
            count += 1
        for entry in range(at(point.starts, node), at(point.starts, node + 1)):
            work.is_inside[at(point.columns, entry)] = False
    return count


@inline
def _split(work: _Work, rank: int, lane: int) -> tuple[float, float]:
    """A term's sums over the rows in which the column at `rank` is +1, and −1."""
    not_up = at(work.sums, (_NOT_UP, rank, lane))
    return at(work.whole, lane) - not_up, not_up - at(work.sums, (_GAPS, rank, lane))


@inline
def _fill_sums(
    data: Observed, ranking: Ranking, rank: int, residuals: np.ndarray, line: int, work: _Work
) -> None:
    """Overwrite `work.whole`, and `work.sums` of the later columns, for two nodes.

    They are at `rank` and the next, and have `line` of the residuals and the next.
    """
    later_ranks = range(rank + 1, len(ranking.columns))
    for later in later_ranks:
        store(work.sums, (_NOT_UP, later, 0), splat(0.0))
        store(work.sums, (_GAPS, later, 0), splat(0.0))
    whole = splat(0.0)
    for word in range(ranking.words.shape[1]):
        for half in range(2):
            offset = min(half, len(residuals) - 1 - line)  # a lone last node is done twice
            node = at(ranking.columns, rank + offset)
            _fill_single_rows(data, node, word, residuals, line + offset, 4 * half, work.subsets)
        for four in range(16):
            store(work.subsets, (four, 0), splat(0.0))
            for subset in range(3, 16):
                rest = subset & (subset - 1)  # without its lowest row
                lowest = load(work.subsets, (four, 8 * (subset - rest)))
                store(
                    work.subsets, (four, 8 * subset), lowest + load(work.subsets, (four, 8 * rest))
                )
            whole += load(work.subsets, (four, 8 * 15))
        for plane in range(len(ranking.words)):
            for later in later_ranks:
                bits = np.int64(at(ranking.words, (plane, word, later)))
                even = load(work.sums, (plane, later, 0))
                odd = splat(0.0)
                for byte in range(8):
                    even += load(work.subsets, (2 * byte, 8 * (bits >> 8 * byte & 15)))
                    odd += load(work.subsets, (2 * byte + 1, 8 * (bits >> 8 * byte + 4 & 15)))
                store(work.sums, (plane, later, 0), even + odd)
    store(work.whole, 0, whole)


@inline
def _fill_single_rows(
    data: Observed,
    node: int,
    word: int,
    residuals: np.ndarray,
    line: int,
    lane: int,
    subsets: np.ndarray,
) -> None:
    """Overwrite one node's four lanes, from `lane` on, in the `subsets` that hold a single row."""
    for offset in range(_WORD):
        row = _WORD * word + offset
        weight = residual = 0.0
        if row < len(data.weights) and not (len(data.left_out) and bit(data.left_out, node, row)):
            weight = at(data.weights, row)
            residual = at(residuals, (line, row))
        up = weight * (1 - bit(data.not_up, node, row)) - 0.5 * residual
        down = weight - up
        four = offset >> 2
        place = (8 << (offset & 3)) + lane
        put(subsets, (four, place + _RESIDUAL), residual)
        put(subsets, (four, place + _VARIANCE), 4.0 * up * down / (weight + 1e-300))
        put(subsets, (four, place + _UP), up)
        put(subsets, (four, place + _DOWN), down)
