"""Recipes for models: a graph from `pipeline.topologies`, with couplings and fields."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from pipeline.choices import Distribution, Family, Signs
from pipeline.errors import require, require_count
from pipeline.models.model import STRONGEST_COUPLING, IsingModel
from pipeline.topologies import OWN_KEYS, TOPOLOGIES, Topology

MOST_EDGES = 10**7
_STRONGEST = STRONGEST_COUPLING / 10  # leaves a margin for the tail of Gaussian couplings


class GraphFamily(BaseModel):
    """A recipe for models of any size: a family of graphs, with its couplings and fields.

    Its keys are those of a graph in docs/config.md.

    >>> GraphFamily(family="grid", coupling=0.7, weak_links=1, weak_coupling=-0.4).build(16)
    IsingModel(16 spins, 32 edges)
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    family: Family
    degree: Annotated[float, Field(gt=0)] | None = None
    rewire: Annotated[float, Field(ge=0, le=1)] = 0.1
    coupling: Annotated[float, Field(gt=0, le=_STRONGEST)] = 0.4
    distribution: Distribution = "constant"
    spread: Annotated[float, Field(ge=0, le=1)] = 0.5
    signs: Signs | None = None
    weak_links: Annotated[int, Field(ge=0)] = 0
    weak_coupling: Annotated[float, Field(ge=-_STRONGEST, le=_STRONGEST)] | None = None
    field: Annotated[float, Field(ge=-20, le=20)] = 0.0
    field_sd: Annotated[float, Field(ge=0, le=20)] = 0.0

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        given = self.model_fields_set
        require(
            self.degree is None or TOPOLOGIES[self.family].default_degree,
            f"degree does not apply to the family {self.family}; remove it",
        )
        self._topology()  # its constructor checks the degree
        for key in given.intersection(OWN_KEYS):
            owners = [name for name, topology in TOPOLOGIES.items() if key in topology.own_keys]
            require(self.family in owners, f"{key} applies to {' and '.join(owners)} only")
        require(
            "spread" not in given or self.distribution == "uniform",
            "spread needs distribution: uniform",
        )
        require(
            self.weak_coupling or not self.weak_links,
            "weak_links needs weak_coupling, a number with its sign that is not 0",
        )
        require(
            self.weak_coupling is None or "weak_links" in given, "weak_coupling needs weak_links"
        )
        return self

    def _topology(self) -> Topology:
        return TOPOLOGIES[self.family](self)

    def mean_degree(self, n: int) -> float:
        """Return the mean number of neighbours: exact for a regular graph, and else for large N."""
        return self._topology().mean_degree(n)

    @property
    def sign_pattern(self) -> Signs:
        """`signs`, or its default for the distribution."""
        return self.signs or ("random" if self.distribution == "gaussian" else "positive")

    @property
    def has_fields(self) -> bool:
        """Whether the models have any field."""
        return bool(self.field or self.field_sd)

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one degree, one strength and no field, as the replica theory assumes."""
        has_one_strength = self.distribution == "constant" and not self.weak_links
        return self._topology().is_regular and has_one_strength and not self.has_fields

    def check_size(self, n: int) -> None:
        """Raise InputError unless the family has a graph of `n` spins."""
        require_count("N", n, least=2)
        require(
            n * self.mean_degree(n) / 2 <= MOST_EDGES,
            f"N = {n:,} is past the limit of {MOST_EDGES:,} edges",
        )
        self._topology().check_size(n)

    def build(self, n: int, seed: int | np.random.SeedSequence | None = None) -> IsingModel:
        """Draw a model of `n` spins."""
        self.check_size(n)
        n = int(n)
        random = np.random.default_rng(seed)
        ends = np.asarray(self._topology().edges(n, seed=int(random.integers(2**32))))
        couplings, fields = self.draw_parameters(n, len(ends), random)
        return IsingModel.from_edges(n, ends, couplings, fields)

    def draw_parameters(
        self, n: int, edges: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the (edges,) couplings and (N,) fields for a graph that is already drawn."""
        strengths = np.full(edges, self.coupling)
        if self.distribution == "uniform":
            strengths *= 1 + self.spread * random.uniform(-1, 1, edges)
        elif self.distribution == "gaussian":
            strengths *= np.abs(random.standard_normal(edges))
        signs = {"positive": [1], "negative": [-1], "random": [-1, 1]}[self.sign_pattern]
        couplings = strengths * random.choice(signs, edges)
        fields = random.normal(self.field, self.field_sd, n)
        if self.weak_links:
            require(
                self.weak_links <= edges,
                f"weak_links is {self.weak_links:,}, but the graph has {edges:,} edges",
            )
            couplings[random.choice(edges, self.weak_links, replace=False)] = self.weak_coupling
        return couplings, fields
