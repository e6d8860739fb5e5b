"""What rows are worth when they share a unit or follow each other in time.

The score of a pair is the sum over rows of the product of its two residuals. Split the rows' space
into bands: the means of units of each size, and frequencies. If column i has a_i times its fair
share of power in each band, the score's variance is Σ share · a_i · a_j times that of independent
rows (Bartlett 1935). That inflation divides the pair's log-likelihood.

The formula holds if the two columns vary apart from each other. Where whole rows persist, or units
differ in their couplings, the scores vary more, and a sample of pairs shows by how much.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, sparse

from pipeline.selection.cells import Cells
from pipeline.selection.sorting import sorted_runs

Residuals = Callable[[np.ndarray], np.ndarray]  # of those columns, as (columns, rows)

_CELLS_AT_ONCE = 2**21
_BANDS = 24  # of frequency, each wider than the last by a constant factor
_CLEAR = 4.5  # standard errors
_FAR_LAG = 1 / 20  # of the rows
_FEWEST_IN_A_SERIES = 40
_MATTERS, _MATTERS_TO_ONE = 1.15, 2.0  # a series that inflates less, for all or one, is let pass
_MOST_SAMPLED = 24  # columns
_CLUSTER_LENGTH = 20  # of a series, in multiples of the typical inflation
_FEWEST_CLUSTERS = 10


@dataclass(frozen=True, eq=False)
class Dependence:
    profiles: np.ndarray  # (N, bands): a_i · √share
    is_series: bool

    @property
    def is_independent(self) -> bool:
        return self.profiles.shape[1] == 1

    def inflations(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if self.is_independent:
            return np.ones(len(first))
        return np.maximum(np.einsum("pb,pb->p", self.profiles[first], self.profiles[second]), 1)

    @property
    def largest(self) -> float:
        """The inflation of the two columns that have the most."""
        first, second = np.argsort(np.square(self.profiles).sum(axis=1))[-2:, None]
        return float(self.inflations(first, second)[0])

    @property
    def typical(self) -> float:
        """The mean inflation over pairs."""
        n = len(self.profiles)
        products = np.square(self.profiles.sum(axis=0)).sum() - np.square(self.profiles).sum()
        return max(1.0, float(products) / (n * (n - 1)))


@dataclass(frozen=True, eq=False)
class Rows:
    """How a table's rows belong together."""

    cells: Cells

    def dependence(self, residuals: Residuals, is_fitted: bool) -> Dependence:
        """`is_fitted` says that the residuals are of a network, and not of the fields alone."""
        if self.cells.is_series is None and is_fitted and self._is_series(residuals):
            in_time = self._measure(residuals, is_series=True)
            apart = self._measure(residuals, is_series=False)
            if (
                in_time.typical > _MATTERS * apart.typical
                or in_time.largest > _MATTERS_TO_ONE * apart.largest
            ):
                return in_time
        return self._measure(residuals, bool(self.cells.is_series))

    def _measure(self, residuals: Residuals, is_series: bool) -> Dependence:
        if self.cells.units is None and not is_series:
            return Dependence(np.ones((self.cells.n, 1)), False)
        profiles = [self._profiles(block, is_series) for block in self._blocks(residuals)]
        dependence = Dependence(np.concatenate(profiles), is_series)
        excess = self._excess(residuals, dependence)
        return Dependence(dependence.profiles * np.sqrt(excess), is_series)

    def _excess(self, residuals: Residuals, dependence: Dependence) -> float:
        """The variance of some pairs' scores between clusters of rows, over the formula's."""
        cells = self.cells
        clusters = cells.units
        if clusters is None:
            length = min(_CLUSTER_LENGTH * dependence.typical, cells.m / _FEWEST_CLUSTERS)
            clusters = np.arange(cells.m) // max(1, int(length))
        count = min(cells.n, _MOST_SAMPLED, max(3, int(np.sqrt(4 * _CELLS_AT_ONCE / cells.m))))
        columns = np.linspace(0, cells.n - 1, count).astype(int)
        own = residuals(columns)[:, : cells.m]
        first, second = np.triu_indices(count, 1)
        weights = cells.row_weights
        scores = own[first] * own[second] / weights
        scores -= scores.sum(axis=1, keepdims=True) * (weights / cells.size)
        means, sizes = _means_by(clusters, scores, weights)
        inflations = dependence.inflations(columns[first], columns[second])
        # Pooling the sums lets the pairs that occur often, and so are measured well, count most.
        formula = inflations @ (scores**2 / weights).sum(axis=1)
        excess = np.square(means * sizes).sum() / (formula + 1e-300)
        noise = np.sqrt(2 / (len(first) * np.count_nonzero(sizes)))
        return float(excess) if excess > 1 + 3 * noise else 1.0

    def _blocks(self, residuals: Residuals) -> Iterator[np.ndarray]:
        n = self.cells.n
        m = self.cells.m
        step = max(1, _CELLS_AT_ONCE // m)
        for first in range(0, n, step):
            yield residuals(np.arange(first, min(n, first + step)))[:, :m]

    @cached_property
    def _order(self) -> np.ndarray | slice:
        """Each unit's rows together, in their own order."""
        return (
            slice(None) if self.cells.units is None else np.argsort(self.cells.units, kind="stable")
        )

    def _profiles(self, block: np.ndarray, is_series: bool) -> np.ndarray:
        m = block.shape[1]
        fair = (block**2 / self.cells.row_weights).sum(axis=1, keepdims=True) / m + 1e-300
        profiles = []
        within = block
        if self.cells.units is not None:
            means, sizes = _means_by(self.cells.units, block, self.cells.row_weights)
            within = block - means[:, self.cells.units] * self.cells.row_weights
            classes = np.unique(np.log2(np.maximum(sizes, 1)).astype(int), return_inverse=True)[1]
            powers, counts = _means_by(classes, means**2 * sizes, np.ones(len(sizes)))
            profiles.append(powers / fair * np.sqrt(counts / m))
        within = (within / np.sqrt(self.cells.row_weights))[:, self._order]
        if is_series:
            power = np.abs(fft.rfft(within)[:, 1:]) ** 2 / m
            bands = (np.log(np.arange(1, power.shape[1] + 1)) * (_BANDS / np.log(m))).astype(int)
            bands = np.unique(bands, return_inverse=True)[1]
            powers, counts = _means_by(bands, power, np.ones(len(bands)))
            profiles.append(powers / fair * np.sqrt(counts / counts.sum()))
        else:
            share = max(m - len(sizes), 1) / m
            profiles.append((within**2).mean(axis=1, keepdims=True) / fair / np.sqrt(share))
        return np.hstack(profiles)

    @cached_property
    def _neighbours_agree(self) -> bool:
        """A quick look at the bits, which clears most tables."""
        m = self.cells.m
        words = self.cells.not_up.words[: self.cells.n].view(np.uint64)
        downs = self.cells.not_up.minus_counts()
        following = np.bitwise_count(words & (words >> 1)).sum(axis=1)
        following += ((words[:, :-1] >> 63) & words[:, 1:]).sum(axis=1)
        excess = following - downs * (downs - 1) / m
        variances = m * (downs / m * (1 - downs / m)) ** 2 + 0.25
        scores = excess / np.sqrt(variances)
        return bool(scores.sum() > 3 * np.sqrt(len(scores)) or np.sum(scores > _CLEAR) > 1)

    @cached_property
    def _runs(self) -> np.ndarray:
        """Stretches of rows within which nothing that the table is sorted by changes."""
        runs = sorted_runs(self.cells)
        if self.cells.units is None:
            return runs
        return np.unique(
            runs * (self.cells.units.max() + 1) + self.cells.units, return_inverse=True
        )[1]

    def _is_series(self, residuals: Residuals) -> bool:
        """Whether neighbouring rows are alike, in a way that no sorting explains."""
        m = self.cells.m
        if m < _FEWEST_IN_A_SERIES or (self.cells.units is None and not self._neighbours_agree):
            return False
        lag = max(2, int(m * _FAR_LAG))
        pooled = np.zeros((3, m - lag))
        columns = 0
        for block in self._blocks(residuals):
            scaled = block / self.cells.row_weights
            scaled /= scaled.std(axis=1, keepdims=True) + 1e-300
            scaled -= _means_by(self._runs, scaled, np.ones(m))[0][:, self._runs]
            scaled = scaled[:, self._order]
            products = np.array(
                [scaled[:, :-lag] * scaled[:, k : m - lag + k] for k in (0, 1, lag)]
            )
            columns += int(_remembers(products).sum())
            pooled += products.sum(axis=1)
        return columns > 1 or bool(_remembers(pooled))


def _remembers(products: np.ndarray) -> np.ndarray:
    """From (3, …, rows) products at lags 0, 1 and far.

    Sorting by something outside the table leaves a weak likeness between rows that hardly fades
    with their distance. That of a series fades, or else is strong.
    """
    own, near, far = products.sum(axis=-1)
    is_clear = near > _CLEAR * np.sqrt(np.square(products[1]).sum(axis=-1)) + 1e-6
    return is_clear & ((far < near / 2) | (near > own / 2))


def _means_by(
    labels: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of (columns, items) `values`, already weighted: each label's means, and its weight."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    sizes = members @ weights
    return (members @ values.T).T / np.maximum(sizes, 1e-300), sizes
