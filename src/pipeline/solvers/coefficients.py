"""Many regressions' coefficients, as sparse rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.jit import inline


class Coefficients(NamedTuple):
    """Sparse rows in CSR order, one for each regression, with their fields."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    fields: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def take(self, rows: np.ndarray) -> "Coefficients":
        sizes = self.sizes[rows]
        starts = _starts(sizes)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], sizes)
        return Coefficients(starts, self.columns[entries], self.values[entries], self.fields[rows])

    def to_matrix(self, n: int, nodes: np.ndarray | None = None) -> sparse.csr_array:
        """The (N, N) matrix that has these as its rows `nodes`, which are increasing."""
        starts = self.starts
        if nodes is not None and len(nodes) < n:
            starts = starts[np.searchsorted(nodes, np.arange(n + 1))]
        return sparse.csr_array((self.values, self.columns, starts), shape=(n, n))

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array, fields: np.ndarray) -> "Coefficients":
        return cls(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, fields
        )

    @classmethod
    def zeros(cls, count: int) -> "Coefficients":
        return cls(
            np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0), np.zeros(count)
        )

    @classmethod
    def stack(cls, parts: "list[Coefficients]") -> "Coefficients":
        if len(parts) == 1:
            return parts[0]
        pieces = zip(*((part.sizes, *part[1:]) for part in parts), strict=True)
        sizes, columns, values, fields = map(np.concatenate, pieces)
        return cls(_starts(sizes), columns, values, fields)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(sizes)))


@inline
def load_solution(
    source: Coefficients, row: int, n: int, with_field: bool, columns: np.ndarray, beta: np.ndarray
) -> int:
    """Copy one regression's columns and coefficients, the field first, and return their number."""
    columns[0], beta[0] = n, source.fields[row]
    size = 1 if with_field else 0
    for entry in range(source.starts[row], source.starts[row + 1]):
        columns[size], beta[size] = source.columns[entry], source.values[entry]
        size += 1
    return size
