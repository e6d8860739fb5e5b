"""A fitted network as lists, and the ways to merge node-wise regressions into one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.choices import Rule
from pipeline.solvers import Coefficients


class Network(NamedTuple):
    """Edges in increasing order, each once, with `first` < `second`."""

    first: np.ndarray  # (edges,)
    second: np.ndarray  # (edges,)
    couplings: np.ndarray  # (edges,)
    fields: np.ndarray  # (N,)

    @classmethod
    def without_edges(cls, fields: np.ndarray) -> "Network":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), fields)

    @classmethod
    def from_unordered(
        cls, ends: np.ndarray, others: np.ndarray, couplings: np.ndarray, fields: np.ndarray
    ) -> "Network":
        first = np.minimum(ends, others)
        second = np.maximum(ends, others)
        order = np.argsort(first * len(fields) + second)
        return cls(first[order], second[order], couplings[order], fields)

    @classmethod
    def from_matrix(cls, couplings: sparse.csr_array, fields: np.ndarray) -> "Network":
        upper = sparse.triu(couplings, format="coo")
        upper.eliminate_zeros()
        first, second = np.array(upper.coords, np.int64)
        return cls.from_unordered(first, second, upper.data, fields)

    def keep(self, edges: np.ndarray) -> "Network":
        return Network(self.first[edges], self.second[edges], self.couplings[edges], self.fields)

    def are_between(self, groups: np.ndarray | None) -> np.ndarray:
        """Mark the edges that join two of the (N,) `groups`, where −1 is in no group.

        Without groups, every edge counts.
        """
        if groups is None:
            return np.ones(len(self.first), bool)
        first, second = groups[self.first], groups[self.second]
        return (first != second) & (first >= 0) & (second >= 0)

    def between(self, groups: np.ndarray | None) -> "Network":
        return self.keep(self.are_between(groups))

    def sum_at_nodes(self, values: np.ndarray) -> np.ndarray:
        """Sum the (edges,) `values` over each node's edges."""
        n = len(self.fields)
        sums = np.bincount(self.first, values, n) + np.bincount(self.second, values, n)
        return sums.astype(float, copy=False)  # Without any edge, NumPy gives integers.

    def pulls(self, spins: np.ndarray) -> np.ndarray:
        """Return what its neighbours add to each node's local field, at the (N,) `spins`."""
        n = len(self.fields)
        on_first = np.bincount(self.first, self.couplings * spins[self.second], n)
        return on_first + np.bincount(self.second, self.couplings * spins[self.first], n)

    def node_sums(self) -> dict[str, np.ndarray]:
        """Return each node's strength and expected influence."""
        return {
            "strength": self.sum_at_nodes(np.abs(self.couplings)),
            "expected_influence": self.sum_at_nodes(self.couplings),
        }

    def fingerprint(self) -> bytes:
        """Return bytes that are equal for equal networks."""
        return b"".join(part.tobytes() for part in self)

    def to_matrix(self) -> sparse.csr_array:
        return self.as_regressions().to_matrix(len(self.fields))

    def as_regressions(self) -> Coefficients:
        """Return each node's regression on its neighbours."""
        owners = np.concatenate((self.second, self.first))
        neighbours = np.concatenate((self.first, self.second))
        order = np.argsort(owners, kind="stable")
        edges = order % max(1, len(self.first))
        starts = np.searchsorted(owners[order], np.arange(len(self.fields) + 1))
        return Coefficients(starts, neighbours[order], self.couplings[edges], self.fields)


def merge_regressions(
    regressions: Coefficients, rule: Rule, nodes: np.ndarray | None = None
) -> Network:
    """Average the two coefficients of each pair. Under the AND rule, both must be nonzero.

    If only `nodes` were regressed, an edge to any other node rests on its one coefficient.
    """
    n = len(regressions.fields)
    owners = np.repeat(np.arange(n), regressions.sizes)
    keys = np.minimum(owners, regressions.columns) * n + np.maximum(owners, regressions.columns)
    pairs, pair_of_entry, votes = np.unique(keys, return_inverse=True, return_counts=True)
    first, second = np.divmod(pairs, n)
    voters = 2 if nodes is None else np.isin(first, nodes).astype(int) + np.isin(second, nodes)
    couplings = np.bincount(pair_of_entry, regressions.values, len(pairs)) / voters
    is_edge = (couplings != 0) & ((votes == voters) | (rule == "or"))
    return Network(first, second, couplings, regressions.fields).keep(is_edge)
