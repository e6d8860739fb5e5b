"""The state of the pairs that are in the regressions, and the update of their sites.

Each has three Gaussian factors in its coupling J: a message from the regression at either end, and
a site that stands in for its prior. A factor exp(linear · J − precision · J²/2) is held as
(precision, linear), so that factors multiply by adding.
"""

from dataclasses import dataclass, fields

import numpy as np

from pipeline.selection.posterior.pairs import Likelihoods, Moments

ENDS = 2
LONGEST_MOVE = 0.3  # of a coupling or a shift in one update, over which a quadratic model holds
LEAST_VARIANCE = 1e-9  # of a coupling, which keeps the site of a pair without an edge finite
_FIRST_SITE = 1 / 0.1**2  # a new candidate's prior precision: that of a usual coupling
_LEAST_SITE = 0.05  # of the likelihood's precision; a site that is negative could unsettle others
_FASTEST_PACE = 0.7
_SLOWEST_PACE = 0.02
_SLOWING = 0.6  # a pace's factor when its site swings
_QUICKENING = 1.2  # and when it does not
_ROUNDING = 1e-14  # in the product of two offsets
_LARGEST_YARDSTICK = 0.1**2  # the most variance that a likelihood lends to measure an offset by


@dataclass
class Candidates:
    keys: np.ndarray  # (pairs,), sorted
    couplings: np.ndarray  # (pairs,): where the regressions are expanded
    sites: np.ndarray  # (2, pairs)
    messages: np.ndarray  # (2, ends, pairs), each of a whole log-likelihood
    paces: np.ndarray  # (pairs,): the share of its way that a site goes in one update
    offsets: np.ndarray  # (pairs,): the posterior's mean less the factors', at the last update

    @classmethod
    def entering(cls, keys: np.ndarray) -> "Candidates":
        count = len(keys)
        return cls(
            keys=keys,
            couplings=np.zeros(count),
            sites=np.array([[_FIRST_SITE], [0.0]]).repeat(count, axis=1),
            messages=np.zeros((2, ENDS, count)),
            paces=np.full(count, _FASTEST_PACE),
            offsets=np.zeros(count),
        )

    def take(self, positions: np.ndarray) -> "Candidates":
        return Candidates(*(values.take(positions, axis=-1) for values in self._arrays()))

    def joined_by(self, keys: np.ndarray) -> "Candidates":
        both = zip(self._arrays(), Candidates.entering(keys)._arrays(), strict=True)
        joined = Candidates(*(np.concatenate(values, axis=-1) for values in both))
        return joined.take(np.argsort(joined.keys))

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def match(self, likelihoods: Likelihoods, posterior: Moments) -> np.ndarray:
        """Move each site, so that times its likelihood it nears the mean and variance wanted.

        Returns how far off each mean was, in standard errors.
        """
        information = likelihoods.informations
        pull = likelihoods.slopes + information * likelihoods.points
        variances = 1 / (self.sites[0] + information)
        means = (self.sites[1] + pull) * variances
        offsets = posterior.means - means
        # A site that swings to and fro slows down, so that it settles between its extremes.
        swings = offsets * self.offsets < -_ROUNDING
        paces = self.paces * np.where(swings, _SLOWING, _QUICKENING)
        self.paces = within(paces, _SLOWEST_PACE, _FASTEST_PACE)
        self.offsets = offsets

        wanted = within(posterior.variances, LEAST_VARIANCE, 1 / ((1 + _LEAST_SITE) * information))
        variances += self.paces * (wanted - variances)
        means += within(self.paces * offsets, -LONGEST_MOVE, LONGEST_MOVE)
        self.sites[0] = np.maximum(1 / variances - information, _LEAST_SITE * information)
        self.sites[1] = means * (self.sites[0] + information) - pull
        yardsticks = np.maximum(
            posterior.variances, np.minimum(1 / information, _LARGEST_YARDSTICK)
        )
        return np.abs(offsets) / np.sqrt(yardsticks)


def within(values: np.ndarray, low: float, high: float | np.ndarray) -> np.ndarray:
    """`np.clip`, without the checks that take most of its time on a small table."""
    return np.minimum(np.maximum(values, low), high)
