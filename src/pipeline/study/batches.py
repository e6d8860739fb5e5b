"""The batch that each job is given, and the random streams, which no batching affects."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from pipeline.choices import LARGEST_ENUMERATED_UNASKED, Sampling
from pipeline.data.storage import digest
from pipeline.models import IsingModel
from pipeline.models.counting import worth_counting
from pipeline.models.families import GraphFamily

MODEL_STREAM, ROWS_STREAM, NODES_STREAM, THEORY_STREAM = range(4)

Theory = Literal["replica", "local"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Graph(_Frozen):
    """All that decides a simulated data set's model and rows, besides its N, M and seed."""

    recipe: dict[str, str | int | float]  # only what differs from the defaults
    temperature: float = 1.0  # no stream depends on it, so every temperature sees the same graphs
    files: tuple[Path, ...] = ()
    file_digests: tuple[str, ...] = ()
    redraw: bool = True
    sampler: Sampling = "auto"
    study_seed: int = 0

    @cached_property
    def family(self) -> GraphFamily:
        return GraphFamily.model_validate(self.recipe)

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump(exclude={"files"}))

    def stream(self, purpose: int, *coordinates: int) -> np.random.SeedSequence:
        identity = int(digest(self.recipe, self.file_digests, self.study_seed), 16)
        return np.random.SeedSequence(identity, spawn_key=(purpose, *coordinates))

    def counts_rows(self, n: int, m: int) -> bool:
        """Whether the rows are kept as the count of each pattern, which makes M free."""
        is_enumerated = self.sampler == "exact" or (
            self.sampler == "auto" and n <= LARGEST_ENUMERATED_UNASKED
        )
        return is_enumerated and worth_counting(n, m)

    def model(self, n: int, seed: int, previous: IsingModel | None = None) -> IsingModel:
        """Returns `previous` if it is the same model, whose sampler is ready."""
        if previous and not self.redraw:
            return previous
        stream = self.stream(MODEL_STREAM, n, seed * self.redraw)
        if self.files:
            from pipeline.data.networks import read_model  # pandas is slow to import

            model = read_model(*self.files, recipe=self.family, seed=stream)
        else:
            model = self.family.build(n, stream)
        if self.temperature != 1:
            model = IsingModel(model.couplings / self.temperature, model.fields / self.temperature)
        return previous if previous and previous.fingerprint() == model.fingerprint() else model


class Estimator(_Frozen):
    key: str  # a digest of all that decides its results, code included
    settings: dict[str, Any]  # of its specification
    nodes: int = 0  # how many to regress; 0 for all


class RecordKey(NamedTuple):
    """Names one fit or one prediction, among those of a graph."""

    estimator: str  # its key
    n: int
    m: int
    seed: int | None = None  # a prediction has none


class SampleBatch(_Frozen):
    """One simulated data set for each M and seed."""

    graph: Graph
    n: int
    ms: tuple[int, ...]
    seeds: tuple[int, ...]

    @property
    def key(self) -> str:
        return digest(self.graph.key, self.n, self.ms, self.seeds)


class FitBatch(_Frozen):
    """One fit for each estimator and data set."""

    samples: SampleBatch
    estimators: tuple[Estimator, ...]

    @property
    def key(self) -> str:
        return digest(self.samples.key, sorted(each.key for each in self.estimators))

    def record_keys(self) -> list[RecordKey]:
        return [
            RecordKey(estimator.key, self.samples.n, m, seed)
            for estimator in self.estimators
            for seed in self.samples.seeds
            for m in self.samples.ms
        ]


class Curve(_Frozen):
    """One estimator's predictions at one N, against M."""

    estimator: Estimator
    n: int
    ms: tuple[int, ...]


class TheoryBatch(_Frozen):
    graph: Graph
    theory: Theory
    curves: tuple[Curve, ...]

    @property
    def key(self) -> str:
        return digest(self.graph.key, self.theory, sorted(self.record_keys()))

    def record_keys(self) -> list[RecordKey]:
        return [
            RecordKey(curve.estimator.key, curve.n, m) for curve in self.curves for m in curve.ms
        ]
