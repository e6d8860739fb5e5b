"""The replica equations for the spins that are not near the centre (Eq. 19 of the paper).

The form is the cancellation-free one of zju-pil-lab/ising-model-selection. Arrays are (centres,)
unless a comment says otherwise. ⟨·⟩ is the mean over the spectrum γ, and f = 1/(1 + gγ).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.errors import ConvergenceError
from pipeline.theory.spectra import Quadrature
from pipeline.theory.tails import excess_moments, mean_excess

MOST_RATE = 1 - 1e-9  # at 1, g is infinite
# These steer the iteration. Its fixed point does not depend on them.
_MOST_ROUNDS = 300
_MOST_NEWTON_STEPS = 100
_MOST_SEARCH_STEPS = 60
_RECOVERY = 1.2  # the factor by which the damping relaxes after a step that did not overshoot
_LEAST_SHARE = 1e-6  # of the slopes or the curvature, in the quadratic model of `_respond`
_LEAST_OWN_POWER = 0.1  # the share of the residual power that the model never puts down to Q
_ONE_CENTRE_SLACK = 15  # each centre may be this many tolerances off, if their mean is within one
_OVERSHOOT = 0.3  # a step that undoes this share of the last one halves the damping
_TINY = 1e-100
_ROOT_SHARE = 0.01  # of the tolerance, for the search over τ
_SILENT_TAU = 8.0  # next to no far spin passes it
_ABOVE = 1.5  # the search starts at this multiple of the τ without far spins, if that is more
_RESOLUTION = 1e-12  # of ln τ
_LEAST_TAU = 1e-7

_SHIELDING_STEPS = 8  # a fixed number keeps the result smooth in τ
_SHIELDING_DAMPING = 0.35  # the power of each step's correction
SIDES = np.array([1.0, -1.0])[:, None, None]  # the upper tail and the lower


class Moments(NamedTuple):
    """Means over the rows of the near spins' regression, with the smoothed loss."""

    slope_squared: np.ndarray  # of ℓ′²
    curvature: np.ndarray  # of ℓ″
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


class Solution(NamedTuple):
    order: OrderParameters
    state: np.ndarray  # (2, centres): the χ and Q at which the near spins were last measured
    rounds: int


class Kinds(NamedTuple):
    """Each centre's far spins in groups of similar ones, as (centres, kinds) arrays.

    Where correlations reach far, the neighbours pull many far spins the same way. Those that
    become active take up that common signal, and so shield the rest from it: the pull shrinks by
    the f of its own direction, whose γ is `shielding`.
    """

    shares: np.ndarray  # which sum to 1 for each centre
    variances: np.ndarray  # of a spin
    unexplained: np.ndarray  # the share of that which the centre's neighbours leave
    pulls: np.ndarray  # its mean gradient, in units of λ
    means: np.ndarray  # of a spin
    shielders: np.ndarray  # shares of all pulled spins, the near ones included
    shielding: np.ndarray  # (centres,)

    @property
    def sizes(self) -> np.ndarray:
        """Of a coefficient, for each standard deviation by which its gradient passes λ."""
        return np.sqrt(self.unexplained / self.variances)

    def average(self, values: np.ndarray) -> np.ndarray:
        """From (2, centres, kinds) to (centres,): add the two tails, and average the kinds."""
        return np.einsum("sck,ck->c", values, self.shares)


PURE_NOISE = Kinds(
    shares=np.ones((1, 1)),
    variances=np.ones((1, 1)),
    unexplained=np.ones((1, 1)),
    pulls=np.zeros((1, 1)),
    means=np.zeros((1, 1)),
    shielders=np.zeros((1, 1)),
    shielding=np.zeros(1),
)


@dataclass(frozen=True)
class FarSpins:
    """`count` spins for each centre, whose correlation matrix has this `spectrum`."""

    count: np.ndarray
    m: float
    lam: float
    spectrum: Quadrature
    kinds: Kinds = PURE_NOISE

    def solve(
        self,
        measure: Callable[[np.ndarray, np.ndarray], Moments],
        tol: float,
        start: Solution | None = None,
    ) -> Solution:
        """Alternate with the near spins, `measure(χ, Q)`, until χ and Q change by under `tol`."""
        state = start.state if start else np.zeros((2, len(self.count)))
        damping = 1.0
        last_change = np.zeros_like(state)
        for rounds in range(1, _MOST_ROUNDS + 1):
            order = self._respond(measure(*state), state, _ROOT_SHARE * tol)
            change = np.log1p([order.smoothing, order.margin_noise]) - np.log1p(state)
            drift = np.abs(change.mean(axis=1)).max()
            if drift < tol and np.sqrt(np.mean(change**2)) < _ONE_CENTRE_SLACK * tol:
                return Solution(order, state, rounds + (start.rounds if start else 0))
            undone = -np.vdot(change, last_change)
            overshot = undone > _OVERSHOOT * np.vdot(last_change, last_change)
            damping = damping / 2 if overshot else min(1.0, _RECOVERY * damping)
            state = np.expm1(np.log1p(state) + damping * np.clip(change, -1, 1))
            last_change = change
        raise ConvergenceError(
            f"the replica equations did not converge at M = {self.m:g}, λ = {self.lam:g}; "
            "a larger lam or M makes them better conditioned"
        )

    def curvature(self, order: OrderParameters) -> np.ndarray:
        """κ = E⟨γf⟩/⟨f⟩, the curvature that one far coefficient feels. The paper calls it K."""
        gamma, shares = self.spectrum
        f = 1 / (1 + self._resolvent(np.atleast_1d(order.false_positive_rate))[:, None] * gamma)
        return order.stiffness * ((gamma * f) @ shares) / (f @ shares)

    def coefficient_scale(self, order: OrderParameters) -> np.ndarray:
        """A far spin of unit variance gets the coefficient soft(z, τ) times this."""
        return np.sqrt(order.gradient_noise / self.count) / self.curvature(order)

    def cuts(self, tau: np.ndarray) -> np.ndarray:
        """(2, centres, kinds): the standardised noise, up and down, that makes a spin active."""
        kinds = self.kinds
        plain = tau[:, None] / np.sqrt(kinds.variances * kinds.unexplained)
        felt = np.ones(len(tau))  # the share of the pull that is not shielded
        for _ in range(_SHIELDING_STEPS if kinds.pulls.any() else 0):
            chances = special.ndtr(-plain * (1 - SIDES * felt[:, None] * kinds.pulls))
            rate = np.sum(chances * kinds.shielders, axis=(0, 2))
            g = self._resolvent(np.minimum(rate, MOST_RATE))
            felt *= (felt * (1 + g * kinds.shielding)) ** -_SHIELDING_DAMPING
        return plain * (1 - SIDES * felt[:, None] * kinds.pulls)

    def signal_taken(self, order: OrderParameters) -> np.ndarray:
        """How much of the near spins' coefficients, summed, the pulled far ones stand in for."""
        kinds = self.kinds
        coefficients = SIDES * mean_excess(self.cuts(order.threshold)) * kinds.sizes
        return (
            self.count * self.coefficient_scale(order) * kinds.average(coefficients * kinds.pulls)
        )

    def _respond(self, near: Moments, state: np.ndarray, tol: float) -> OrderParameters:
        """Solve the far equations, letting the moments follow χ and Q as a quadratic loss's would.

        Plain iteration explodes when M ≪ N, since χ = p/E has a pole. With that model everything
        is a function of τ, so one search finds the solution on the right side of the pole.
        """
        chi, noise = state  # at which `near` was measured; "bare" undoes χ, and "own" undoes Q too
        alpha = self.m / self.count
        slack = np.maximum(
            1 - chi * near.curvature, _LEAST_SHARE
        )  # smoothing shrinks slopes by this
        bare_curvature = np.maximum(near.curvature, _TINY) / slack
        free_share = np.maximum(near.free_curvature / (bare_curvature * slack), _LEAST_SHARE)
        bare_power = near.slope_squared / slack**2 + _TINY
        own_power = np.maximum(
            bare_power - bare_curvature**2 * noise, _LEAST_OWN_POWER * bare_power
        )
        power_scale = bare_power / (own_power + bare_curvature**2 * noise)

        def attempt(tau: np.ndarray) -> tuple[OrderParameters, np.ndarray]:
            """Also the log of the F that τ implies over the F that the rows supply."""
            chances, squares = excess_moments(self.cuts(tau))
            rate = np.minimum(self.kinds.average(chances), MOST_RATE)
            new_slack = np.maximum(1 - rate / (alpha * free_share), 1e-12)
            stiffness = alpha * free_share * bare_curvature * new_slack
            order = self._order_at(tau, rate, squares, stiffness)
            supplied = power_scale * (own_power + bare_curvature**2 * order.margin_noise)
            ratio = np.maximum(order.residual_power / (alpha * new_slack**2 * supplied), _TINY)
            return order, np.where(rate < alpha * free_share, np.log(ratio), np.inf)

        quietest = self.lam * np.sqrt(self.m / (own_power * power_scale))
        max_tau = np.maximum(_ABOVE * quietest, _SILENT_TAU)
        return _highest_root(attempt, max_tau, tol)

    def _resolvent(self, rate: np.ndarray) -> np.ndarray:
        """The g that solves ⟨gγf⟩ = p."""
        gamma, shares = self.spectrum
        g = rate / (1 - rate) / (gamma @ shares)  # too low by Jensen, so Newton's method rises
        for _ in range(_MOST_NEWTON_STEPS):
            f = 1 / (1 + g[:, None] * gamma)
            shortfall = rate - g * (f @ (gamma * shares))
            if np.all(shortfall <= 1e-10 * rate + 1e-300):
                break
            g = g + shortfall / ((f * f) @ (gamma * shares))
        return g

    def _order_at(
        self, tau: np.ndarray, rate: np.ndarray, squares: np.ndarray, stiffness: np.ndarray
    ) -> OrderParameters:
        """Eq. 19, solved for F. `squares` is (2, centres, kinds), the mean of soft(z, τ)²."""
        gamma, shares = self.spectrum
        g = self._resolvent(rate)
        f = 1 / (1 + g[:, None] * gamma)
        mean_f = f @ shares
        mean_ff = (f * f) @ shares
        gamma_f = (gamma * f) @ shares
        spread = (gamma * f - gamma_f[:, None]) ** 2 @ shares  # Var(γf)
        w = ((gamma * f * f) @ shares) / mean_ff
        square = self.kinds.average(squares * self.kinds.unexplained)

        gradient_noise = (self.lam * self.m / tau) ** 2 / self.count
        rss_per_square = gradient_noise * (mean_f / (stiffness * gamma_f)) ** 2  # H/κ²
        power = gradient_noise * (1 - square * spread / (gamma_f**2 * mean_ff)) / w
        noise = rss_per_square * square * w + power * g**2 * spread / (stiffness**2 * mean_ff)
        return OrderParameters(
            stiffness=stiffness,
            residual_power=power,
            gradient_noise=gradient_noise,
            margin_noise=noise,
            far_rss=rss_per_square * self.kinds.average(squares * self.kinds.sizes**2),
            smoothing=rate / stiffness,
            threshold=tau,
            false_positive_rate=rate,
        )


def _highest_root(
    attempt: Callable[[np.ndarray], tuple[OrderParameters, np.ndarray]],
    start: np.ndarray,
    tol: float,
) -> OrderParameters:
    """Find the τ below `start` where the excess, which is nearly linear in log τ, turns positive.

    It comes down from above, since next to the pole there can be a second, unstable solution.
    Then it closes in by false position (the Illinois variant), or by halves beside the pole.
    """
    high = low = np.log(start)
    above = below = attempt(start)[1]  # the excess at `high` and at `low`
    while (descending := (below <= 0) & (low > np.log(_LEAST_TAU))).any():
        high = np.where(descending, low, high)
        above = np.where(descending, below, above)
        low = low - descending * np.log(2)
        below = attempt(np.exp(low))[1]

    was_low = np.zeros(len(start), bool)
    for _ in range(_MOST_SEARCH_STEPS):
        is_straddled = np.isfinite(below) & (above < 0) & (below > 0)
        share = np.divide(above, above - below, out=np.full(len(start), 0.5), where=is_straddled)
        guess = high + share * (low - high)
        order, excess = attempt(np.exp(guess))
        if np.all((np.abs(excess) < tol) | (high - low < _RESOLUTION)):
            break
        is_low = excess > 0
        easing = np.where(is_low == was_low, 0.5, 1.0)  # or one end would never move
        low = np.where(is_low, guess, low)
        below = np.where(is_low, excess, easing * below)
        high = np.where(is_low, high, guess)
        above = np.where(is_low, easing * above, excess)
        was_low = is_low
    return order
