"""What rows are worth when they share a unit or follow each other in time.

The score of a pair is the sum over rows of the product of its two residuals. Split the rows' space
into bands: the means of units of each size, and frequencies. If column i has a_i times its fair
share of power in each band, the score's variance is Σ share · a_i · a_j times that of independent
rows (Bartlett 1935). That inflation divides the pair's log-likelihood.

The formula holds if the two columns vary apart from each other. Where whole rows persist, or units
differ in their couplings, the scores vary more, and a sample of pairs shows by how much.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.residuals import Labelled, Residuals, renumbered
from pipeline.selection.series import SeriesTest

_BANDS = 24  # of frequency, each wider than the last by a constant factor
# A series is let pass, unless it inflates a typical pair by so much, or one pair by so much.
_MATTERS = 1.15
_MATTERS_TO_ONE = 2.0
_PAIRS_AT_ONCE = 2**12  # whose profiles stay in the cache

# The sample of pairs that checks the formula.
_FEWEST_SAMPLED = 3  # columns
_MOST_SAMPLED = 24
_MOST_SCORES = 2**22  # their pairs times the rows
_CLUSTER_LENGTH = 20  # of a series, in multiples of the typical inflation
_FEWEST_CLUSTERS = 10
_CLEAR_EXCESS = 3  # standard errors


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each pair's inflation, which is the inner product of its columns' profiles."""

    profiles: np.ndarray  # (N, bands): a_i · √share
    is_series: bool

    @property
    def is_independent(self) -> bool:
        return self.profiles.shape[1] == 1

    def inflations(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pairs,), each at least 1."""
        products = np.ones(len(first))
        for start in range(0, 0 if self.is_independent else len(first), _PAIRS_AT_ONCE):
            pairs = slice(start, start + _PAIRS_AT_ONCE)
            profiles = (self.profiles.take(ends[pairs], axis=0) for ends in (first, second))
            products[pairs] = np.einsum("pb,pb->p", *profiles)
        return np.maximum(products, 1)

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
        as_told = self._measure(residuals, bool(self.cells.is_series))
        if self.cells.is_series is None and is_fitted and self._series_test.passes(residuals):
            in_time = self._measure(residuals, is_series=True)
            if (
                in_time.typical > _MATTERS * as_told.typical
                or in_time.largest > _MATTERS_TO_ONE * as_told.largest
            ):
                return in_time
        return as_told

    def _measure(self, residuals: Residuals, is_series: bool) -> Dependence:
        if self.cells.units is None and not is_series:
            return Dependence(np.ones((self.cells.n, 1)), False)

        def of_part(blocks: Iterator[np.ndarray]) -> np.ndarray:
            return np.concatenate([self._profiles(block, is_series) for block in blocks])

        by_formula = Dependence(np.concatenate(residuals.map_parts(of_part)), is_series)
        excess = self._excess(residuals, by_formula)
        return Dependence(by_formula.profiles * np.sqrt(excess), is_series)

    def _profiles(self, block: np.ndarray, is_series: bool) -> np.ndarray:
        """(columns, bands), from the (columns, M) residuals."""
        m = self.cells.m
        weights = self.cells.row_weights
        fair = (block**2 / weights).sum(axis=1, keepdims=True) / m + 1e-300  # the power of a row
        profiles = []
        within = block  # what the units' means leave
        rows_within = m
        if units := self._units:
            means = units.means(block)
            within = block - means.take(units.labels, axis=1) * weights
            rows_within = max(m - len(units.sizes), 1)
            powers = self._unit_bands.means(means**2 * units.sizes)
            profiles.append(powers * np.sqrt(self._unit_bands.sizes / m))
        within = within / np.sqrt(weights)
        if is_series:
            spectrum = np.fft.rfft(within[:, self._order])[:, 1:]
            bands = self._frequency_bands
            powers = bands.means(np.abs(spectrum) ** 2 / m)
            profiles.append(powers * np.sqrt(bands.sizes / bands.sizes.sum()))
        else:
            profiles.append((within**2).mean(axis=1, keepdims=True) / np.sqrt(rows_within / m))
        return np.hstack(profiles) / fair

    def _excess(self, residuals: Residuals, by_formula: Dependence) -> float:
        """The variance of some pairs' scores between clusters of rows, over the formula's."""
        cells = self.cells
        weights = cells.row_weights
        clusters = self._units
        if clusters is None:
            length = min(_CLUSTER_LENGTH * by_formula.typical, cells.m / _FEWEST_CLUSTERS)
            clusters = Labelled(np.arange(cells.m) // max(1, int(length)), weights)
        affordable = max(_FEWEST_SAMPLED, int(np.sqrt(2 * _MOST_SCORES / cells.m)))
        columns = np.linspace(0, cells.n - 1, min(cells.n, _MOST_SAMPLED, affordable)).astype(int)
        sampled = residuals.of(columns)

        # Pooling the sums lets the pairs that occur often, and so are measured well, count most.
        observed = expected = 0.0
        for place in range(1, len(columns)):  # with each column before it
            scores = sampled[:place] * (sampled[place] / weights)
            scores -= scores.sum(axis=1, keepdims=True) * (weights / cells.size)
            inflations = by_formula.inflations(columns[:place], columns[[place] * place])
            observed += np.square(clusters.sums(scores)).sum()
            expected += inflations @ (scores**2 / weights).sum(axis=1)
        excess = observed / (expected + 1e-300)
        pairs = len(columns) * (len(columns) - 1) / 2
        error = np.sqrt(2 / (pairs * np.count_nonzero(clusters.sizes)))
        return float(excess) if excess > 1 + _CLEAR_EXCESS * error else 1.0

    @cached_property
    def _units(self) -> Labelled | None:
        units = self.cells.units
        return None if units is None else Labelled(units, self.cells.row_weights)

    @cached_property
    def _unit_bands(self) -> Labelled:
        """Of the units: a band for each doubling of their size."""
        assert self._units is not None
        return Labelled(renumbered(np.log2(np.maximum(self._units.sizes, 1)).astype(int)))

    @cached_property
    def _frequency_bands(self) -> Labelled:
        """Of the frequencies above 0."""
        m = self.cells.m
        logs = np.log(np.arange(1, m // 2 + 1))
        return Labelled(renumbered((logs * (_BANDS / np.log(m))).astype(int)))

    @cached_property
    def _order(self) -> np.ndarray | slice:
        """Each unit's rows together, in their own order."""
        units = self.cells.units
        return slice(None) if units is None else np.argsort(units, kind="stable")

    @cached_property
    def _series_test(self) -> SeriesTest:
        return SeriesTest(self.cells, self._order)
