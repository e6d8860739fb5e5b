"""The M at which a given proportion of studies meets a goal.

Each study only succeeds or fails, so bisection would need thousands of them at every step. A probit
curve in ln M pools them instead, and each round of studies is run where the curve so far puts the
answer.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from pipeline.planning.search import FEWEST_PLANNED_ROWS

_ROUNDS = 6
_SPREAD = 1.2  # the first two rounds are this factor either side of the start, to give a slope
_LONGEST_STEP = 1.4  # the factor by which a round may leave the range of the earlier ones
# A weak log-normal prior on the slope keeps it positive and finite. The success rate rises from 16%
# to 84% over a factor of about 1.3 in M for exact recovery, and of about 3 for an uncertain pilot.
_USUAL_LOG_SLOPE = np.log(3.5)
_LOG_SLOPE_BOUNDS = (-3, 5)


def refine_by_probit(
    success_rate: Callable[[int, range], float], start: int, level: float, runs: int, most: int
) -> int:
    """Estimate the M, at most `most`, at which the success rate is `level`, from `runs` studies.

    `success_rate(m, runs)` must return the proportion of those runs that succeed with `m` rows.
    """
    each = runs // _ROUNDS
    ms: list[int] = []
    rates = []
    m = float(start)
    for turn in range(_ROUNDS):
        m = start * _SPREAD ** (2 * turn - 1) if turn < 2 else m
        ms.append(int(np.clip(round(m), FEWEST_PLANNED_ROWS, most)))
        rates.append(success_rate(ms[-1], range(turn * each, (turn + 1) * each)))
        crossing = _crossing(np.log(ms), np.array(rates), each, level)
        m = np.clip(crossing, min(ms) / _LONGEST_STEP, max(ms) * _LONGEST_STEP)
    return int(np.clip(np.ceil(m), FEWEST_PLANNED_ROWS, most))


def _crossing(log_ms: np.ndarray, rates: np.ndarray, runs: int, level: float) -> float:
    """Return the M at which the fitted curve reaches `level`. Each rate is from `runs` studies."""

    def cost(parameters: np.ndarray) -> float:
        log_crossing, log_slope = parameters
        probits = special.ndtri(level) + np.exp(log_slope) * (log_ms - log_crossing)
        fit = rates * special.log_ndtr(probits) + (1 - rates) * special.log_ndtr(-probits)
        return (log_slope - _USUAL_LOG_SLOPE) ** 2 / 2 - runs * fit.sum()

    bounds = [(log_ms.min() - 1, log_ms.max() + 1), _LOG_SLOPE_BOUNDS]
    best = optimize.minimize(cost, [log_ms[-1], _USUAL_LOG_SLOPE], bounds=bounds)
    return float(np.exp(best.x[0]))
