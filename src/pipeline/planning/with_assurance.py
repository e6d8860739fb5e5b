"""The planner for a goal that a given proportion of studies must each meet."""

import numpy as np

from pipeline.planning.goal import Performance, Shortfalls
from pipeline.planning.planner import FIRST_STEP, LEAST_RAISE, Answer, Planner
from pipeline.planning.probit import refine_by_probit
from pipeline.planning.search import DesignPoint, Search

_FAILURES_TO_SEE = 80  # enough studies are simulated that this many are expected to miss the goal
_FEWEST_STUDIES = 400
# The search finds M to within these factors, before a probit refines it. A search for λ needs the
# finer one, since the best λ can be told only near the least M.
_RESOLUTION_WITH_LAM = 1.05
_RESOLUTION = 1.3


class AssurancePlanner(Planner):
    @property
    def _studies(self) -> int:
        """The studies that refine M. Half as many confirm it, and a tenth give a rough estimate."""
        return max(_FEWEST_STUDIES, round(_FAILURES_TO_SEE / (1 - self._goal.level)))

    def _solve_from(self, guess: int, noise_multiple: float | None) -> Answer:
        level = self._goal.level
        resolution = _RESOLUTION if noise_multiple is None else _RESOLUTION_WITH_LAM
        search = Search(self._shortfalls, noise_multiple, FIRST_STEP, resolution)
        rough = self._least_m(search, guess)

        def success_rate(m: int, runs: range) -> float:
            return self._goal.summarise(
                self._refining.outcomes(DesignPoint(m, rough.lam), runs)
            ).met

        point = DesignPoint(
            refine_by_probit(success_rate, rough.m, level, self._studies, self._max_m), rough.lam
        )
        runs = self._studies // 2
        error = np.sqrt(level * (1 - level) / runs)
        while True:
            confirmed = self._fresh(point, runs)
            gap = level - confirmed.met
            if gap <= 2 * error:
                return Answer(point, confirmed)
            point = self._raised(point, LEAST_RAISE + 2 * gap, confirmed)

    def _rough_performance(self, point: DesignPoint) -> Performance:
        return self._fresh(point, self._studies // 10)

    def _fresh(self, point: DesignPoint, runs: int) -> Performance:
        return self._goal.summarise(self._confirming.outcomes(point, range(runs)))

    def _shortfalls(self, point: DesignPoint) -> Shortfalls:
        return self._goal.assurance_shortfalls(
            self._searching.until_decided(point, self._studies // 10)
        )
