"""All that one fit of a table found, from which its tables and notes are made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pipeline.data.intake import Intake
from pipeline.selection.bootstrap import Stability
from pipeline.selection.cells import Cells
from pipeline.selection.columns import FEWEST_ROWS
from pipeline.selection.dependence import Dependence
from pipeline.selection.evidence import Evidence, Judge
from pipeline.selection.node_sums import MEASURES, NodeSums
from pipeline.selection.primary_units import PrimaryUnits
from pipeline.selection.select import Selected
from pipeline.selection.skips import Skip, confounded_pairs, find_skips
from pipeline.selection.ties import NO_TIES, Ties
from pipeline.specs.selection import Selector

_STRONG = 0.5  # a weaker coupling does not come from separation
_NEAR_COPY = 0.9  # the least correlation of two near-copies


@dataclass(frozen=True, eq=False)
class Findings:
    intake: Intake
    method: Selector
    selected: Selected
    stability: Stability | None
    negligible: float

    @property
    def cells(self) -> Cells:
        return self.intake.cells

    @cached_property
    def missing(self) -> np.ndarray:
        """(N,): the missing cells of each column."""
        return self.cells.column_gaps()

    @cached_property
    def flags(self) -> np.ndarray:
        """(N,): "separated", "tied", "copy", "set aside" or empty."""
        flags = np.full(self.cells.n, "", object)
        columns = self.selected.columns
        network = self.selected.network
        strong = network.keep(np.abs(network.couplings) > _STRONG)
        is_tied = np.zeros(self.cells.n, bool)
        is_tied[[node for tie in (*self.categories, *self.disjunctions) for node in tie]] = True
        strong = strong.keep(~(is_tied[strong.first] & is_tied[strong.second]))
        separated = strong.keep(self.cells.lack_a_combination(strong.first, strong.second))
        flags[np.concatenate((separated.first, separated.second, self.selected.separated))] = (
            "separated"
        )
        flags[is_tied] = "tied"
        for group in columns.copies():
            flags[group] = "copy"
        flags[columns.set_aside] = "set aside"
        return flags

    @property
    def _ties(self) -> Ties:
        return NO_TIES if self.selected.posterior is None else self.selected.posterior.ties

    @cached_property
    def categories(self) -> list[np.ndarray]:
        """The columns of each one-hot category."""
        fitted = self.selected.columns.fitted
        return sorted(
            (np.sort(fitted[own.levels.columns]) for own in self._ties.categories), key=min
        )

    @cached_property
    def disjunctions(self) -> list[np.ndarray]:
        """Each column that is the OR of others, followed by those."""
        fitted = self.selected.columns.fitted
        return [
            np.append(fitted[own.column], np.sort(fitted[own.inputs.columns]))
            for own in self._ties.disjunctions
        ]

    @cached_property
    def near_copies(self) -> list[np.ndarray]:
        """The sets of columns that very high correlations connect."""
        posterior = self.selected.posterior
        if posterior is None:
            return []
        # A pair that is so alike is in the regressions, which expect its counts nearly as they are.
        a, b, c, d = posterior.likelihoods.counts[posterior.inside].T
        margins = (a + b) * (c + d) * (a + c) * (b + d)
        are_near = ((a * d - b * c) ** 2 > _NEAR_COPY**2 * margins) & (a + b + c + d >= FEWEST_ROWS)
        if not are_near.any():
            return []
        ends = self.selected.columns.fitted[posterior.propagation.ends[:, are_near]]
        links = sparse.coo_array((np.ones(ends.shape[1]), ends), (self.cells.n, self.cells.n))
        labels = connected_components(links, directed=False)[1]
        return [np.flatnonzero(labels == label) for label in np.unique(labels[ends])]

    @cached_property
    def skips(self) -> list[Skip]:
        return find_skips(self.cells)

    @cached_property
    def judge(self) -> Judge | None:
        if not self.method.has_posterior:
            return None
        unknowable = confounded_pairs(self.skips, self.selected.network)
        return Judge(self.cells, self.selected, self.negligible, unknowable)

    @cached_property
    def evidence(self) -> Evidence | None:
        return None if self.judge is None else self.judge.pairs()

    @cached_property
    def dependence(self) -> Dependence:
        """The default method's design effects. For another, they are of a fit without edges."""
        if self.selected.posterior is not None:
            return self.selected.posterior.dependence
        cells = self.cells.take_columns(self.selected.columns.fitted)
        if cells.n < 2 or cells.size < FEWEST_ROWS:
            return Dependence.predicted(np.empty((cells.n, 0)), False)
        return Dependence.without_edges(cells)

    @property
    def effective_rows(self) -> float:
        """The effective sample size of a typical pair."""
        return self.cells.size / self.dependence.typical

    @property
    def primary_units(self) -> PrimaryUnits:
        return self.dependence.primary_units(self.cells)

    @cached_property
    def node_sums(self) -> dict[str, NodeSums]:
        """The posteriors of strength and of expected influence."""
        return {measure: NodeSums.of(self.selected, measure) for measure in MEASURES}
