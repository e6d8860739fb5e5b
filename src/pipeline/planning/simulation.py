"""Precision and recall by simulation, with as many data sets as a decision needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pipeline.jit import limit_threads, map_threads
from pipeline.models import IsingModel
from pipeline.selection.trial import run_trial
from pipeline.spins import Spins

_FIRST_RUNS = 4
_ENOUGH_NODES = 1000  # regressions, before their spread can be believed
_MOST_NODES = 1000  # of one data set
_LEAST_THREADED = 10**7  # N²M; smaller runs are mostly Python, and threads would queue
_MOST_KEPT_BYTES = 2**28


class Estimate(NamedTuple):
    precision: float
    recall: float
    precision_se: float
    recall_se: float


@dataclass
class Simulation:
    """Run r has the same seed at every M and λ, so that their differences are not noise."""

    models: Sequence[IsingModel]
    estimator: str
    fit_fields: bool
    seed: tuple[int, ...]
    _kept: dict[int, Spins] = field(default_factory=dict)

    def estimate(
        self, m: int, lam: float, error: float, goal: tuple[float, float] | None = None
    ) -> Estimate:
        """Add runs until each standard error is below `error`, or the side of `goal` is plain."""
        n = self.models[0].n
        scores: list[tuple[float, float]] = []
        runs = int(np.clip(min(_ENOUGH_NODES / n, 2e6 / m), _FIRST_RUNS, 50))
        while True:
            with limit_threads(1 if n * n * m < _LEAST_THREADED else None):
                scores += map_threads(lambda run: self._run(m, lam, run), range(len(scores), runs))
            means, errors = np.mean(scores, axis=0), np.std(scores, axis=0, ddof=1) / np.sqrt(runs)
            plain = np.abs(means - goal) > 4 * errors if goal else False
            if np.all(plain | (errors * (1 + 4 / runs) < error)):
                return Estimate(*means.tolist(), *errors.tolist())
            runs += runs // 2

    def _run(self, m: int, lam: float, run: int) -> tuple[float, float]:
        model, random = (
            self.models[run % len(self.models)],
            np.random.default_rng([*self.seed, run]),
        )
        nodes = np.sort(random.permutation(model.n)[:_MOST_NODES])
        longest = self._kept.get(run)
        if longest and longest.m >= m:  # a shorter draw is the start of a longer one
            spins = Spins.from_bytes(longest.to_bytes(), m)
        else:
            spins = model.sampler().draw(m, random)
            if (run + 1) * spins.words.nbytes < _MOST_KEPT_BYTES:
                self._kept[run] = spins
        scores = run_trial(model, spins, self.estimator, lam, self.fit_fields, nodes)
        return scores["precision"], scores["recall"]
