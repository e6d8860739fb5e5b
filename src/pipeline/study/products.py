"""What a study shows its users: tables, figures and fitted data sets, and what each rests on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psutil

from pipeline.data.options import FitOptions
from pipeline.data.storage import digest, file_digest, provenance
from pipeline.study.config import Study
from pipeline.study.costs import dataset_cost, job_costs, require_affordable
from pipeline.study.layout import Job, plan_jobs, slug
from pipeline.study.sources import source_digest
from pipeline.study.superseded import STAMPS

STAMP = f"{STAMPS}/{{kind}}/{{name}}/{{digest}}"


def machine_memory_mb() -> int:
    return psutil.virtual_memory().total // 2**20


@dataclass
class Products:
    study: Study

    @cached_property
    def jobs(self) -> list[Job]:
        return plan_jobs(self.study)

    @cached_property
    def experiments(self) -> dict[str, str]:
        """Names by their file names."""
        return {slug(name): name for name in self.study.experiments}

    @cached_property
    def datasets(self) -> dict[str, FitOptions]:
        return {slug(name): options for name, options in self.study.datasets.items()}

    @cached_property
    def _data_digests(self) -> dict[str, str | None]:
        paths = {name: options.path for name, options in self.datasets.items()}
        return {name: file_digest(path) if path else None for name, path in paths.items()}

    def require_affordable(self, on_this_machine: bool) -> None:
        costs = [*job_costs(self.jobs).values(), *map(dataset_cost, self.datasets.values())]
        require_affordable(
            costs, self.study.max_cpu_hours, machine_memory_mb() if on_this_machine else None
        )

    def parts(self, name: str | None = None) -> list[dict[str, Any]]:
        """The files of one experiment or of all, with the labels that their rows take."""
        return [
            {
                "path": job.path,
                "experiment": job.experiment,
                "graph": job.sweep.name,
                "N": job.batch.n,
                "lam": job.batch.lam,
                "loss": job.batch.estimator,
                "source": job.source,
                "fit_fields": job.batch.fit_fields,
                "m_key": job.sweep.m_key,
                "m_values": job.sweep.ms(job.batch.n),
            }
            for job in self.jobs
            if name is None or job.experiment == self.experiments[name]
        ]

    def paths(self, name: str | None = None) -> list[str]:
        return list(dict.fromkeys(part["path"] for part in self.parts(name)))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What the tables record: all that decides their numbers, and nothing of how they ran."""
        graphs = [sweep.graph for sweeps in self.study.sweeps.values() for sweep in sweeps]
        files = {
            str(file): content
            for graph in graphs
            for file, content in zip(graph.files, graph.file_digests, strict=True)
        }
        return self.study.model_dump(
            mode="json", include={"seed", "experiments"}, exclude_defaults=True
        ) | {"file_digests": files}

    def stamp(self, kind: str, name: str) -> str:
        """An empty file, named for what a product rests on. Its rule deletes the earlier one.

        Products have fixed names, so this keeps them current without Snakemake's own records.
        """
        basis: list[Any]
        if kind == "datasets":
            basis = [
                self.datasets[name].model_dump(),
                self._data_digests[name],
                source_digest("pipeline.plots.report"),
            ]
        elif kind == "figures":
            basis = [
                self.parts(name),
                source_digest("pipeline.study.tables"),
                source_digest("pipeline.plots.comparison"),
            ]
        elif name == "config":
            basis = [self.study.model_dump()]
        else:
            basis = [self.settings, self.paths(), source_digest("pipeline.study.tables")]
        return STAMP.format(kind=kind, name=name, digest=digest(basis))

    def stamps(self) -> list[str]:
        """They must be targets, since Snakemake makes no missing input of a file that exists."""
        names = {
            "tables": ["config", *["results"] * bool(self.experiments)],
            "figures": self.experiments,
            "datasets": self.datasets,
        }
        return [self.stamp(kind, name) for kind in names for name in names[kind]]

    @property
    def record(self) -> dict[str, Any]:
        return provenance(self.settings) | {
            "config": self.study.model_dump(mode="json", exclude_defaults=True)
        }
