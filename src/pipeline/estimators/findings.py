"""All that one fit of a table found, from which its tables and notes are made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.data.intake import Intake
from pipeline.selection.bootstrap import Stability
from pipeline.selection.cells import Cells
from pipeline.selection.columns import tie
from pipeline.selection.evidence import Evidence, weigh_evidence
from pipeline.selection.network import Network
from pipeline.selection.posterior.result import NodeSums
from pipeline.selection.select import Selected
from pipeline.selection.skips import Skip, confounded_pairs, find_skips
from pipeline.specs.selection import Selector

_STRONG = 0.5  # a weaker coupling does not come from separation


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
        """(N,): "separated", "copy", "set aside" or empty."""
        flags = np.full(self.cells.n, "", object)
        columns = self.selected.columns
        network = self.selected.network
        strong = network.keep(np.abs(network.couplings) > _STRONG)
        for ends in np.column_stack((strong.first, strong.second)):
            if not _has_every_combination(self.cells.take_columns(ends)):
                flags[ends] = "separated"
        flags[self.selected.separated] = "separated"
        for group in columns.copies():
            flags[group] = "copy"
        flags[columns.set_aside] = "set aside"
        return flags

    @cached_property
    def skips(self) -> list[Skip]:
        return find_skips(self.cells)

    @cached_property
    def evidence(self) -> Evidence | None:
        if not self.method.has_posterior:
            return None
        unknowable = confounded_pairs(self.skips, self.selected.network)
        return weigh_evidence(self.cells, self.selected, self.negligible, unknowable)

    @property
    def inflation(self) -> float:
        """How many rows it takes, for a typical pair, to be worth one independent row."""
        posterior = self.selected.posterior
        return 1.0 if posterior is None else posterior.dependence.typical

    @cached_property
    def node_sums(self) -> dict[str, NodeSums]:
        """The posteriors of strength and of expected influence; NaN for a column set aside."""
        posterior = self.selected.posterior
        columns = self.selected.columns
        if posterior is None:
            unknown = np.full(self.cells.n, np.nan)
            return dict.fromkeys(("strength", "expected_influence"), NodeSums(unknown, unknown))
        ties = columns.ties()
        tied = Network(ties.first, ties.second, tie(self.cells.size) * ties.scales, columns.signs)

        def on_all(sums: NodeSums, shares: np.ndarray, ties: np.ndarray) -> NodeSums:
            means, variances = (np.append(values, np.nan)[columns.stand_ins] for values in sums)
            return NodeSums(means * shares + tied.sum_at_nodes(ties), variances * shares**2)

        return {
            "strength": on_all(
                posterior.strengths(), np.abs(columns.shares), np.abs(tied.couplings)
            ),
            "expected_influence": on_all(posterior.influences(), columns.shares, tied.couplings),
        }


def _has_every_combination(pair: Cells) -> bool:
    """Whether two columns show all of yes-yes, yes-no, no-yes and no-no."""
    first, second = pair.unpack().T
    return all(np.any((first == a) & (second == b)) for a in (-1, 1) for b in (-1, 1))
