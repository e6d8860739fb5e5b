"""The M at which a given share of studies meets a goal.

Each study only succeeds or fails, so bisection would need thousands at every step. A probit curve
in ln M pools them, and each round of studies goes where the curve so far puts the answer.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from pipeline.planning.search import FEWEST_ROWS

_ROUNDS = 6
_SPREAD = 1.2  # the first two rounds are this factor either side of the start, to give a slope
_LONGEST_STEP = 1.4  # the factor by which a round may leave the range of the earlier ones
# A weak log-normal prior on the slope keeps it positive and finite. The share rises from 16% to
# 84% over a factor of about 1.3 in M for exact recovery, and of about 3 for an uncertain pilot.
_USUAL_LOG_SLOPE = np.log(3.5)
_LOG_SLOPE_BOUNDS = (-3, 5)


def settle(
    share: Callable[[int, range], float], start: int, level: float, runs: int, most: int
) -> int:
    """`share(m, runs)` is the share of those runs that meet the goal. M is at most `most`."""
    each = runs // _ROUNDS
    ms: list[int] = []
    shares = []
    m = float(start)
    for turn in range(_ROUNDS):
        m = start * _SPREAD ** (2 * turn - 1) if turn < 2 else m
        ms.append(int(np.clip(round(m), FEWEST_ROWS, most)))
        shares.append(share(ms[-1], range(turn * each, (turn + 1) * each)))
        crossing = _crossing(np.log(ms), np.array(shares), each, level)
        m = np.clip(crossing, min(ms) / _LONGEST_STEP, max(ms) * _LONGEST_STEP)
    return int(np.clip(np.ceil(m), FEWEST_ROWS, most))


def _crossing(log_ms: np.ndarray, shares: np.ndarray, runs: int, level: float) -> float:
    """The M at which the most probable curve reaches `level`. Each share is of so many `runs`."""
    from scipy import optimize  # slow to import, and a goal on average does without

    def cost(parameters: np.ndarray) -> float:
        log_crossing, log_slope = parameters
        probits = special.ndtri(level) + np.exp(log_slope) * (log_ms - log_crossing)
        fit = shares * special.log_ndtr(probits) + (1 - shares) * special.log_ndtr(-probits)
        return (log_slope - _USUAL_LOG_SLOPE) ** 2 / 2 - runs * fit.sum()

    bounds = [(log_ms.min() - 1, log_ms.max() + 1), _LOG_SLOPE_BOUNDS]
    best = optimize.minimize(cost, [log_ms[-1], _USUAL_LOG_SLOPE], bounds=bounds)
    return float(np.exp(best.x[0]))
