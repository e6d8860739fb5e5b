"""What the other edges suggest about one more: a spike-and-slab prior, learned from the data.

A pair has no edge, or a coupling from one of three Gaussians: a broad one around 0, and two around
plus and minus a typical strength. The broad one never falls below a set weight, so that an edge
unlike all the others still gets in on clear evidence.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pipeline.jit import inline

_TYPICAL_VARIANCE = 0.1  # of a coupling; it counts as two edges' worth of data
_LEAST_BROAD = 0.15
_PSEUDO_EDGES = np.array([3.0, 0.5, 0.5])


class Prior(NamedTuple):
    log_odds: np.ndarray  # of each component against no edge
    means: np.ndarray
    variances: np.ndarray

    @property
    def ridge(self) -> float:
        """The shrinkage while edges are chosen: that of the broad component, or more.

        Among collinear columns, weak shrinkage lets one strong edge replace several true ones,
        which widens the prior and weakens the shrinkage again.
        """
        return float(1 / min(self.variances[0], _TYPICAL_VARIANCE))


def first_prior(n: int) -> Prior:
    odds = min(0.3, 4 / n) * np.array([0.6, 0.2, 0.2])
    return Prior(
        np.log(odds), np.array([0, 0.3, -0.3]), _TYPICAL_VARIANCE * np.array([1, 0.3, 0.3])
    )


@inline
def log_bayes_factor(score: Any, precision: Any, mean: Any, variance: Any) -> Any:
    """N(mean, variance) against 0, for the log-likelihood score · J − precision · J²/2."""
    spread = 1.0 + precision * variance
    fit = variance * score * score + 2.0 * mean * score - precision * mean * mean
    return 0.5 * (fit / spread - np.log(spread))


def _posterior(prior: Prior, scores: np.ndarray, precisions: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each component's probability, mean and variance, as (edges, components)."""
    scores, precisions = scores[:, None], precisions[:, None]
    log_odds = prior.log_odds + log_bayes_factor.py_func(scores, precisions, *prior[1:])
    top = np.maximum(log_odds.max(axis=1, keepdims=True), 0)
    odds = np.exp(log_odds - top)
    variances = 1 / (precisions + 1 / prior.variances)
    means = variances * (scores + prior.means / prior.variances)
    return odds / (odds.sum(axis=1, keepdims=True) + np.exp(-top)), means, variances


def edge_priors(
    prior: Prior, scores: np.ndarray, precisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's Gaussian prior, as precision and centre, that gives the same posterior mean."""
    shares, means, _ = _posterior(prior, scores, precisions)
    ridges = shares @ (1 / prior.variances) / shares.sum(axis=1)
    return ridges, ((shares * means).sum(axis=1) * (precisions + ridges) - scores) / ridges


def learn_prior(prior: Prior, scores: np.ndarray, precisions: np.ndarray, n: int) -> Prior:
    """Expectation–maximisation over the candidates, from a belief in about one edge in all."""
    for _ in range(6):
        shares, means, variances = _posterior(prior, scores, precisions)
        counts, sums = shares.sum(axis=0), (shares * means).sum(axis=0)
        squares = (shares * (means**2 + variances)).sum(axis=0)

        broad = (squares.sum() + 2 * _TYPICAL_VARIANCE) / (counts.sum() + 2)
        peaked = counts[1] + counts[2] + 1
        strength = (sums[1] - sums[2] + np.sqrt(broad)) / peaked
        width = (squares[1] + squares[2] + 1.3 * broad) / peaked - strength**2
        weights = (counts + _PSEUDO_EDGES) / (counts + _PSEUDO_EDGES).sum()
        weights = (1 - _LEAST_BROAD) * weights + [_LEAST_BROAD, 0, 0]
        chance = (counts.sum() + 0.5) / (n * (n - 1) / 2 + n)
        prior = Prior(
            special.logit(chance) + np.log(weights),
            np.array([0, strength, -strength]),
            np.array([broad, width, width]),
        )
    return prior
