"""M*: the fewest rows at which the graph is recovered exactly with a given probability."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

_RESAMPLES = 400
_ROUNDING = 1e-12  # a share that equals the probability reaches it
_ONE_SIGMA = (0.1587, 0.8413)  # a normal distribution's quantiles at ±1 standard deviation


def crossing(ms: np.ndarray, shares: np.ndarray, probability: float) -> float:
    """Where a rising fit to the `shares` at the increasing `ms` gets there, as a probit in ln M.

    It is 0 if the first M is already enough, and infinite if none is. The fit ends at the highest
    share, since with a fixed λ recovery can fall again.
    """
    peak = len(shares) - np.argmax(shares[::-1])
    rising = isotonic_regression(shares[:peak]).x
    place = np.searchsorted(rising, probability - _ROUNDING)
    if place in (0, peak):
        return np.inf if place else 0.0
    around = slice(place - 1, place + 1)
    margin = min(probability, 1 - probability) / 10  # keeps shares of 0 and 1 finite
    probits = ndtri(np.clip(rising[around], margin, 1 - margin))
    return float(np.exp(np.interp(ndtri(probability), probits, np.log(ms[around]))))


def crossing_error(ms: np.ndarray, shares: np.ndarray, seeds: int, probability: float) -> float:
    """Its standard error: from redrawing each M's successes, and from the gap between two M.

    It is NaN if the redrawn curves often miss the range of M.
    """
    # Half a success and half a failure keep a share of 0 or 1 from looking certain.
    chances = (shares * seeds + 0.5) / (seeds + 1)
    redrawn = np.random.default_rng(0).binomial(seeds, chances, (_RESAMPLES, len(ms))) / seeds
    crossings = [crossing(ms, each, probability) for each in redrawn]
    low, high = np.quantile(crossings, _ONE_SIGMA, method="nearest")
    if not (low > 0 and high < np.inf):
        return np.nan
    # A curve that jumps from 0 to 1 could cross anywhere in the gap, and a gentle one is straight.
    m_star = crossing(ms, shares, probability)
    above = np.clip(np.searchsorted(ms, m_star), 1, len(ms) - 1)
    jump = abs(shares[above] - shares[above - 1])
    return np.hypot((high - low) / 2, m_star * np.log(ms[above] / ms[above - 1]) * jump / 2)
