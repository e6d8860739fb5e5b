"""A fit's residuals, a few columns at a time, and their sums over sets of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pipeline.jit import map_threads
from pipeline.selection.cells import Cells

Result = TypeVar("Result")

CELLS_AT_ONCE = 2**17  # 1 MB, which stays in the cache
_MOST_PARTS = 8  # of the columns, for threads; their number must not change the parts


@dataclass(frozen=True)
class Residuals:
    """Each cell less its expectation, times its weight, in a table of `m` rows and `n` columns."""

    padded: Callable[[np.ndarray], np.ndarray]  # of those columns, as (columns, m or more)
    m: int
    n: int

    @classmethod
    def without_edges(cls, cells: Cells) -> "Residuals":
        """Return what the columns' means, and a linear regression on the covariates, leave."""
        means = cells.means()

        def of_columns(columns: np.ndarray) -> np.ndarray:
            spins = cells.spins_of(columns)
            weights = (
                cells.row_weights if cells.missing is None else np.abs(spins) * cells.row_weights
            )
            residuals = (spins - means[columns, None]) * weights
            if cells.covariates is not None:  # They are uncorrelated, and have unit variance.
                effects = residuals @ cells.covariates / (weights.sum(-1, keepdims=True) + 1e-300)
                residuals -= effects @ cells.covariates.T * weights
            return residuals

        return cls(of_columns, cells.m, cells.n)

    def of(self, columns: np.ndarray) -> np.ndarray:
        """Return the residuals of these columns, as (columns, M)."""
        return self.padded(columns)[:, : self.m]

    def map_parts(self, function: Callable[[Iterator[np.ndarray]], Result]) -> list[Result]:
        """Cut the columns into parts, and call `function` with each one's (columns, M) blocks."""
        step = max(1, CELLS_AT_ONCE // self.m)

        def of_part(columns: np.ndarray) -> Result:
            return function(self.of(columns[k : k + step]) for k in range(0, len(columns), step))

        parts = min(-(-self.n // step), _MOST_PARTS)
        return map_threads(of_part, np.array_split(np.arange(self.n), parts))


class Partition:
    """Items in sets, by their (items,) `labels`. These run from 0 and skip no number."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        self.sizes = np.bincount(labels)
        self._is_in_order = bool(np.all(labels[1:] >= labels[:-1]))
        self._starts = np.cumsum(self.sizes) - self.sizes

    @cached_property
    def order(self) -> np.ndarray:
        """The positions of the items, set by set."""
        return np.argsort(self.labels, kind="stable")

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The (columns, sets) sums of the (columns, items) `values`."""
        if not self._is_in_order:
            values = values.take(self.order, axis=1)
        are_single = len(self.sizes) == len(self.labels)
        return values if are_single else np.add.reduceat(values, self._starts, axis=1)

    def members(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items of these sets in turn, and for each item the place of its set in `sets`."""
        sizes = self.sizes[sets]
        places = np.repeat(np.arange(len(sets)), sizes)
        shifts = self._starts[sets] - (np.cumsum(sizes) - sizes)
        return self.order[np.arange(len(places)) + shifts[places]], places
