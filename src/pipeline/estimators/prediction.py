"""How well the rest of a row predicts each of its cells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.selection.cells import Cells


class Predictor(NamedTuple):
    """A regression for each node."""

    couplings: sparse.csr_array  # (N, N); row i predicts node i
    fields: np.ndarray  # (N,)
    means: np.ndarray  # (N,): what a missing cell counts as when it predicts others
    effects: np.ndarray | None = None  # (N, C): of the covariates, on the fields
    nodes: np.ndarray | None = None  # those that have a regression, if not all do

    def local_fields(self, cells: Cells) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Block by block: the rows, their spins with 0 for a gap, and the field on each spin."""
        for spins, rows in cells.blocks_with_rows():
            fields = np.where(spins, spins, self.means) @ self.couplings.T + self.fields
            if cells.covariates is not None and self.effects is not None:
                fields += cells.covariates[rows] @ self.effects.T
            yield rows, spins, fields

    def log_score(self, cells: Cells) -> float:
        """The weighted mean log-probability of an observed cell."""
        nodes = slice(None) if self.nodes is None else self.nodes
        weights = cells.row_weights / cells.row_weights.max()
        loss = 0.0
        count = 0.0
        for rows, spins, fields in self.local_fields(cells):
            is_scored = spins[:, nodes] != 0
            # P(s | the rest) = 1 / (1 + exp(−2 s · field))
            losses = np.logaddexp(0, -2 * (spins * fields)[:, nodes])
            loss += weights[rows] @ (losses * is_scored).sum(axis=1)
            count += weights[rows] @ is_scored.sum(axis=1)
        return float(-loss / count)

    def predictability(self, cells: Cells) -> dict[str, np.ndarray]:
        """(N,) each: the share of right guesses, and the share of errors that they save.

        The errors are those of always guessing the commoner value (Haslbeck and Waldorp 2018).
        """
        right = np.zeros(cells.n)
        for rows, spins, fields in self.local_fields(cells):
            right += cells.row_weights[rows] @ (spins == np.where(fields > 0, 1, -1))
        rarer, commoner = np.sort(cells.tallies, axis=0)
        return {
            "accuracy": right / np.where(commoner > 0, rarer + commoner, np.nan),
            "predictability": (right - commoner) / np.where(rarer > 0, rarer, np.nan),
        }
