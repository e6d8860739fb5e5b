"""A plan for the share of studies that meet a goal, each on its own."""

import numpy as np

from pipeline.planning.goal import Shortfalls, Summary
from pipeline.planning.planner import FIRST_STEP, LEAST_RAISE, Answer, Planner
from pipeline.planning.probit import settle
from pipeline.planning.search import Point, Search

_FAILURES_TO_SEE = 80  # simulated studies that miss the goal, which sets how many are run
_FEWEST_STUDIES = 400
# Factors in M, of the search that `settle` goes on from. The best λ shows only near the least M.
_RESOLUTION_WITH_LAM = 1.05
_RESOLUTION = 1.3


class ForAShare(Planner):
    @property
    def _studies(self) -> int:
        """That settle M. Half as many confirm it, and a tenth serve a rough look."""
        return max(_FEWEST_STUDIES, round(_FAILURES_TO_SEE / (1 - self._goal.level)))

    def _solve_from(self, guess: int, noise_multiple: float | None) -> Answer:
        level = self._goal.level
        resolution = _RESOLUTION if noise_multiple is None else _RESOLUTION_WITH_LAM
        search = Search(self._shortfalls, noise_multiple, FIRST_STEP, resolution)
        rough = self._least_m(search, guess)

        def share(m: int, runs: range) -> float:
            return self._goal.summarise(self._settling.outcomes(Point(m, rough.lam), runs)).met

        point = Point(settle(share, rough.m, level, self._studies, self._max_m), rough.lam)
        runs = self._studies // 2
        error = np.sqrt(level * (1 - level) / runs)
        while True:
            confirmed = self._fresh(point, runs)
            gap = level - confirmed.met
            if gap <= 2 * error:
                return Answer(point, confirmed)
            point = self._raised(point, LEAST_RAISE + 2 * gap, confirmed)

    def _roughly(self, point: Point) -> Summary:
        return self._fresh(point, self._studies // 10)

    def _fresh(self, point: Point, runs: int) -> Summary:
        return self._goal.summarise(self._confirming.outcomes(point, range(runs)))

    def _shortfalls(self, point: Point) -> Shortfalls:
        return self._goal.share_shortfalls(self._searching.share(point, self._studies // 10))
