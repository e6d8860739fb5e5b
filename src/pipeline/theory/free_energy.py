"""The paper's replica-symmetric free energy, whose stationary point is the limit M, N → ∞."""

from typing import NamedTuple

import numpy as np

from pipeline.choices import Loss, Signs
from pipeline.errors import require
from pipeline.theory.population import PopulationLoss
from pipeline.theory.replica import regular_far_spins
from pipeline.theory.spectra import Quadrature
from pipeline.theory.tails import excess_moments

_MOST_STEPS = 200


class SaddlePoint(NamedTuple):
    """The free energy's nine variables. Six are those of `OrderParameters`.

    >>> from pipeline import asymptotic_prediction
    >>> point = asymptotic_prediction(200, 80, degree=3, coupling=0.4, lam=0.3).saddle_point
    >>> point._replace(smoothing=0.1).smoothing
    0.1
    """

    neighbour: float  # J̄, a neighbour's estimate
    stiffness: float  # E
    residual_power: float  # F
    gradient_noise: float  # H
    margin_noise: float  # Q
    far_rss: float  # R
    smoothing: float  # χ
    far_curvature: float  # κ, which the paper calls K
    far_response: float  # η: a far coefficient's mean response to its own gradient


def free_energy(
    point: SaddlePoint,
    n: int,
    m: int,
    degree: int,
    coupling: float,
    lam: float,
    loss: Loss = "linear",
    *,
    signs: Signs = "random",
) -> float:
    """Return the free energy per spin at zero temperature, at any `point`:

          α⟨ℓ_χ⟩ + αλd|J̄| + (ER − Fη) G'(−Eη) + (Fχ − EQ + Hη − κR)/2 − H⟨soft(z, τ)²⟩/2κ

    The replica equations are the conditions for it to be stationary. At that point it is α = M/N
    times the minimum of one regression's objective.

    >>> from pipeline import asymptotic_prediction
    >>> setting = 200, 80, 3, 0.4, 0.3
    >>> round(free_energy(asymptotic_prediction(*setting).saddle_point, *setting), 3)
    0.197
    """
    far = regular_far_spins(n, m, degree, coupling, lam, signs)
    neighbour, e, f, h, q, r, chi, kappa, eta = point  # the symbols of the formula
    require(
        np.isfinite(point).all() and min(e, h, kappa) > 0 and min(q, chi, eta) >= 0,
        "the point must be finite, with E, H and κ above 0, and Q, χ and η at least 0",
    )
    mean_loss = PopulationLoss(degree, coupling, loss).at(neighbour, chi, q).loss
    near = m / n * (mean_loss + lam * degree * abs(neighbour))
    correlations = (e * r - f * eta) * _spectral_slope(far.spectrum, e * eta)
    conjugates = (f * chi - e * q + h * eta - kappa * r) / 2
    soft_square = 2 * excess_moments(lam * m / np.sqrt(h * n))[1]
    return float(near + correlations + conjugates - h * soft_square / (2 * kappa))


def _spectral_slope(spectrum: Quadrature, x: float) -> float:
    """Return G'(−x), where G is the Harish-Chandra–Itzykson–Zuber integral of the covariance.

    It is ⟨γf⟩/2⟨f⟩, with f = 1/(1 + gγ) at the g that solves g⟨f⟩ = x.
    """
    gamma, shares = spectrum
    require(x < shares @ (1 / gamma), "Eη must be below the mean inverse eigenvalue")
    g = x  # too low, and g⟨f⟩ is concave, so Newton's method rises to it
    for _ in range(_MOST_STEPS):
        f = 1 / (1 + g * gamma)
        shortfall = x - g * (f @ shares)
        if shortfall <= 1e-14 * x:
            break
        g += shortfall / ((f * f) @ shares)
    return float((gamma * f) @ shares / (2 * f @ shares))
