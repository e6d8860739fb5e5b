"""The pairs outside the regressions, each tried alone: which deserve to enter, and the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from pipeline.jit import map_threads
from pipeline.selection.dependence import Dependence
from pipeline.selection.posterior.components import NO_EDGE
from pipeline.selection.posterior.observed import Observed
from pipeline.selection.posterior.pairs import (
    QUADRATIC,
    Likelihoods,
    logit,
    moments,
    pooled_moments,
)
from pipeline.selection.posterior.point import Point
from pipeline.selection.posterior.prior import Pool, Prior
from pipeline.selection.posterior.result import ALL_PAIRS_KEPT, DOUBT
from pipeline.selection.posterior.scores import ONE_IN, Ranking, Scores, score_pairs

# These trade time for accuracy, and were chosen on the tables that guided the design.
_ENTERS = logit(0.02)  # the log odds of an edge that a pair needs
_ALWAYS_ENTERS = logit(0.99)  # and that it needs past the usual number of candidates
_USUAL_CANDIDATES = 40  # for each node
_FIRST_ADMITTED = 6  # for each node, doubling with each round
_FIRST_SCORE = 2  # standard errors; a pair with less can wait for the second round
_LEAST_SIZE = 0.004  # a pair that is expected to be smaller does not disturb the others
_TIE = 1e-6  # in log odds
_AMPLE = 15  # rows in each of a pair's counts, from which its log-likelihood is about quadratic

# Pairs are screened in blocks, which do not depend on the number of threads.
_SHARE_OF_REST = 0.15  # of the work that is left, which the next block takes
_PAIRS_PER_NODE = 150  # a node's residuals and subsets cost as much as so many pairs' sums
_LEAST_PAIR_ROWS = 2**24  # a block's pairs times rows: a few times what setting it up costs
_ROWS_PER_PAIR = 2000  # a pair's posterior costs as much as its sums over so many
_MOST_PAIRS = 2**17  # of a block
_MOST_RESIDUALS = 2**21


class Screened(NamedTuple):
    """Pairs, with the posteriors that their score tests give. Each array is (pairs,)."""

    keys: np.ndarray
    likelihoods: Likelihoods
    log_odds: np.ndarray
    sizes: np.ndarray  # the posterior mean of |J|

    def take(self, pairs: np.ndarray) -> "Screened":
        return Screened(
            self.keys[pairs], self.likelihoods.take(pairs), self.log_odds[pairs], self.sizes[pairs]
        )

    def without(self, pairs: np.ndarray) -> "Screened":
        return self.take(np.delete(np.arange(len(self.keys)), pairs))

    @classmethod
    def stack(cls, parts: "list[Screened]") -> "Screened":
        keys, likelihoods, log_odds, sizes = zip(*parts, strict=True)
        stacked = Likelihoods.stack(list(likelihoods))
        return cls(np.concatenate(keys), stacked, np.concatenate(log_odds), np.concatenate(sizes))


class Screening(NamedTuple):
    """What one pass over the pairs outside the regressions found."""

    entering: Screened
    outside: list[Screened]  # the others that the result would list
    pool: Pool  # all the others


class _Block(NamedTuple):
    best: Screened  # that might enter
    others: Screened  # that the result would list
    shares: np.ndarray  # (groups, components), summed over all its pairs


@dataclass(frozen=True, eq=False)
class Screen:
    """One round's pass. A pair is tested in the regression of whichever end is ranked first."""

    data: Observed
    point: Point
    ranking: Ranking
    prior: Prior
    dependence: Dependence
    round_number: int  # 0 before any pair has entered

    def run(self, advance: Callable[[], object]) -> Screening:
        """`advance` is called after each block, from any thread."""

        def screen_block(ranks: range) -> _Block:
            advance()
            return self._screen_block(ranks)

        blocks = map_threads(screen_block, self._blocks())
        promising = Screened.stack([block.best for block in blocks])
        chosen = self._best_for_their_nodes(promising)
        clear = np.count_nonzero(promising.log_odds[chosen] > _ALWAYS_ENTERS)
        room = _USUAL_CANDIDATES * self.prior.n - len(self.point.columns) // 2
        chosen = chosen[: max(clear, room)]
        entering = promising.take(chosen)

        of_all = np.sum([block.shares for block in blocks], axis=0)
        of_others = np.maximum(of_all - summed_shares(entering.likelihoods, self.prior.masses), 0)
        outside = [promising.without(chosen), *(block.others for block in blocks)]
        return Screening(entering, outside, Pool(of_others, self.prior.masses))

    def _blocks(self) -> Iterator[range]:
        """Runs of an even number of ranks. They shrink, so that the threads end together."""
        n = self.prior.n
        rows = len(self.data.weights)
        fewest = _LEAST_PAIR_ROWS // (rows + _ROWS_PER_PAIR)
        first = 0
        while first < n - 1:
            left = n - first  # nodes; the work is counted in pairs
            work = left * (left / 2 + _PAIRS_PER_NODE)
            wanted = min(max(_SHARE_OF_REST * work, fewest), _MOST_PAIRS)
            nodes = int(min(wanted / (left + _PAIRS_PER_NODE), _MOST_RESIDUALS / rows))
            last = min(n - 1, first + max(2, nodes + nodes % 2))
            yield range(first, last)
            first = last

    def _screen_block(self, ranks: range) -> _Block:
        scores = score_pairs(self.data, self.point, self.ranking, ranks, self._least_square())
        likelihoods = self._likelihoods(scores)
        groups = len(self.prior.masses)
        lines = likelihoods.groups + groups * scores.is_faint
        posterior = pooled_moments(likelihoods, self.prior.masses, lines, 2 * groups)
        shares = posterior.shares[:groups] + ONE_IN * posterior.shares[groups:]

        log_odds = np.where(scores.is_faint, -np.inf, posterior.log_odds)  # none of them is kept
        pairs = Screened(scores.keys, likelihoods, log_odds, posterior.sizes)
        best = self._best_for_their_nodes(pairs)
        if self.prior.n <= ALL_PAIRS_KEPT:
            is_listed = np.full(len(log_odds), self.round_number > 0)
        else:
            is_listed = (log_odds > logit(DOUBT)) & (self.round_number > 1)
        is_listed[best] = False
        return _Block(pairs.take(np.sort(best)), pairs.take(np.flatnonzero(is_listed)), shares)

    def _least_square(self) -> float:
        """The squared score below which a pair is faint: it neither enters nor is listed."""
        least = 0.0
        if self.prior.n > ALL_PAIRS_KEPT:
            # No Bayes factor is above e^(z²/2), so a pair with a small score z cannot enter.
            prior_log_odds = -logit(self.prior.masses[:, NO_EDGE].min())
            least = 2 * (_ENTERS - prior_log_odds)
        return least if self.round_number else max(least, _FIRST_SCORE**2)

    def _likelihoods(self, scores: Scores) -> Likelihoods:
        """Overwrites the arrays of `scores`, and uses them."""
        keys, slopes, informations, counts, _ = scores
        if not self.dependence.is_independent:
            worth = 1 / self.dependence.inflations(*np.divmod(keys, self.prior.n))
            slopes *= worth
            informations *= worth
            counts *= worth[:, None]
        is_ample = reduce(np.minimum, counts.T) > _AMPLE
        counts[:, 0] = np.where(is_ample, QUADRATIC, counts[:, 0])  # which is far quicker
        points = np.zeros(len(keys))
        return Likelihoods(points, slopes, informations, counts, self.prior.groups.of(keys))

    def _best_for_their_nodes(self, pairs: Screened) -> np.ndarray:
        """The positions of the pairs that may enter and are among an end's best, the best first."""
        n = self.prior.n
        admitted = _FIRST_ADMITTED << self.round_number
        able = np.flatnonzero((pairs.log_odds > _ENTERS) & (pairs.sizes > _LEAST_SIZE))
        able = able[np.argsort(-pairs.log_odds[able], kind="stable")]
        ends = np.column_stack(np.divmod(pairs.keys[able], n)).ravel()  # two for each of `able`
        by_node = np.argsort(ends, kind="stable")
        places = np.arange(len(ends)) - np.searchsorted(ends[by_node], ends[by_node])  # at its node
        # Pairs that tie with a node's last enter too, so that no order decides between them.
        lasts = by_node[places == admitted - 1]
        bars = np.full(n, _ENTERS)
        bars[ends[lasts]] = pairs.log_odds[able[lasts // 2]] - _TIE
        return able[pairs.log_odds[able] > np.minimum(bars[ends[::2]], bars[ends[1::2]])]


def summed_shares(likelihoods: Likelihoods, masses: np.ndarray) -> np.ndarray:
    """(groups, components): the pairs' posterior shares, summed in each group."""
    shares = moments(likelihoods, masses, with_shares=True).shares
    return np.array([shares[likelihoods.groups == group].sum(0) for group in range(len(masses))])
