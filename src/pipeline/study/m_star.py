"""M*: the fewest rows at which the graph is recovered exactly with a given probability."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

_RESAMPLES = 400
_ROUNDING = 1e-12  # lets a success rate that equals the probability count as reaching it
_ONE_SIGMA = (0.1587, 0.8413)  # a normal distribution's quantiles at ±1 standard deviation


def crossing(ms: np.ndarray, rates: np.ndarray, probability: float) -> float:
    """Return the M at which the success `rates`, given at increasing `ms`, reach `probability`.

    The rates are smoothed by isotonic regression, and interpolated as probits in ln M. The result
    is 0 if the first M is already enough, and infinite if none is. Rates after the highest are
    ignored, since with a fixed λ recovery can become less likely again.
    """
    peak = len(rates) - np.argmax(rates[::-1])
    rising = isotonic_regression(rates[:peak]).x
    place = np.searchsorted(rising, probability - _ROUNDING)
    if place in (0, peak):
        return np.inf if place else 0.0
    around = slice(place - 1, place + 1)
    margin = min(probability, 1 - probability) / 10  # keeps the probits of 0 and 1 finite
    probits = ndtri(np.clip(rising[around], margin, 1 - margin))
    return float(np.exp(np.interp(ndtri(probability), probits, np.log(ms[around]))))


def crossing_error(ms: np.ndarray, rates: np.ndarray, seeds: int, probability: float) -> float:
    """Return the standard error of `crossing`, by a parametric bootstrap of each M's successes.

    It includes the uncertainty of interpolating between two M. It is NaN if the bootstrap curves
    often cross outside the range of M.
    """
    # Pseudo-counts of half a success and half a failure keep a rate of 0 or 1 from looking certain.
    chances = (rates * seeds + 0.5) / (seeds + 1)
    redrawn = np.random.default_rng(0).binomial(seeds, chances, (_RESAMPLES, len(ms))) / seeds
    crossings = [crossing(ms, each, probability) for each in redrawn]
    low, high = np.quantile(crossings, _ONE_SIGMA, method="nearest")
    if not (low > 0 and high < np.inf):
        return np.nan
    # A curve that jumps from 0 to 1 could cross anywhere in the gap, but a gentle one is nearly
    # linear.
    m_star = crossing(ms, rates, probability)
    above = np.clip(np.searchsorted(ms, m_star), 1, len(ms) - 1)
    jump = abs(rates[above] - rates[above - 1])
    return np.hypot((high - low) / 2, m_star * np.log(ms[above] / ms[above - 1]) * jump / 2)
