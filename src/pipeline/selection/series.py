"""Whether neighbouring rows are alike, in a way that no sorting explains."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.residuals import Labelled, Residuals, renumbered
from pipeline.selection.sorting import sorted_runs

_FEWEST_ROWS = 40
_CLEAR = 4.5  # standard errors
_WORTH_A_LOOK = 3  # standard errors, of all columns together
_LEAST_VARIANCE = 0.25  # of a count of neighbours, so that one of a rare value is not clear alone
_FAR_LAG = 1 / 20  # of the rows
_ROUNDING = 1e-6  # in a sum of products


@dataclass(frozen=True, eq=False)
class SeriesTest:
    cells: Cells
    order: np.ndarray | slice  # of the rows in time

    def passes(self, residuals: Residuals) -> bool:
        """Whether two columns' residuals remember their past, or all columns' do together."""
        m = self.cells.m
        if m < _FEWEST_ROWS or (self.cells.units is None and not self._neighbours_agree):
            return False
        far = max(2, int(m * _FAR_LAG))
        runs = self._runs

        def of_part(blocks: Iterator[np.ndarray]) -> tuple[int, np.ndarray]:
            remembering = 0
            pooled = np.zeros((3, m - far))
            for block in blocks:
                scaled = block / self.cells.row_weights
                scaled /= scaled.std(axis=1, keepdims=True) + 1e-300
                scaled -= runs.means(scaled).take(runs.labels, axis=1)
                scaled = scaled[:, self.order]
                products = np.empty((3, len(block), m - far))
                for lag, out in zip((0, 1, far), products, strict=True):
                    np.multiply(scaled[:, :-far], scaled[:, lag : m - far + lag], out=out)
                remembering += int(_remembers(products).sum())
                pooled += products.sum(axis=1)
            return remembering, pooled

        remembering, pooled = zip(*residuals.map_parts(of_part), strict=True)
        return sum(remembering) > 1 or bool(_remembers(sum(pooled[1:], pooled[0])))

    @cached_property
    def _neighbours_agree(self) -> bool:
        """A quick look at the bits, which clears most tables: does a −1 tend to follow a −1?"""
        m = self.cells.m
        words = self.cells.not_up.words[: self.cells.n].view(np.uint64)
        downs = self.cells.not_up.minus_counts()
        following = np.bitwise_count(words & (words >> 1)).sum(axis=1)
        following += ((words[:, :-1] >> 63) & words[:, 1:]).sum(axis=1)  # from a word to the next
        excess = following - downs * (downs - 1) / m
        variances = m * (downs / m * (1 - downs / m)) ** 2 + _LEAST_VARIANCE
        scores = excess / np.sqrt(variances)
        together = scores.sum() / np.sqrt(len(scores))
        return bool(together > _WORTH_A_LOOK or np.sum(scores > _CLEAR) > 1)

    @cached_property
    def _runs(self) -> Labelled:
        """Stretches of one unit's rows, in which nothing that the table is sorted by changes."""
        runs = sorted_runs(self.cells)
        units = self.cells.units
        return Labelled(runs if units is None else renumbered(runs * (units.max() + 1) + units))


def _remembers(products: np.ndarray) -> np.ndarray:
    """From (3, …, rows) products at lags 0, 1 and far.

    Sorting by something outside the table leaves a weak likeness between rows that hardly fades
    with their distance. That of a series fades, or else is strong.
    """
    own, near, far = products.sum(axis=-1)
    is_clear = near > _CLEAR * np.sqrt(np.square(products[1]).sum(axis=-1)) + _ROUNDING
    return is_clear & ((far < near / 2) | (near > own / 2))
