"""The jobs of a study, which follow from its config alone.

Starting a job takes about a second, which is more than most fits and predictions take. So cheap
ones share a job, and costly ones get their own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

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


class _Task(NamedTuple):
    contender: Contender
    curve: Curve
    cost: Cost


class _Group:
    """Tasks that share a job. Contenders that differ only in name are computed once."""

    def __init__(self, tasks: list[_Task]) -> None:
        self._tasks = tasks
        distinct = {(task.curve.estimator.key, task.curve.n): task for task in tasks}.values()
        self.curves = tuple(task.curve for task in distinct)
        self.cost = in_turn([task.cost for task in distinct])

    def uses(self, job: Job, source: str, sweep: Sweep) -> Iterator[Use]:
        return (Use(job, source, sweep, task.contender, task.curve) for task in self._tasks)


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
            for ms in self._shared_ms(sweep, n):
                yield from self._plan_fits(sweep, n, ms)
        for theory, sizes in sweep.theory_sizes.items():
            yield from self._plan_theory(sweep, theory, sizes)

    def _sample_batch(self, sweep: Sweep, n: int, ms: list[int], first: int = 0) -> SampleBatch:
        seeds = range(first, min(first + self._seeds_per_job, sweep.experiment.seeds))
        return SampleBatch(graph=sweep.graph, n=n, ms=tuple(ms), seeds=tuple(seeds))

    def _shared_ms(self, sweep: Sweep, n: int) -> Iterator[list[int]]:
        def share(m: int) -> float:
            return sample_cost(self._sample_batch(sweep, n, [m])).disk_bytes / _SHARED_BYTES

        return _packed(sorted(sweep.ms(n)), share)

    def _plan_fits(self, sweep: Sweep, n: int, ms: list[int]) -> Iterator[Use]:
        full = self._sample_batch(sweep, n, ms)
        tasks = []
        for contender in sweep.contenders:
            nodes = sweep.nodes(contender, n)
            curve = Curve(estimator=_estimator(contender, "fit", nodes), n=n, ms=full.ms)
            tasks.append(_Task(contender, curve, fit_cost(full, contender.spec, nodes)))
        groups = list(_sharing_jobs(tasks))
        for first in range(0, sweep.experiment.seeds, self._seeds_per_job):
            samples = self._sample_batch(sweep, n, ms, first)
            place = {"n": n, "seeds": f"{first}-{samples.seeds[-1]}"}
            sampling = self._add(SAMPLE, sweep, place, samples, sample_cost(samples))
            for group in groups:
                estimators = tuple(curve.estimator for curve in group.curves)
                batch = FitBatch(samples=samples, estimators=estimators)
                cost = group.cost.for_a_share(len(samples.seeds) / len(full.seeds))
                job = self._add(FIT, sweep, place, batch, cost, sampling)
                yield from group.uses(job, "simulation", sweep)

    def _plan_theory(self, sweep: Sweep, theory: Theory, sizes: Iterable[int]) -> Iterator[Use]:
        tasks = []
        for n in sizes:
            ms = tuple(sorted(sweep.ms(n)))
            for contender in sweep.contenders:
                if theory in contender.spec.theories:
                    curve = Curve(estimator=_estimator(contender, "theory"), n=n, ms=ms)
                    tasks.append(_Task(contender, curve, curve_cost(theory, curve)))
        for group in _sharing_jobs(tasks):
            batch = TheoryBatch(graph=sweep.graph, theory=theory, curves=group.curves)
            job = self._add(THEORY, sweep, {"theory": theory}, batch, group.cost)
            yield from group.uses(job, theory, sweep)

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


def _sharing_jobs(tasks: list[_Task]) -> Iterator[_Group]:
    """A user's class shares a job with no other code, since it may crash the process."""
    for _, alike in groupby(tasks, lambda task: task.contender.outside_code):
        yield from map(_Group, _packed(alike, lambda task: task.cost.seconds / _SHARED_SECONDS))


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
