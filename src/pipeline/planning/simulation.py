"""Simulated studies, as many as a decision needs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.jit import limit_threads, map_threads
from pipeline.models import IsingModel
from pipeline.models.counting import worth_counting
from pipeline.models.metrics import score
from pipeline.planning.goal import Goal, Summary
from pipeline.planning.search import Point
from pipeline.solvers import Sample
from pipeline.specs.base import Spec, thresholded
from pipeline.spins import Spins

_FEWEST_FIRST_RUNS = 4
_MOST_FIRST_RUNS = 50
_FIRST_RUNS_FOR_A_SHARE = 12
_ENOUGH_NODES = 1000  # regressions, before their spread can be believed
_ENOUGH_ROWS = 2e6  # the same, where each regression has so many that it hardly varies
_MOST_NODES = 1000  # of one data set
_PLAIN_MEAN = 4  # standard errors from the goal, beyond which more runs would decide the same
_PLAIN_SHARE = 2  # fewer, since a later stage corrects the search for a share
_LEAST_THREADED_SECONDS = 0.004  # shorter runs are mostly Python, and threads would queue
_MOST_KEPT_BYTES = 2**28  # of rows that are kept for the next M or λ
# Of the number of runs, while it is not enough. Each look at a share is a chance to stop by luck.
_GROWTH_FOR_MEANS = 1.25
_GROWTH_FOR_A_SHARE = 1.5


@dataclass
class Simulation:
    """Run r has the same model and seed at every M and λ, so their differences are not noise."""

    models: Sequence[IsingModel]
    spec: Spec
    goal: Goal
    seed: tuple[int, ...]
    on_run: Callable[[int], None]  # told the M of each run that ends
    _kept: dict[int, Spins] = field(default_factory=dict)

    def means(
        self, point: Point, error: float, *, to_decide: bool = False, most: float = np.inf
    ) -> Summary:
        """With standard errors below `error`, or from about `most` runs if that takes more.

        With `to_decide`, a mean may be rougher where it is plainly above or below the goal.
        """
        goals = np.array([self.goal.precision, self.goal.recall])

        def is_enough(outcomes: np.ndarray) -> bool:
            summary = self.summarise(outcomes)
            errors = np.array([summary.precision_se, summary.recall_se])
            gaps = np.array([summary.precision, summary.recall]) - goals
            is_plain = to_decide & (np.abs(gaps) > _PLAIN_MEAN * errors)
            doubt = 1 + _FEWEST_FIRST_RUNS / len(outcomes)  # a few runs can agree by chance
            return len(outcomes) >= most or bool(np.all(is_plain | (doubt * errors < error)))

        first = min(_ENOUGH_NODES / self.models[0].n, _ENOUGH_ROWS / point.m, _MOST_FIRST_RUNS)
        first = max(int(first), _FEWEST_FIRST_RUNS)
        return self.summarise(self._until(is_enough, point, first, _GROWTH_FOR_MEANS))

    def share(self, point: Point, most: int) -> np.ndarray:
        """About `most` outcomes, or fewer if it is plain whether enough of them meet the goal."""
        level = self.goal.level

        def is_enough(outcomes: np.ndarray) -> bool:
            error = np.sqrt(level * (1 - level) / len(outcomes))
            gap = self.summarise(outcomes).met - level
            return len(outcomes) >= most or abs(gap) > _PLAIN_SHARE * error

        return self._until(is_enough, point, _FIRST_RUNS_FOR_A_SHARE, _GROWTH_FOR_A_SHARE)

    def outcomes(self, point: Point, runs: range) -> np.ndarray:
        """(runs, 4), with the columns that goal.py names."""
        spec = self.spec.with_lam(point.lam)
        start = time.process_time()
        first = self._run(spec, point.m, runs[0])
        with limit_threads(1 if time.process_time() - start < _LEAST_THREADED_SECONDS else None):
            others = map_threads(lambda run: self._run(spec, point.m, run), runs[1:])
        return np.array([first, *others])

    def summarise(self, outcomes: np.ndarray) -> Summary:
        return self.goal.summarise(outcomes, len(self.models))

    def _until(
        self, is_enough: Callable[[np.ndarray], bool], point: Point, first: int, growth: float
    ) -> np.ndarray:
        outcomes = self.outcomes(point, range(self._in_whole_turns(first)))
        while not is_enough(outcomes):
            more = range(len(outcomes), self._in_whole_turns(int(growth * len(outcomes))))
            outcomes = np.vstack((outcomes, self.outcomes(point, more)))
        return outcomes

    def _in_whole_turns(self, runs: int) -> int:
        """Once every model has had a run, each gets as many, which takes out their differences."""
        models = len(self.models)
        return runs if runs < models else models * ceil(runs / models)

    @cached_property
    def _strong_models(self) -> list[IsingModel]:
        """Each model's edges that matter."""
        least = self.goal.min_coupling
        return [IsingModel(thresholded(model.couplings, least)) for model in self.models]

    def _run(self, spec: Spec, m: int, run: int) -> list[float]:
        place = run % len(self.models)
        model = self.models[place]
        random = np.random.default_rng([*self.seed, run])
        nodes = np.sort(random.permutation(model.n)[:_MOST_NODES])
        # A share is of whole studies, but a mean over nodes can do with some of them.
        chosen = nodes if spec.fits_single_nodes and not self.goal.level else None
        sample = self._draw(model, m, run, random)
        try:
            estimate = spec.fit(sample, chosen).couplings
        except ConvergenceError:  # a study that gives no network meets no goal
            return [0.0] * 4
        finally:
            self.on_run(m)
        of_all = score(model, estimate, chosen)
        of_strong = of_all
        if self.goal.min_coupling:
            of_strong = score(self._strong_models[place], estimate, chosen)
        return [
            of_all["precision"],
            of_strong["recall"],
            of_all["edge_precision_and"] == 1,
            of_strong["edge_recall_and"] == 1,
        ]

    def _draw(self, model: IsingModel, m: int, run: int, random: np.random.Generator) -> Sample:
        sampler = model.sampler()
        if sampler.evidence.method == "exact" and worth_counting(model.n, m):
            spins, counts = sampler.draw_counts(m, random)
            return Sample(spins, counts.astype(float))
        longest = self._kept.get(run)
        if longest and longest.m >= m:  # a shorter draw is the start of a longer one
            return Sample(Spins.from_bytes(longest.to_bytes(), m))
        spins = sampler.draw(m, random)
        if (run + 1) * spins.words.nbytes < _MOST_KEPT_BYTES:
            self._kept[run] = spins
        return Sample(spins)
