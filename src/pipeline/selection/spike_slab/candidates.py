"""The state of the pairs that are in the regressions, and the update of their sites.

Each has three Gaussian factors in its coupling J: a message from the regression at either end, and
a site that stands in for its prior. A factor exp(linear · J − precision · J²/2) is held as
(precision, linear), so that factors multiply by adding.
"""

from dataclasses import dataclass, fields

import numpy as np

from pipeline.selection.spike_slab.pairs import Likelihoods, Moments

ENDS = 2
TRUST_RADIUS = 0.3  # the change in a coupling or a field over which a quadratic model holds
LEAST_VARIANCE = 1e-9  # of a coupling, which keeps the site of a pair without an edge finite
_USUAL_VARIANCE = 0.1**2  # of a coupling about which little is known yet
# A site's precision is at least this, and at least this share of the likelihood's. Under
# separation nothing else holds a regression in place, and a negative site could upset the others.
_LEAST_PRECISION = 10.0
_LEAST_SHARE = 0.05
# The share of its way that a site goes in one update shrinks whenever the site oscillates.
_LONGEST_STEP = 0.7
_SHORTEST_STEP = 0.02
_SHRINKING = 0.6
_GROWING = 1.2
_HELD = 1e15  # No likelihood can move a site with this precision.
_ROUNDING = 1e-14  # in the product of two offsets
_LONGEST_MOVE = 2 * TRUST_RADIUS  # of a pair's mean, from where its regressions are expanded
_ENTERING_VARIANCES = (0.01**2, 0.2**2)  # the range of a new pair's site


@dataclass
class Candidates:
    keys: np.ndarray  # (pairs,), sorted
    couplings: np.ndarray  # (ends, pairs): where the regression at each end is expanded
    sites: np.ndarray  # (2, pairs)
    messages: np.ndarray  # (2, ends, pairs), each of a whole log-likelihood; 0 before the first
    step_sizes: np.ndarray  # (pairs,): the share of its way that a site goes in one update
    offsets: np.ndarray  # (pairs,): the posterior's mean less the factors', at the last update

    @classmethod
    def entering(cls, keys: np.ndarray, variances: np.ndarray | None = None) -> "Candidates":
        """Start each pair at 0, with a site of the given variance or else the usual one."""
        count = len(keys)
        sites = np.zeros((2, count))
        sites[0] = 1 / (
            _USUAL_VARIANCE if variances is None else within(variances, *_ENTERING_VARIANCES)
        )
        return cls(
            keys=keys,
            couplings=np.zeros((ENDS, count)),
            sites=sites,
            messages=np.zeros((2, ENDS, count)),
            step_sizes=np.full(count, _LONGEST_STEP),
            offsets=np.zeros(count),
        )

    @classmethod
    def held_at(cls, keys: np.ndarray, couplings: np.ndarray) -> "Candidates":
        """Start each pair at its coupling, with a site that keeps it there."""
        held = cls.entering(keys)
        held.couplings[:] = couplings
        held.sites[0] = _HELD
        held.sites[1] = _HELD * couplings
        return held

    def take(self, positions: np.ndarray) -> "Candidates":
        return Candidates(*(values.take(positions, axis=-1) for values in self._arrays()))

    def joined_by(self, others: "Candidates") -> "Candidates":
        both = zip(self._arrays(), others._arrays(), strict=True)
        joined = Candidates(*(np.concatenate(values, axis=-1) for values in both))
        return joined.take(np.argsort(joined.keys))

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def match(self, likelihoods: Likelihoods, posterior: Moments) -> np.ndarray:
        """Move each site, so that with its likelihood it nears the posterior's mean and variance.

        Returns how far off each mean was, in standard errors.
        """
        information = likelihoods.informations
        pull = likelihoods.slopes + information * likelihoods.points
        variances = 1 / (self.sites[0] + information)
        means = (self.sites[1] + pull) * variances
        offsets = posterior.means - means
        oscillates = offsets * self.offsets < -_ROUNDING
        step_sizes = self.step_sizes * np.where(oscillates, _SHRINKING, _GROWING)
        self.step_sizes = within(step_sizes, _SHORTEST_STEP, _LONGEST_STEP)
        self.offsets = offsets

        least = np.maximum(_LEAST_SHARE * information, _LEAST_PRECISION)
        wanted = within(posterior.variances, LEAST_VARIANCE, 1 / (information + least))
        variances += self.step_sizes * (wanted - variances)
        # Far from where the regressions are expanded, their messages say little that is true.
        moves = means + self.step_sizes * offsets - likelihoods.points
        means = likelihoods.points + within(moves, -_LONGEST_MOVE, _LONGEST_MOVE)
        self.sites[0] = np.maximum(1 / variances - information, least)
        self.sites[1] = means * (self.sites[0] + information) - pull
        scales = np.maximum(posterior.variances, np.minimum(1 / information, _USUAL_VARIANCE))
        return np.abs(offsets) / np.sqrt(scales)


def within(values: np.ndarray, low: float, high: float | np.ndarray) -> np.ndarray:
    """Clip the values. On a small table, `np.clip` spends most of its time on checks."""
    return np.minimum(np.maximum(values, low), high)
