"""The jobs of a study, which follow from its config alone.

Starting a job takes about a second, which is more than most fits and predictions take. So cheap
ones share a job, and costly ones get their own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeVar

from pipeline.data.storage import digest
from pipeline.errors import require
from pipeline.study.batches import Curve, Estimator, FitBatch, SampleBatch, Theory, TheoryBatch
from pipeline.study.config import Study
from pipeline.study.costs import Cost, curve_cost, fit_cost, in_turn, sample_cost
from pipeline.study.sources import source_digest
from pipeline.study.store import FIT, SAMPLE, THEORY
from pipeline.study.sweep import Contender, Sweep

MOST_JOBS = 50_000
_SHARED_SECONDS = 20  # of work in one job, beside which its start is negligible
_SHARED_BYTES = 2**28  # of samples in one file, which a job for another M would have to copy

Item = TypeVar("Item")


@dataclass(frozen=True)
class Job:
    path: str  # of its output
    batch: SampleBatch | FitBatch | TheoryBatch
    cost: Cost
    samples: "Job | None" = None  # the job that a fit needs first


@dataclass(frozen=True)
class Use:
    """What an experiment takes from a job: one contender's results at one N."""

    job: Job
    source: str  # "simulation", or a theory
    sweep: Sweep
    contender: Contender
    curve: Curve


class Layout:
    """`jobs` by the paths of their outputs, and the `uses` of each experiment."""

    def __init__(self, study: Study) -> None:
        self._seeds_per_job = study.seeds_per_job
        self.jobs: dict[str, Job] = {}
        self.uses = {
            experiment: [use for sweep in sweeps for use in self._plan(sweep)]
            for experiment, sweeps in study.sweeps.items()
        }

    def job_at(self, path: str) -> Job:
        """A cluster's node reads the config again, and so may find another."""
        require(path in self.jobs, "the config changed while the study ran; run it again")
        return self.jobs[path]

    def _plan(self, sweep: Sweep) -> Iterator[Use]:
        for n in sweep.sizes:
            for samples in self._sample_batches(sweep, n):
                yield from self._plan_fits(sweep, samples)
        for theory, sizes in sweep.theory_sizes.items():
            yield from self._plan_theory(sweep, theory, sizes)

    def _sample_batches(self, sweep: Sweep, n: int) -> Iterator[SampleBatch]:
        def batch(ms: Iterable[int], seeds: range) -> SampleBatch:
            return SampleBatch(graph=sweep.graph, n=n, ms=tuple(ms), seeds=tuple(seeds))

        seeds = range(sweep.experiment.seeds)
        size = self._seeds_per_job
        for ms in _packed(
            sorted(sweep.ms(n)),
            lambda m: sample_cost(batch([m], seeds[:size])).disk_bytes / _SHARED_BYTES,
        ):
            for first in seeds[::size]:
                yield batch(ms, seeds[first : first + size])

    def _plan_fits(self, sweep: Sweep, samples: SampleBatch) -> Iterator[Use]:
        n = samples.n
        place = {"n": n, "seeds": f"{samples.seeds[0]}-{samples.seeds[-1]}"}
        sampling = self._add(SAMPLE, sweep, place, samples, sample_cost(samples))
        most_nodes = sweep.experiment.nodes or n
        curves = []
        costs = {}
        for contender in sweep.contenders:
            nodes = most_nodes if most_nodes < n and contender.spec.fits_single_nodes else 0
            estimator = _estimator(contender, "fit", nodes)
            curves.append((contender, Curve(estimator=estimator, n=n, ms=samples.ms)))
            costs[estimator.key] = fit_cost(samples, contender.spec, nodes)
        # A user's class shares a job with no other code, since it may crash the process.
        for _, alike in groupby(curves, lambda pair: pair[0].outside_code):
            for group in _packed(
                alike, lambda pair: costs[pair[1].estimator.key].seconds / _SHARED_SECONDS
            ):
                estimators = {curve.estimator.key: curve.estimator for _, curve in group}
                batch = FitBatch(samples=samples, estimators=tuple(estimators.values()))
                cost = in_turn([costs[key] for key in estimators])
                job = self._add(FIT, sweep, place, batch, cost, sampling)
                yield from (Use(job, "simulation", sweep, *pair) for pair in group)

    def _plan_theory(self, sweep: Sweep, theory: Theory, sizes: Iterable[int]) -> Iterator[Use]:
        curves = [
            (each, Curve(estimator=_estimator(each, "theory"), n=n, ms=tuple(sorted(sweep.ms(n)))))
            for n in sizes
            for each in sweep.contenders
            if theory in each.spec.theories
        ]
        for group in _packed(
            curves, lambda pair: curve_cost(theory, pair[1]).seconds / _SHARED_SECONDS
        ):
            distinct = {(curve.estimator.key, curve.n): curve for _, curve in group}
            batch = TheoryBatch(graph=sweep.graph, theory=theory, curves=tuple(distinct.values()))
            cost = in_turn([curve_cost(theory, curve) for curve in batch.curves])
            job = self._add(THEORY, sweep, {"theory": theory}, batch, cost)
            yield from (Use(job, theory, sweep, *pair) for pair in group)

    def _add(
        self,
        pattern: str,
        sweep: Sweep,
        place: dict[str, Any],
        batch: SampleBatch | FitBatch | TheoryBatch,
        cost: Cost,
        samples: Job | None = None,
    ) -> Job:
        """Experiments that ask for the same batch get the same job."""
        graph = digest(sweep.graph.key, source_digest("sample"))[:12]
        path = pattern.format(graph=graph, batch=batch.key[:12], **place)
        job = self.jobs.setdefault(path, Job(path, batch, cost, samples))
        require(
            len(self.jobs) <= MOST_JOBS,
            f"the study needs more than the limit of {MOST_JOBS:,} jobs; raise seeds_per_job or "
            "sweep less",
        )
        return job


def _estimator(contender: Contender, stage: str, nodes: int = 0) -> Estimator:
    key = digest(contender.key, nodes, source_digest(stage))
    return Estimator(key=key, settings=contender.spec.settings, nodes=nodes)


def _packed(items: Iterable[Item], share: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Runs of items whose shares of a job add up to at most 1. A larger item is alone."""
    group: list[Item] = []
    total = 0.0
    for item in items:
        own = share(item)
        if group and total + own > 1:
            yield group
            group = []
            total = 0.0
        group.append(item)
        total += own
    if group:
        yield group
