"""The replica equations for the spins that are not near the centre (Eq. 19 of the paper).

The form is the cancellation-free one of zju-pil-lab/ising-model-selection. Arrays have one entry
for each centre.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.errors import ConvergenceError
from pipeline.theory.spectra import Quadrature

_MOST_ROUNDS = 300


class Moments(NamedTuple):
    """Means over the rows of the near spins' regression, with the smoothed loss."""

    slope_squared: np.ndarray
    curvature: np.ndarray
    free_curvature: np.ndarray  # less the share that the active coefficients absorb


class OrderParameters(NamedTuple):
    """The state of the replica equations, with the paper's symbols."""

    stiffness: np.ndarray  # E
    residual_power: np.ndarray  # F
    gradient_noise: np.ndarray  # H
    margin_noise: np.ndarray  # Q
    far_rss: np.ndarray  # R
    smoothing: np.ndarray  # χ
    threshold: np.ndarray  # τ: λ, in standard deviations of a far spin's gradient
    false_positive_rate: np.ndarray  # p


@dataclass(frozen=True)
class FarSpins:
    count: np.ndarray
    m: float
    lam: float
    spectrum: Quadrature
    variances: Quadrature = field(default_factory=lambda: Quadrature(np.ones(1), np.ones(1)))

    def solve(
        self,
        measure: Callable[[np.ndarray, np.ndarray], Moments],
        tol: float,
        start: OrderParameters | None = None,
    ) -> tuple[OrderParameters, int]:
        """Alternate with the near spins, `measure(χ, Q)`. Also return the number of rounds."""
        state = np.zeros((2, len(self.count)))
        if start is not None:
            state = np.array([start.smoothing, start.margin_noise])
        damping, last_change = 1.0, np.zeros_like(state)
        for rounds in range(1, _MOST_ROUNDS + 1):
            order = self._respond(measure(*state), *state)
            proposal = np.array([order.smoothing, order.margin_noise])
            change = np.log1p(proposal) - np.log1p(state)
            if np.sqrt(np.mean(change**2)) < tol:
                return order, rounds
            overshot = np.vdot(change, last_change) < -0.3 * np.vdot(last_change, last_change)
            damping = damping / 2 if overshot else min(1.0, 1.2 * damping)
            state = np.expm1(np.log1p(state) + damping * np.clip(change, -1, 1))
            last_change = change
        raise ConvergenceError(
            f"the replica equations did not converge at M = {self.m:g}, λ = {self.lam:g}; "
            "a larger lam or M makes them better conditioned"
        )

    def _respond(self, near: Moments, chi: np.ndarray, noise: np.ndarray) -> OrderParameters:
        """Solve the far equations, letting the moments follow χ and Q as a quadratic loss's would.

        Plain iteration explodes when M ≪ N, since χ = p/E has a pole. With that model everything
        is a function of τ, so one bisection finds the solution on the right side of the pole.
        """
        alpha = self.m / self.count
        slack = np.maximum(1 - chi * near.curvature, 1e-6)
        bare_curvature = np.maximum(near.curvature, 1e-100) / slack
        free = np.maximum(near.free_curvature / (bare_curvature * slack), 1e-6)
        power = near.slope_squared / slack**2
        own_power = np.maximum(power - bare_curvature**2 * noise, 0.1 * power) + 1e-100
        power_scale = (power + 1e-100) / (own_power + bare_curvature**2 * noise)

        def attempt(tau: np.ndarray) -> tuple[OrderParameters, np.ndarray]:
            tails = self._tails(tau)
            new_slack = 1 - tails[0] / (alpha * free)
            stiffness = alpha * free * bare_curvature * np.maximum(new_slack, 1e-12)
            order = self._at_threshold(tau, tails, stiffness)
            supplied = power_scale * (own_power + bare_curvature**2 * order.margin_noise)
            return order, (new_slack <= 0) | (
                order.residual_power > alpha * new_slack**2 * supplied
            )

        # Come down from above: next to the pole there can be a second, unstable solution.
        low = np.maximum(self.lam * np.sqrt(self.m / own_power / power_scale), 20.0)
        for _ in range(60):
            too_low = attempt(low)[1] | (low < 1e-7)
            if too_low.all():
                break
            low = np.where(too_low, low, low / 2)
        width = low
        for _ in range(30):
            width = width / 2
            order, too_low = attempt(low + width)
            low = np.where(too_low, low + width, low)
        return order

    def _tails(self, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For soft(z, τ): the chance of a nonzero, and its mean square, standardised and not."""
        variances, weights = self.variances
        cuts = tau[:, None] / np.sqrt(variances)
        chance = special.erfc(cuts / np.sqrt(2))
        square = (1 + cuts**2) * chance - np.sqrt(2 / np.pi) * cuts * np.exp(-(cuts**2) / 2)
        square = np.maximum(square, 0)
        return (
            np.minimum(chance @ weights, 1 - 1e-9),
            square @ weights,
            square @ (weights / variances),
        )

    def resolvent(self, p: np.ndarray) -> np.ndarray:
        """The g that solves ⟨gγ/(1 + gγ)⟩ = p."""
        gamma, weights = self.spectrum
        g = p / (1 - p) / (gamma @ weights)  # too low by Jensen, so Newton's method rises to it
        for _ in range(100):
            f = 1 / (1 + g[:, None] * gamma)
            shortfall = p - g * (f @ (gamma * weights))
            if np.all(shortfall <= 1e-10 * p + 1e-300):
                break
            g = g + shortfall / ((f * f) @ (gamma * weights))
        return g

    def _at_threshold(
        self, tau: np.ndarray, tails: tuple[np.ndarray, ...], stiffness: np.ndarray
    ) -> OrderParameters:
        (gamma, weights), (p, square, raw_square) = self.spectrum, tails
        g = self.resolvent(p)
        f = 1 / (1 + g[:, None] * gamma)
        gamma_f, gamma_ff = (gamma * f) @ weights, (gamma * f * f) @ weights
        mean_f, mean_ff = f @ weights, (f * f) @ weights
        spread = (gamma * f - gamma_f[:, None]) ** 2 @ weights
        w = gamma_ff / mean_ff

        gradient_noise = (self.lam * self.m / tau) ** 2 / self.count
        per_square = gradient_noise * (mean_f / (stiffness * gamma_f)) ** 2
        power = gradient_noise * (1 - square * spread / (gamma_f**2 * mean_ff)) / w
        noise = per_square * square * w + power * g**2 * spread / (stiffness**2 * mean_ff)
        return OrderParameters(
            stiffness, power, gradient_noise, noise, per_square * raw_square, p / stiffness, tau, p
        )


def expected_precision(
    hits: np.ndarray, selected: np.ndarray, far: np.ndarray, rate: np.ndarray
) -> np.ndarray:
    """The mean of hits / (selected + X) for X ~ Binomial(far, rate); 1 if nothing is selected.

    `hits` and `selected` are (centres, trials). E[1/(a + X)] is the integral over s > 0 of
    e^(−as) E[e^(−sX)], which a Gauss–Laguerre rule takes at any size.
    """
    nodes, weights = special.roots_laguerre(40)
    span = int(selected.max()) + 1
    keys, inverse = np.unique(
        np.arange(len(far))[:, None] * span + selected.astype(int), return_inverse=True
    )
    centre, count = keys[:, None] // span, np.maximum(keys[:, None] % span, 1)
    scale = count + far[centre] * rate[centre]
    s = nodes / scale
    integrand = np.exp(nodes - count * s + far[centre] * np.log1p(rate[centre] * np.expm1(-s)))
    reciprocal = (integrand / scale) @ weights
    none_far = np.exp(far * np.log1p(-rate))[:, None]
    return np.where(selected > 0, np.minimum(hits * reciprocal[inverse], 1.0), none_far)
