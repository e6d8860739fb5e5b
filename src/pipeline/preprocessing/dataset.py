"""The data object."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.preprocessing.coding import Coding
from pipeline.preprocessing.covariates import Covariates, Term
from pipeline.preprocessing.weights import Weighting
from pipeline.selection.cells import Cells


@dataclass(frozen=True, eq=False)
class Dataset:
    """The M rows of a table that are used, in the table's order, and all that is known of them.

    Attributes
    ----------
    cells : the binary variables with their sampling design, as the numerical methods take them.
    coding : each variable's name, its column in the table, and the values that are yes and no.
    positions : (M,), where each row stood among the `given_rows` of the table.
    side : the (M,) values of each column of groups or covariates: floats, or text for categories.
    declared_numbers : the covariates that the user declared to be numbers.
    weighting : "counts" or "survey", if weights were given.
    notes, cautions : how the table was read, and signs that it was misread.
    covariates : how the side columns became `cells.covariates`, if they did.
    """

    cells: Cells
    coding: Coding
    positions: np.ndarray
    given_rows: int
    side: dict[Hashable, np.ndarray]
    declared_numbers: frozenset[Hashable]
    weighting: Weighting | None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    covariates: Covariates | None = None

    @property
    def names(self) -> Sequence[Hashable]:
        return self.coding.names

    def take_rows(self, rows: np.ndarray) -> "Dataset":
        """Keep the rows at these positions among the M, in this order and with any repeats."""
        return replace(
            self,
            cells=self.cells.take_rows(rows),
            positions=self.positions[rows],
            side={name: values[rows] for name, values in self.side.items()},
        )

    def adjusted_for(self, names: Sequence[Hashable]) -> "Dataset":
        """Make covariates of the side columns with these names."""
        if not names:
            return self
        terms = [
            Term.of(self.cells, name, self.side[name], name in self.declared_numbers)
            for name in names
        ]
        note = f"Each variable's field is adjusted for the covariates {', '.join(map(str, terms))}."
        adjusted = self.with_covariates(Covariates.of(terms, self.cells, self.side))
        return replace(adjusted, notes=(*self.notes, note))

    def with_covariates(self, covariates: Covariates | None) -> "Dataset":
        """Turn the side columns into a design matrix in a given way, such as an earlier fit's."""
        design = None if covariates is None else covariates.design(self.side)
        return replace(self, cells=replace(self.cells, covariates=design), covariates=covariates)
