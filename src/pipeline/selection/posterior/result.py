"""The posterior that the default method leaves, and what can be read off it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.selection.dependence import Dependence
from pipeline.selection.network import Network
from pipeline.selection.posterior.components import BESIDE_SPIKE, SMALLEST_SIZE
from pipeline.selection.posterior.pairs import (
    Likelihoods,
    Moments,
    distribution,
    expit,
    map_for,
    moments,
    quantiles,
)

ALL_PAIRS_KEPT = 500  # columns; beyond, pairs that are plainly absent are not remembered
DOUBT = 0.05  # the most that a verdict may have
INTERVAL = np.array([0.025, 0.975])
_HALF_WIDTH = 1.959963984540054  # of that interval of a normal distribution, in its deviations
_LEAST_VARIANCE_KEPT = (
    0.05  # of a sum over pairs, as a share of what it would be if they were apart
)


class Summary(NamedTuple):
    """Of each pair's posterior, each (pairs,)."""

    probability: np.ndarray  # of an edge with the likelier sign
    negligible: np.ndarray  # the probability that |J| is below the negligible size
    low: np.ndarray  # the ends of its interval
    high: np.ndarray


class NodeSums(NamedTuple):
    """The posterior of a sum over each node's pairs, each (N,)."""

    means: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    """Of every pair; past `ALL_PAIRS_KEPT` columns, only of the candidates and those in doubt."""

    network: Network  # the pairs that more likely than not have an edge of one sign
    covariate_effects: np.ndarray  # (N, C − 1), on the fields
    keys: np.ndarray  # (pairs,): first · N + second, in no order
    likelihoods: Likelihoods
    masses: np.ndarray  # (groups, components), of the prior
    unsettled: np.ndarray  # the keys of pairs whose evidence was still moving at the end
    strength_covariances: np.ndarray  # (N,): what the pairs' covariances add to the sum's variance
    influence_covariances: np.ndarray  # (N,)
    dependence: Dependence

    @property
    def n(self) -> int:
        return len(self.network.fields)

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        first = self.keys // self.n  # several times quicker than `divmod`
        return first, self.keys - first * self.n

    @cached_property
    def moments(self) -> Moments:
        return moments(self.likelihoods, self.masses)

    def summary(self, negligible: float, pairs: slice) -> Summary:
        """Of the `pairs` at some places in `keys`; the slice has a start and a step."""
        chances = expit(self.moments.log_odds[pairs])
        informations = self.likelihoods.informations[pairs]
        # An end at 0 must allow for the couplings that the prior cannot tell from 0.
        leeway = np.minimum(SMALLEST_SIZE, _HALF_WIDTH / np.sqrt(informations))
        # Most pairs of a sparse network have their whole interval at 0, and need no search.
        summary = Summary(chances / 2, 1 - chances, -leeway, leeway)
        in_doubt = np.flatnonzero(chances > INTERVAL[0])
        likelihoods = self.likelihoods.take(pairs.start + pairs.step * in_doubt)
        found = summarise(likelihoods, self.masses, negligible)
        summary.probability[in_doubt] = found.probability
        summary.negligible[in_doubt] = found.negligible
        summary.low[in_doubt] = np.where(found.low == 0, summary.low[in_doubt], found.low)
        summary.high[in_doubt] = np.where(found.high == 0, summary.high[in_doubt], found.high)
        return summary

    def expected_signs(self) -> np.ndarray:
        """P(J > 0) − P(J < 0)."""
        below = distribution(self.likelihoods, self.masses, np.array([-BESIDE_SPIKE, BESIDE_SPIKE]))
        return 1 - below.sum(axis=1)

    def strengths(self) -> NodeSums:
        """Σ|J|."""
        pairs = self.moments
        variances = pairs.variances + pairs.means**2 - pairs.sizes**2
        return self._sums(pairs.sizes, variances, self.strength_covariances)

    def influences(self) -> NodeSums:
        """ΣJ."""
        return self._sums(self.moments.means, self.moments.variances, self.influence_covariances)

    def _sums(self, means: np.ndarray, variances: np.ndarray, covariances: np.ndarray) -> NodeSums:
        pairs = Network(*self.ends, means, self.network.fields)
        sums, apart = map_for(len(means))(pairs.sum_at_nodes, (means, variances))
        # The covariances are those of a Gaussian stand-in, and must not cancel all the variance.
        return NodeSums(sums, np.maximum(apart + covariances, _LEAST_VARIANCE_KEPT * apart))

    def draw(self, random: np.random.Generator) -> Network:
        """Each coupling from its own posterior. The fields are those of `network`."""
        levels = random.random((len(self.keys), 1))
        couplings = quantiles(self.likelihoods, self.masses, levels).ravel()
        drawn = Network.from_unordered(*self.ends, couplings, self.network.fields)
        return drawn.keep(drawn.couplings != 0)


def summarise(likelihoods: Likelihoods, masses: np.ndarray, negligible: float) -> Summary:
    below = distribution(
        likelihoods, masses, np.array([-negligible, -BESIDE_SPIKE, BESIDE_SPIKE, negligible])
    ).T
    probability = np.clip(np.maximum(below[1], 1 - below[2]), 0, 1)
    return Summary(probability, below[3] - below[0], *quantiles(likelihoods, masses, INTERVAL).T)
