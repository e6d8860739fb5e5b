"""The far spins that a regression keeps: how many, how large, and what they do to precision."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from pipeline.theory.far_spins import MOST_RATE, SIDES, FarSpins, OrderParameters
from pipeline.theory.near_kernel import Outcomes
from pipeline.theory.near_spins import Regression
from pipeline.theory.tails import both_exceed, excess_moments, normal_equivalent, spin_skewness

_LAGUERRE = np.polynomial.laguerre.laggauss(40)
_SAMPLED = 16  # centres that stand for each end of a far pair
_LEAST_SLOPE = 0.1  # where a tail is too thin to measure
_MOST_BEND = 50.0  # keeps an absurd threshold finite
_MOST_ALIGNMENT = 0.9999  # at 1, the joint law of a pair's gradients is singular


class Binomial(NamedTuple):
    """One law for each centre. `tries` need not be whole."""

    tries: np.ndarray
    chance: np.ndarray


class Residuals(NamedTuple):
    """The shape of each centre's residuals, as (centres,) arrays.

    A far spin's gradient is the mean, over M rows, of the residual times that spin. The two are
    taken to be independent, so the gradient's cumulants are products of theirs.
    """

    power: np.ndarray  # the mean square
    alignment: np.ndarray  # the mean product with the centre's spin, over √power
    skewness: np.ndarray  # over √M
    fourth_moment: np.ndarray  # standardised, over M
    wobble: np.ndarray  # the relative variance of the power, between data sets

    @classmethod
    def of(cls, outcomes: Outcomes, m: float) -> Self:
        power = outcomes.residual_squared.mean(axis=1) + 1e-100
        return cls(
            power=power,
            alignment=np.abs(outcomes.slope.mean(axis=1)) / np.sqrt(power),
            skewness=outcomes.residual_cubed.mean(axis=1) / power**1.5 / np.sqrt(m),
            fourth_moment=outcomes.residual_fourth.mean(axis=1) / power**2 / m,
            wobble=outcomes.residual_squared.var(axis=1, ddof=1) / power**2,
        )

    def as_normal(self, cuts: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(2, centres, spins): the cuts, up and down, that give a normal the same tails."""
        own = spin_skewness(means)
        skewness = self.skewness[:, None] * own
        kurtosis = self.fourth_moment[:, None] * (own**2 - 2) + 3 * self.wobble[:, None]
        # A positive coefficient needs a negative gradient.
        return normal_equivalent(cuts, np.array([-skewness, skewness]), kurtosis)


class FalsePositives:
    """Far spins whose coefficients pass the threshold. Arrays are (centres,) unless stated.

    The paper takes a far spin's gradient to be normal. That gives `rate`, the chance that one
    passes, and `rss`, the squared error of all that do.
    """

    def __init__(self, far: FarSpins, order: OrderParameters, lasso: Regression) -> None:
        self._order = order
        self._m = far.m
        self._kinds = far.kinds
        self._lasso = lasso
        scale = far.coefficient_scale(order)
        self._gap = lasso.threshold / scale  # in the units of τ
        self._gaps = self._gap[:, None] / far.kinds.sizes
        self._cuts = far.cuts(order.threshold)
        chances, squares = excess_moments(self._cuts, self._gaps)
        self.rate = np.minimum(far.kinds.average(chances), MOST_RATE)
        self._rss_per_square = far.count * scale**2
        self.rss = self._rss(squares)

    def tail_rate(self, residuals: Residuals, centre_means: np.ndarray) -> np.ndarray:
        """`rate` by the saddle point, which holds far out in the tails and for skewed spins."""
        cuts = self._cuts + self._gaps * self._stretch(centre_means, self._kinds.means)
        chances = special.ndtr(-residuals.as_normal(cuts, self._kinds.means))
        return np.minimum(self._kinds.average(chances), MOST_RATE)

    def skewed_rss(self, residuals: Residuals) -> np.ndarray:
        """`rss` for gradients with a Poisson sum's skewed tails; the same where fields are 0."""
        skewness = -SIDES * residuals.skewness[:, None] * spin_skewness(self._kinds.means)
        edges = self._cuts + self._gaps
        z = normal_equivalent(edges, skewness, skewness**2)
        # Beyond its edge, a tail is taken to be a normal one that falls this much faster.
        slope = np.maximum(normal_equivalent(edges + 1, skewness, skewness**2) - z, _LEAST_SLOPE)
        gaps = self._gaps * slope
        return self._rss(excess_moments(z - gaps, gaps)[1] / slope**2)

    def count(self, far_counts: np.ndarray, rate: np.ndarray) -> Binomial:
        """How many pass, if each of `far_counts` spins does with the chance `rate`.

        One that passes a threshold z, well above τ, lowers the residuals' power by the share
        (z² − τ²)/M, and so the others' chance by z²/2 times that. The count is then narrower than
        for independent spins, as it would be for fewer and likelier ones.
        """
        tau, z = -special.ndtri(np.array([self._order.false_positive_rate, self.rate]) / 2 + 1e-200)
        rivalry = -np.expm1(-(z**2) / 2 * np.maximum(z**2 - tau**2, 0) / self._m)
        mean = far_counts * rate
        spare = far_counts - mean
        tries = mean + spare / (1 + rivalry * spare)
        return Binomial(tries, np.minimum(mean / np.maximum(tries, 1e-100), MOST_RATE))

    def mutual_share(self, residuals: Residuals, means: np.ndarray) -> float:
        """Of the far spins that pass, the share whose own regression keeps the centre too.

        Every spin must be a centre, and `means` has their means. The two gradients of a pair sum
        over the same rows. Their correlation is the product of each end's alignment: the
        correlation of its residual with the part of its spin that the active ones leave.
        """
        order = self._order
        deviations = np.sqrt(1 - means**2)
        left = deviations * np.sqrt(order.gradient_noise / order.residual_power)
        alignment = np.minimum(residuals.alignment / left, _MOST_ALIGNMENT)

        def cuts(centres: np.ndarray, spins: np.ndarray) -> np.ndarray:
            """(2, centres, spins)."""
            plain = np.outer(order.threshold[centres], 1 / deviations[spins])
            gaps = np.outer(self._gap[centres], deviations[spins])
            gaps = gaps * self._stretch(means[centres], means[spins])
            chosen = Residuals(*(values[centres] for values in residuals))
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
        return self._rss_per_square * self._kinds.average(squares * self._kinds.sizes**2)

    def _stretch(self, centre_means: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(2, centres, spins): the covariance that the threshold takes, over its linear estimate.

        A quadratic loss's coefficient is linear in the covariance. The others estimate a coupling
        J, and rare values coincide e^(4J) times as often as by chance.
        """
        bend = 0.0 if self._lasso.is_quadratic else 4 * self._lasso.threshold
        return special.exprel(np.minimum(SIDES * bend * centre_means[:, None] * means, _MOST_BEND))


def expected_precision(
    hits: np.ndarray, selected: np.ndarray, far: np.ndarray, rate: np.ndarray
) -> np.ndarray:
    """The mean of hits / (selected + X) for X ~ Binomial(far, rate); 1 if nothing is selected.

    `hits` and `selected` are (centres, data sets). E[1/(a + X)] is the integral over s > 0 of
    e^(−as) E[e^(−sX)], which a Gauss–Laguerre rule takes at any size.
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
