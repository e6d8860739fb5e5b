"""A fit's residuals, a few columns at a time, and their means over labelled rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from pipeline.jit import map_threads

Result = TypeVar("Result")

_CELLS_AT_ONCE = 2**17  # 1 MB, which stays in the cache
_MOST_PARTS = 8  # of the columns, for threads; their number must not change the parts


@dataclass(frozen=True)
class Residuals:
    """Of a table of `m` rows and `n` columns: each cell less its expectation, times its weight."""

    padded: Callable[[np.ndarray], np.ndarray]  # of those columns, as (columns, m or more)
    m: int
    n: int

    def of(self, columns: np.ndarray) -> np.ndarray:
        """(columns, M)."""
        return self.padded(columns)[:, : self.m]

    def map_parts(self, function: Callable[[Iterator[np.ndarray]], Result]) -> list[Result]:
        """Cut the columns into parts, and call `function` with each one's (columns, M) blocks."""
        step = max(1, _CELLS_AT_ONCE // self.m)

        def of_part(columns: np.ndarray) -> Result:
            return function(self.of(columns[k : k + step]) for k in range(0, len(columns), step))

        parts = min(-(-self.n // step), _MOST_PARTS)
        return map_threads(of_part, np.array_split(np.arange(self.n), parts))


class Labelled:
    """Items that have labels from 0 on, and weights.

    Attributes
    ----------
    labels : (items,).
    sizes : (labels,), the weight of each label's items.
    """

    def __init__(self, labels: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.labels = labels
        self.sizes = np.bincount(labels, weights).astype(float)
        count = len(labels)
        self._members = sparse.csc_array((np.ones(count), labels, np.arange(count + 1)))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(columns, labels), from (columns, items)."""
        return (self._members @ values.T).T

    def means(self, values: np.ndarray) -> np.ndarray:
        """The same over `sizes`, for values that are weighted already."""
        return self.sums(values) / np.maximum(self.sizes, 1e-300)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """From 0 on, in the same order, and without a number that is not used."""
    return np.unique(labels, return_inverse=True)[1]
