"""The far spins that a regression selects: their number, their size and the effect on precision."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from pipeline.theory.far_spins import MOST_RATE, SIDES, FarSpins, OrderParameters
from pipeline.theory.near_kernel import Outcomes
from pipeline.theory.near_spins import Regression
from pipeline.theory.tails import both_exceed, excess_moments, normal_equivalent, spin_skewness

_LAGUERRE = np.polynomial.laguerre.laggauss(40)
_SAMPLED = 16  # the number of centres that represent each end of a far pair
_LEAST_SLOPE = 0.1  # a floor, for a tail that is too thin to measure
_MOST_BEND = 50.0  # caps an exponent, so that a huge threshold gives a finite result
_MOST_ALIGNMENT = 0.9999  # at 1, the joint distribution of a pair's gradients is singular


class Binomial(NamedTuple):
    """A binomial distribution for each centre. `tries` need not be a whole number."""

    tries: np.ndarray
    chance: np.ndarray


class ResidualMoments(NamedTuple):
    """The moments of each centre's residuals, as (centres,) arrays.

    A far spin's gradient is the mean, over M rows, of the residual times that spin. The two are
    taken to be independent, so the gradient's cumulants are products of theirs.
    """

    power: np.ndarray  # the mean square
    alignment: np.ndarray  # the mean product with the centre's spin, divided by √power
    skewness: np.ndarray  # divided by √M
    fourth_moment: np.ndarray  # standardised, and divided by M
    power_variance: np.ndarray  # the relative variance of the power between data sets

    @classmethod
    def of(cls, outcomes: Outcomes, m: float) -> Self:
        power = outcomes.residual_squared.mean(axis=1) + 1e-100
        return cls(
            power=power,
            alignment=np.abs(outcomes.slope.mean(axis=1)) / np.sqrt(power),
            skewness=outcomes.residual_cubed.mean(axis=1) / power**1.5 / np.sqrt(m),
            fourth_moment=outcomes.residual_fourth.mean(axis=1) / power**2 / m,
            power_variance=outcomes.residual_squared.var(axis=1, ddof=1) / power**2,
        )

    def as_normal(self, cuts: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return the normal z-scores that have the gradients' tail probabilities beyond `cuts`.

        The result is (2, centres, spins), for the upper tail and the lower.
        """
        own = spin_skewness(means)
        skewness = self.skewness[:, None] * own
        kurtosis = self.fourth_moment[:, None] * (own**2 - 2) + 3 * self.power_variance[:, None]
        # A positive coefficient needs a negative gradient.
        return normal_equivalent(cuts, np.array([-skewness, skewness]), kurtosis)


class FalsePositives:
    """The far spins whose coefficients exceed the threshold. Arrays are (centres,) unless stated.

    The paper takes a far spin's gradient to be normal. That gives `rate`, the probability that a
    far spin is selected, and `rss`, the squared error of all that are.
    """

    def __init__(self, far: FarSpins, order: OrderParameters, lasso: Regression) -> None:
        self._order = order
        self._m = far.m
        self._bins = far.bins
        self._lasso = lasso
        scale = far.coefficient_scale(order)
        self._gap = lasso.threshold / scale  # the threshold, in the units of τ
        self._gaps = self._gap[:, None] / far.bins.sizes
        self._cuts = far.cuts(order.threshold)
        chances, squares = excess_moments(self._cuts, self._gaps)
        self.rate = np.minimum(far.bins.average(chances), MOST_RATE)
        self._rss_per_square = far.count * scale**2
        self.rss = self._rss(squares)

    def tail_rate(self, residuals: ResidualMoments, centre_means: np.ndarray) -> np.ndarray:
        """Return `rate` by a saddle-point approximation, for far tails and skewed spins."""
        cuts = self._cuts + self._gaps * self._stretch(centre_means, self._bins.means)
        chances = special.ndtr(-residuals.as_normal(cuts, self._bins.means))
        return np.minimum(self._bins.average(chances), MOST_RATE)

    def skewed_rss(self, residuals: ResidualMoments) -> np.ndarray:
        """Return `rss` for gradients with the skewed tails of a Poisson sum.

        Where the fields are 0, it equals `rss`.
        """
        skewness = -SIDES * residuals.skewness[:, None] * spin_skewness(self._bins.means)
        edges = self._cuts + self._gaps
        z = normal_equivalent(edges, skewness, skewness**2)
        # Beyond its edge, a tail is taken to be a normal one that falls this much faster.
        slope = np.maximum(normal_equivalent(edges + 1, skewness, skewness**2) - z, _LEAST_SLOPE)
        gaps = self._gaps * slope
        return self._rss(excess_moments(z - gaps, gaps)[1] / slope**2)

    def count(self, far_counts: np.ndarray, rate: np.ndarray) -> Binomial:
        """Return the distribution of the number selected among `far_counts` spins, at this `rate`.

        A spin that exceeds a threshold z, well above τ, lowers the residuals' power by the fraction
        (z² − τ²)/M, and so lowers the others' probability by z²/2 times that. This competition
        makes the count less variable than for independent spins, like a binomial of fewer and
        likelier trials.
        """
        tau, z = -special.ndtri(np.array([self._order.false_positive_rate, self.rate]) / 2 + 1e-200)
        competition = -np.expm1(-(z**2) / 2 * np.maximum(z**2 - tau**2, 0) / self._m)
        mean = far_counts * rate
        spare = far_counts - mean
        tries = mean + spare / (1 + competition * spare)
        return Binomial(tries, np.minimum(mean / np.maximum(tries, 1e-100), MOST_RATE))

    def mutual_share(self, residuals: ResidualMoments, means: np.ndarray) -> float:
        """Return the proportion of selected far spins whose own regression selects the centre too.

        Every spin must be a centre, and `means` has their means. The two gradients of a pair sum
        over the same rows. Their correlation is the product of each end's alignment, which is the
        correlation of its residual with the part of its spin that the active spins do not explain.
        """
        order = self._order
        deviations = np.sqrt(1 - means**2)
        left = deviations * np.sqrt(order.gradient_noise / order.residual_power)
        alignment = np.minimum(residuals.alignment / left, _MOST_ALIGNMENT)

        def cuts(centres: np.ndarray, spins: np.ndarray) -> np.ndarray:
            """Return the (2, centres, spins) z-scores at which each centre selects each spin."""
            plain = np.outer(order.threshold[centres], 1 / deviations[spins])
            gaps = np.outer(self._gap[centres], deviations[spins])
            gaps = gaps * self._stretch(means[centres], means[spins])
            chosen = ResidualMoments(*(values[centres] for values in residuals))
            return chosen.as_normal(plain + gaps, means[spins])

        # Centres are sampled in proportion to their rates, and the other ends evenly.
        ranked = np.argsort(self.rate)
        quantiles = (np.arange(_SAMPLED) + 0.5) / _SAMPLED
        cumulative = np.cumsum(self.rate[ranked] + 1e-300)
        centres = ranked[np.searchsorted(cumulative, quantiles * cumulative[-1])]
        partners = ranked[(quantiles * len(means)).astype(int)]
        outward = cuts(centres, partners)
        inward = cuts(partners, centres).transpose(0, 2, 1)
        both = both_exceed(outward, inward, np.outer(alignment[centres], alignment[partners]))
        shares = both.sum(axis=(0, 2)) / special.ndtr(-outward).sum(axis=(0, 2))
        return float(np.minimum(shares, 1).mean())

    def _rss(self, squares: np.ndarray) -> np.ndarray:
        return self._rss_per_square * self._bins.average(squares * self._bins.sizes**2)

    def _stretch(self, centre_means: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Return the covariance needed to reach the threshold, relative to its linear estimate.

        The result is (2, centres, spins). A quadratic loss's coefficient is linear in the
        covariance. The other losses estimate a coupling J, under which rare values coincide e^(4J)
        times as often as by chance.
        """
        bend = 0.0 if self._lasso.is_quadratic else 4 * self._lasso.threshold
        return special.exprel(np.minimum(SIDES * bend * centre_means[:, None] * means, _MOST_BEND))


def expected_precision(
    hits: np.ndarray, selected: np.ndarray, far: np.ndarray, rate: np.ndarray
) -> np.ndarray:
    """Return the mean of hits / (selected + X) for X ~ Binomial(far, rate), with 0/0 taken as 1.

    `hits` and `selected` are (centres, data sets). E[1/(a + X)] is the integral over s > 0 of
    e^(−as) E[e^(−sX)], which Gauss–Laguerre quadrature evaluates for any number of spins.
    """
    points, shares = _LAGUERRE
    # The integral depends only on the centre and the count, so each such pair is taken once.
    span = int(selected.max()) + 1
    keys, inverse = np.unique(
        np.arange(len(far))[:, None] * span + selected.astype(int), return_inverse=True
    )
    centre = keys[:, None] // span
    count = np.maximum(keys[:, None] % span, 1)
    scale = count + far[centre] * rate[centre]
    s = points / scale
    integrand = np.exp(points - count * s + far[centre] * np.log1p(rate[centre] * np.expm1(-s)))
    reciprocal = (integrand / scale) @ shares
    none_far = np.exp(far * np.log1p(-rate))[:, None]
    return np.where(selected > 0, np.minimum(hits * reciprocal[inverse], 1.0), none_far)
