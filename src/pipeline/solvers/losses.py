"""The three losses, each defined once for the solver, the refit and the theory."""

import numpy as np

from pipeline.choices import LOSSES
from pipeline.errors import require_choice
from pipeline.jit import inline, kernel
from pipeline.jit.functions import exp, log1p
from pipeline.jit.lanes import Lanes, below, choose, load, magnitude, round_up, splat, store

LINEAR, LOGISTIC, SCREENING = range(3)


def loss_code(loss: str) -> int:
    require_choice("loss", loss, LOSSES)
    return LOSSES.index(loss)


@inline
def loss_terms(loss: int, margin: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """ℓ, ℓ' and ℓ'' at the margin s_i · (Σ J_j s_j + b)."""
    if loss == LINEAR:
        slope = margin - 1.0
        return 0.5 * slope * slope, slope, splat(1.0)
    if loss == SCREENING:
        value = exp(-1.0 * margin)
        return value, -1.0 * value, value
    wrong = below(margin, 0.0)
    odds = exp(-2.0 * magnitude(margin))
    likely = 1.0 / (1.0 + odds)
    unlikely = odds * likely
    value = log1p(odds) - choose(wrong, 2.0 * margin, 0.0)
    return value, -2.0 * choose(wrong, likely, unlikely), 4.0 * likely * unlikely


@inline
def smoothed_terms(loss: int, chi: float, margin: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The same for the theory's smoothed loss, ℓ_χ(u) = min over y of ℓ(y) + (y − u)²/2χ."""
    # From 0, the logistic loss's inflection point, Newton's method cannot overshoot.
    inner = margin if chi < 1.0 else splat(0.0)
    for _ in range(200):
        value, slope, curvature = loss_terms(loss, inner)
        damping = 1.0 / (1.0 + chi * curvature)
        step = (margin - inner - chi * slope) * damping
        if not below(1e-6, magnitude(step)):
            break
        inner += step
    slope += curvature * step  # the last step is so short that first order is enough
    return value + slope * (step + 0.5 * chi * slope), slope, curvature * damping


def loss_derivatives(loss: str, margins: np.ndarray, chi: float = 0.0) -> np.ndarray:
    """The value, slope and curvature of the (smoothed) loss, stacked along a new first axis."""
    terms = np.zeros((3, round_up(margins.size, 8)))
    terms[0, : margins.size] = margins.ravel()
    _fill_terms(loss_code(loss), float(chi), terms)
    return terms[:, : margins.size].reshape(3, *margins.shape)


@kernel
def _fill_terms(loss: int, chi: float, terms: np.ndarray) -> None:
    for i in range(0, terms.shape[1], 8):
        value, slope, curvature = smoothed_terms(loss, chi, load(terms, (0, i)))
        store(terms, (0, i), value)
        store(terms, (1, i), slope)
        store(terms, (2, i), curvature)
