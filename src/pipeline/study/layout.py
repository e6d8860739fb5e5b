"""Where each batch's files live, and which batches a study needs.

A path spells out all that its file depends on, code included. So two configs can share a folder
and reuse each other's work without mixing it, and a job can be rebuilt from its path alone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.data.storage import digest
from pipeline.errors import require
from pipeline.study.cells import Batch
from pipeline.study.config import Study, Sweep
from pipeline.study.sources import source_digest

WORK = "results/work"
MOST_JOBS = 50_000
_MS_PER_JOB = 12

_SIZES = "graph={graph}/N={n}/M={ms}"
_ESTIMATOR = "{estimator}_lam={lam}_fields={fit_fields}_nodes={nodes}"
_CODE = {stage: source_digest(f"pipeline.study.{stage}") for stage in ("sample", "fit", "theory")}
_SIMULATED = f"{WORK}/simulation-{_CODE['sample']}/{_SIZES}/seeds={{seeds}}"
SAMPLE = f"{_SIMULATED}/sample.npz"
FIT = f"{_SIMULATED}/fit-{_CODE['fit']}/{_ESTIMATOR}.parquet"
THEORY = f"{WORK}/theory-{_CODE['theory']}/{{source}}/{_ESTIMATOR}/{_SIZES}/prediction.parquet"


def slug(name: str) -> str:
    """A user's name, as a file name that is safe in a path and in a shell."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    return f"{re.sub('[^A-Za-z0-9]+', '_', name).strip('_')[:40] or 'name'}-{digest(name)[:6]}"


@dataclass(frozen=True)
class Job:
    """A file of results, and the experiment's graph that it serves."""

    path: str
    source: str
    batch: Batch
    experiment: str
    sweep: Sweep


def batch_at(study: Study, wildcards: Mapping[str, str]) -> Batch:
    """The reverse of `_path`."""
    graphs = {sweep.graph.key: sweep.graph for sweeps in study.sweeps.values() for sweep in sweeps}
    require(wildcards["graph"] in graphs, "the config changed while the study ran; run it again")
    values = {key: value for key, value in wildcards.items() if value != "None"}
    lists = {key: _parse(key, values[key]) for key in ("ms", "seeds") if key in values}
    return Batch.model_validate(values | lists | {"graph": graphs[wildcards["graph"]]})


def _path(pattern: str, batch: Batch, source: str = "") -> str:
    seeds = f"{batch.seeds[0]}-{batch.seeds[-1]}" if batch.seeds else ""
    texts = {
        "graph": batch.graph.key,
        "ms": "_".join(map(str, batch.ms)),
        "seeds": seeds,
        "source": source,
    }
    return pattern.format_map(vars(batch) | texts)


def _parse(key: str, text: str) -> tuple[int, ...]:
    numbers = tuple(map(int, re.split("[-_]", text)))
    return tuple(range(numbers[0], numbers[1] + 1)) if key == "seeds" else numbers


class _Batches:
    """Cuts values into batches, preferring the batches that exist or that are already planned."""

    def __init__(self) -> None:
        self.known: dict[str, set[tuple[int, ...]]] = defaultdict(set)

    def cover(
        self,
        pattern: str,
        batch: Batch,
        key: str,
        wanted: Sequence[int],
        size: int,
        source: str = "",
    ) -> list[Batch]:
        prefix = _path(pattern.partition(f"{{{key}}}")[0], batch, source)
        if prefix not in self.known:
            folder, _, label = prefix.rpartition("/")
            names = [path.name.removeprefix(label) for path in Path(folder).glob(f"{label}*")]
            self.known[prefix] = {
                _parse(key, name) for name in names if re.fullmatch(r"\d+([-_]\d+)*", name)
            }
        groups, left = [], set(wanted)
        for group in sorted(self.known[prefix], key=lambda group: (-len(group), group)):
            if left.issuperset(group):
                groups.append(group)
                left -= set(group)
        fresh: list[list[int]] = []
        for value in sorted(left):
            joins = (
                fresh and len(fresh[-1]) < size and (key != "seeds" or value == fresh[-1][-1] + 1)
            )
            if not joins:
                fresh.append([])
            fresh[-1].append(value)
        groups += map(tuple, fresh)
        self.known[prefix].update(groups)
        return [batch.model_copy(update={key: group}) for group in sorted(groups)]

    def count(self) -> int:
        return sum(map(len, self.known.values()))


def plan_jobs(study: Study) -> list[Job]:
    """Every fit and prediction. Planned until it is stable, so that a second run finds the same."""
    batches, known = _Batches(), -1
    while known != batches.count():
        known, jobs = batches.count(), []
        for experiment, sweeps in study.sweeps.items():
            for sweep in sweeps:
                for path, source, batch in _sweep_jobs(sweep, batches, study.seeds_per_job):
                    jobs.append(Job(path, source, batch, experiment, sweep))
                    require(
                        len(jobs) <= MOST_JOBS,
                        f"the study needs more than the limit of {MOST_JOBS:,} jobs; raise "
                        "seeds_per_job or sweep less",
                    )
    return jobs


def _sweep_jobs(
    sweep: Sweep, batches: _Batches, seeds_per_job: int
) -> Iterator[tuple[str, str, Batch]]:
    experiment = sweep.experiment
    lassos: list[dict[str, object]] = [
        {"estimator": loss, "lam": lam, "fit_fields": sweep.fit_fields}
        for loss in experiment.loss
        for lam in sweep.lams
    ]
    for n in sweep.sizes:
        nodes = experiment.nodes if experiment.nodes and experiment.nodes < n else 0
        fits = [lasso | {"nodes": nodes} for lasso in lassos]
        fits += [{"estimator": method, "fit_fields": True} for method in experiment.methods]
        for part in batches.cover(
            SAMPLE, Batch(graph=sweep.graph, n=n, ms=()), "ms", list(sweep.ms(n)), _MS_PER_JOB
        ):
            for sample in batches.cover(
                SAMPLE, part, "seeds", range(experiment.seeds), seeds_per_job
            ):
                for batch in (sample.model_copy(update=fit) for fit in fits):
                    yield _path(FIT, batch), "simulation", batch
    for source, sizes in sweep.theory_sizes.items():
        for n in sizes:
            for lasso in lassos:
                whole = Batch(graph=sweep.graph, n=n, ms=()).model_copy(update=lasso)
                for batch in batches.cover(
                    THEORY, whole, "ms", list(sweep.ms(n)), _MS_PER_JOB, source
                ):
                    yield _path(THEORY, batch, source), source, batch
