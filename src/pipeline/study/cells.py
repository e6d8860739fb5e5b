"""Batches of cells, and the random streams that belong to the cells themselves."""

from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from pipeline.choices import Sampling
from pipeline.data.storage import digest
from pipeline.models import IsingModel
from pipeline.models.families import GraphFamily

MODEL_STREAM, ROWS_STREAM, NODES_STREAM, THEORY_STREAM = range(4)


class Graph(BaseModel):
    """All that decides a cell's model and rows, besides N, M and the cell's seed."""

    model_config = ConfigDict(frozen=True)

    recipe: dict[str, str | float]  # only what differs from the defaults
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
        return previous if previous and previous.fingerprint() == model.fingerprint() else model


class Batch(BaseModel):
    """The cells of one job. Fits need the later fields too; `estimator` is a loss or a method."""

    model_config = ConfigDict(frozen=True)

    graph: Graph
    n: int
    ms: tuple[int, ...]
    seeds: tuple[int, ...] = ()
    estimator: str = ""
    lam: float | None = None
    fit_fields: bool = False
    nodes: int = 0  # how many to regress; 0 for all
