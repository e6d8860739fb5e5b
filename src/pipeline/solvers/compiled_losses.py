"""The losses of `pipeline.losses`, compiled. Kernels identify a loss by its index in `LOSSES`."""

from collections.abc import Callable

import numpy as np

from pipeline.choices import LOSSES
from pipeline.errors import require_choice
from pipeline.jit import inline, kernel
from pipeline.jit.functions import clip
from pipeline.jit.lanes import Lanes, below, choose, load, magnitude, round_up, splat, store
from pipeline.losses import DEFINITIONS
from pipeline.solvers import arithmetic

_MOST_STEPS = 200
_SHORT_STEP = 1e-6  # after a Newton step this short, the error is about its square


def loss_code(loss: str) -> int:
    require_choice("loss", loss, LOSSES)
    return LOSSES.index(loss)


LINEAR = loss_code("linear")
LOGISTIC = loss_code("logistic")


def _choice_from(code: int) -> Callable:
    """Build an if–else chain over the losses from `code` on, so that one kernel serves them all."""
    terms = inline(DEFINITIONS[LOSSES[code]].terms)
    if code == len(LOSSES) - 1:
        return inline(lambda loss, margin: terms(margin, arithmetic))
    later = _choice_from(code + 1)
    return inline(
        lambda loss, margin: terms(margin, arithmetic) if loss == code else later(loss, margin)
    )


loss_terms = _choice_from(0)  # (code, margins) → ℓ, ℓ' and ℓ''


@inline
def smoothed_terms(loss: int, chi: float, margin: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return the value, slope and curvature of the smoothed loss that the theory uses.

    That is the Moreau envelope, ℓ_χ(u) = min over y of ℓ(y) + (y − u)²/2χ. Newton's method finds
    the minimising y. If it does not converge, the result is NaN.
    """
    inner = margin if chi < 1.0 else splat(0.0)  # y, from a start that suits the logistic loss
    low = splat(-np.inf)
    high = splat(np.inf)
    for _ in range(_MOST_STEPS):
        value, slope, curvature = loss_terms(loss, inner)
        damping = 1.0 / (1.0 + chi * curvature)
        step = (margin - inner - chi * slope) * damping
        if not below(_SHORT_STEP, magnitude(step)):
            slope += curvature * step  # so short a step needs only the first order
            return value + slope * (step + 0.5 * chi * slope), slope, curvature * damping
        # Where a loss is flat, Newton steps can cycle, so none may pass the bracket's midpoint.
        low = choose(below(0.0, step), inner, low)
        high = choose(below(step, 0.0), inner, high)
        longest = 0.5 * (high - low)
        inner += clip(step, -1.0 * longest, longest)
    return splat(np.nan), splat(np.nan), splat(np.nan)


def loss_derivatives(loss: str, margins: np.ndarray, chi: float = 0.0) -> np.ndarray:
    """Return the value, slope and curvature of the loss smoothed by `chi`, on a new first axis."""
    terms = np.zeros((3, round_up(margins.size, 8)))
    terms[0, : margins.size] = margins.ravel()
    _fill_terms(loss_code(loss), float(chi), terms)
    return terms[:, : margins.size].reshape(3, *margins.shape)


@kernel
def _fill_terms(loss: int, chi: float, terms: np.ndarray) -> None:
    """Overwrite `terms` with the value, slope and curvature at the margins in terms[0]."""
    for i in range(0, terms.shape[1], 8):
        value, slope, curvature = smoothed_terms(loss, chi, load(terms, (0, i)))
        store(terms, (0, i), value)
        store(terms, (1, i), slope)
        store(terms, (2, i), curvature)
