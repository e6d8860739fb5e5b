"""The search for the least M, and a λ, at which a goal is met."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.planning.goal import Shortfalls

FEWEST_PLANNED_ROWS = 10
_LAM_RESOLUTION = 1.012  # a factor: about one step in the three digits that λ is rounded to
_LEAST_NOISE_MULTIPLE = 0.05  # the smallest λ√M to try, at which nearly every spin is selected
# Until the answer is bracketed, each step is longer than the last, up to these factors.
_LONGEST_M_STEP = 4.0
_LONGEST_LAM_STEP = 2.0
_LAM_STEP_POWER = 0.3  # the best λ√M moves less than M does, so its first step is shorter


class DesignPoint(NamedTuple):
    m: int
    lam: float | None  # None unless the estimator leaves λ to the search


@dataclass
class Search:
    """Bisection in ln M and, at each M, in ln λ."""

    shortfalls: Callable[[DesignPoint], Shortfalls]
    # λ√M, or None if there is no λ to find. It changes little with M, so each search for λ
    # starts from where the last one left it.
    noise_multiple: float | None
    step: float  # the first factor by which M moves
    resolution: float = 1.025  # the factor within which M is found

    def least_m(self, m: int, most: int) -> DesignPoint | None:
        """Return the least point that meets the goal, from `m` on, or None if `most` is too few."""
        failed = 0  # the largest M that is known to miss the goal
        best = None
        step = self.step
        while True:
            m = int(np.clip(m, FEWEST_PLANNED_ROWS, most))
            if point := self._meeting_the_goal(m):
                best = point
            else:
                failed = m
            if best is None and m == most:
                return None
            if best and best.m <= max(FEWEST_PLANNED_ROWS, failed + 1, failed * self.resolution):
                return best
            if best and failed:
                m = max(failed + 1, round(np.sqrt(failed * best.m)))
            else:
                m = int(m / step) if best else int(m * step) + 1
                step = min(step**2, _LONGEST_M_STEP)

    def point_at(self, m: int) -> DesignPoint:
        """Return the point with this M and the λ that the search would try next."""
        if self.noise_multiple is None:
            return DesignPoint(m, None)
        return DesignPoint(m, float(f"{self.noise_multiple / np.sqrt(m):.3g}"))

    def _meeting_the_goal(self, m: int) -> DesignPoint | None:
        """Search for a λ that meets the goal with `m` rows, and return None if there is none.

        A larger λ trades recall for precision, so if both fall short, no λ will do.
        """
        low = 0.0  # the values of λ√M that are known to be too low and too high
        high = np.inf
        step = self.step**_LAM_STEP_POWER
        while high > max(low * _LAM_RESOLUTION, _LEAST_NOISE_MULTIPLE) and low < np.sqrt(m):
            point = self.point_at(m)
            shortfalls = self.shortfalls(point)
            if not any(shortfalls):
                return point
            if all(shortfalls) or self.noise_multiple is None:
                return None
            if shortfalls.false_edges:
                low = self.noise_multiple
                self.noise_multiple = np.sqrt(low * high) if high < np.inf else low * step
            else:
                high = self.noise_multiple
                self.noise_multiple = np.sqrt(low * high) if low else high / step
            step = min(step**1.5, _LONGEST_LAM_STEP)
        return None
