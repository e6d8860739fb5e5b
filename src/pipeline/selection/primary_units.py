"""The primary sampling units, which variance estimates and bootstraps treat as independent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.selection.cells import Cells, renumbered
from pipeline.selection.residuals import Partition


@dataclass(frozen=True, eq=False)
class PrimaryUnits:
    """A table's clusters if it has any; or else the blocks of a series, or the single rows.

    Attributes
    ----------
    rows : the rows of each unit.
    strata : the units of each stratum. A table without strata has one.
    repeats : (units,), how many independent units each stands for. Only a counted row has over 1.
    """

    cells: Cells
    rows: Partition
    strata: Partition
    repeats: np.ndarray

    @classmethod
    def of(cls, cells: Cells, block_length: int = 1) -> "PrimaryUnits":
        """Without clusters, about `block_length` consecutive rows make a unit."""
        labels = cells.units
        if labels is None:
            labels = np.arange(cells.m) * (cells.m // block_length) // cells.m
            if cells.strata is not None and block_length > 1:
                labels = renumbered(labels, cells.strata)
        strata = np.zeros(labels.max() + 1, np.int64)
        if cells.strata is not None:
            strata[labels] = cells.strata
        are_rows = cells.units is None and block_length == 1
        repeats = cells.repeats if are_rows else np.ones(len(strata))
        return cls(cells, Partition(labels), Partition(strata), repeats)

    @property
    def count(self) -> int:
        return len(self.repeats)

    @cached_property
    def _stratum_sizes(self) -> np.ndarray:
        return np.bincount(self.strata.labels, self.repeats)

    @property
    def free_share(self) -> float:
        """The share of the units' degrees of freedom that the strata's means leave."""
        sizes = self._stratum_sizes
        return float(1 - np.count_nonzero(sizes > 1) / sizes.sum())

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(columns, units): the sums of the (columns, M) `values` over each unit's rows."""
        return self.rows.sums(values)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """(columns, units), whose sum of squares estimates the variance of the total of `values`.

        They are the units' totals less their stratum's mean, with the correction for its size. A
        unit that is alone in its stratum is compared with 0, the mean of a score.
        """
        totals = self.totals(values)
        sizes = self._stratum_sizes
        means = self.strata.sums(totals) * ((sizes > 1) / sizes)
        corrections = (sizes / np.maximum(sizes - 1, 1))[self.strata.labels]
        expected = means if len(sizes) == 1 else means.take(self.strata.labels, axis=1)
        return (totals - expected * self.repeats) * np.sqrt(corrections / self.repeats)

    def resampled(self, random: np.random.Generator) -> Cells:
        """A bootstrap sample of the units of each stratum. A cluster drawn twice becomes two."""
        draws = np.zeros(self.count, np.int64)
        for members in np.split(self.strata.order, np.cumsum(self.strata.sizes)[:-1]):
            size = round(self.repeats[members].sum())
            # With n draws, a stratum of n units would vary too little, by the factor (n − 1)/n. So
            # it gets n − 1 draws, as in Rao and Wu's bootstrap, and one of them counts twice.
            doubled = int(self.cells.strata is not None and size > 1)
            own = random.multinomial(size - doubled, self.repeats[members] / size)
            draws[members] = own + random.multinomial(doubled, own / own.sum())
        # Within a small stratum the units drawn are often all the same, and would show no variance.
        cells = replace(self.cells, strata=None)
        if self.repeats.max() > 1:
            return replace(cells, weights=draws.astype(float)).take_rows(np.flatnonzero(draws))
        drawn = random.permutation(np.repeat(np.arange(self.count), draws))
        rows, labels = self.rows.members(drawn)
        return cells.take_rows(rows, units=None if cells.units is None else labels)

    def thinned(self, dropped: float, random: np.random.Generator) -> Cells:
        """The table without this share of its units, and with the other rows in their order."""
        if self.repeats.max() > 1:
            counts = random.binomial(self.repeats.astype(np.int64), 1 - dropped).astype(float)
            counts[0] += not counts.any()
            return replace(self.cells, weights=counts).take_rows(np.flatnonzero(counts))
        kept = random.choice(self.count, max(1, round((1 - dropped) * self.count)), replace=False)
        return self.cells.take_rows(np.sort(self.rows.members(kept)[0]))
