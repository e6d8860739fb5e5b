"""Sums over the rows of products of Pearson residuals, for all pairs of columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from pipeline.jit import kernel, map_threads
from pipeline.jit.functions import clip, exp
from pipeline.jit.lanes import at, choose, load, round_up, splat, square_root, store
from pipeline.selection.spike_slab.observed import Observed
from pipeline.selection.spike_slab.products import (
    SPARE_LINES,
    add_whole_products,
    allocate_lines,
)

_LARGEST_FIELD = 20.0  # beyond, a cell is certain to within rounding
_CELLS_AT_ONCE = 2**17  # 1 MB of residuals
_MOST_PARTS = 4  # of the rows, for threads; each has N × N sums of its own


class _Block(NamedTuple):
    """Some rows, with their weights w."""

    values: np.ndarray  # (N + spare, rows): √w x_j
    halves: np.ndarray  # (N + spare, rows): √w x_j (Σ_k x_k² / 2 − x_j²)
    fourths: np.ndarray  # (N, 8): Σ w x_j⁴, in eight parts


@dataclass(frozen=True, eq=False)
class PearsonResiduals:
    """Cell s of column j has x_j = (s − E[s]) / √(Var(s) · sizes[j]), and 0 if it is missing.

    So a weighted sum over the rows of x_i x_j is a correlation.
    """

    data: Observed
    shifts: np.ndarray  # (N, C), which give E[s]
    sizes: np.ndarray  # (N,): the weight of each column's observed cells

    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (N, N) correlations with a diagonal of 0, and the (N,) excess kurtoses."""
        n = len(self.sizes)

        def sum_part(starts: range) -> tuple[np.ndarray, np.ndarray]:
            products = np.zeros((n + SPARE_LINES, n + SPARE_LINES))
            fourths = np.zeros(n)
            for block in self._blocks(starts):
                add_whole_products(block.values, block.values, 0, n, products)
                fourths += block.fourths.sum(axis=1)
            return products, fourths

        parts = zip(*map_threads(sum_part, self._parts()), strict=True)
        products, fourths = (reduce(iadd, part) for part in parts)
        lower = products[:n, :n]
        np.fill_diagonal(lower, 0)
        return np.where(np.tri(n, dtype=bool), lower, lower.T), fourths * self.sizes - 3

    def same_row_products(self) -> np.ndarray:
        """Return Σ_rows w x_i x_j Σ_k x_k² below the diagonal, over k other than i and j.

        That is the part of the squared correlation matrix that pairs a row with itself.
        """
        n = len(self.sizes)

        def sum_part(starts: range) -> np.ndarray:
            products = np.zeros((n + SPARE_LINES, n + SPARE_LINES))
            for block in self._blocks(starts):
                add_whole_products(block.values, block.halves, 0, n, products)
                add_whole_products(block.halves, block.values, 0, n, products)
            return products

        return reduce(iadd, map_threads(sum_part, self._parts()))[:n, :n]

    @property
    def _block_length(self) -> int:
        """The rows of a block, chosen so that blocks are about equal and divide among the parts."""
        rows = len(self.data.weights)
        blocks = -(-rows * len(self.sizes) // _CELLS_AT_ONCE)
        return round_up(-(-rows // round_up(blocks, min(blocks, _MOST_PARTS))), 8)

    def _parts(self) -> list[range]:
        """Deal the blocks' first rows into parts that do not depend on the number of threads."""
        starts = range(0, len(self.data.weights), self._block_length)
        return [starts[part::_MOST_PARTS] for part in range(min(len(starts), _MOST_PARTS))]

    def _blocks(self, starts: range) -> Iterator[_Block]:
        """Yield one block, which is overwritten for each of the `starts`."""
        n = len(self.sizes)
        length = self._block_length
        block = _Block(allocate_lines(n, length), allocate_lines(n, length), np.empty((n, 8)))
        for start in starts:
            _fill_block(self.data, self.shifts, self.sizes, start, length, block)
            yield block


@kernel
def _fill_block(
    data: Observed, shifts: np.ndarray, sizes: np.ndarray, first_row: int, length: int, out: _Block
) -> None:
    """Overwrite `out` for `length` rows. Those past the table's end get 0."""
    n = len(sizes)
    for j in range(n):
        store(out.fourths, (j, 0), splat(0.0))
    for row in range(0, length, 8):
        table_row = min(first_row + row, len(data.weights) - 8)
        weight = load(data.weights, table_row) * (1.0 if table_row == first_row + row else 0.0)
        root = square_root(weight)
        squares = splat(0.0)
        for j in range(n):
            field = splat(0.0)
            for place in range(len(data.covariates)):
                field += at(shifts, (j, place)) * load(data.covariates, (place, table_row))
            field = clip(field, -_LARGEST_FIELD, _LARGEST_FIELD)
            # (s − tanh h) · cosh h is e^(−h) for +1, and −e^h for −1.
            sign = choose(at(data.not_up, (j, table_row >> 3)), -1.0, 1.0)
            x = exp(-1.0 * sign * field) * sign * (1 / np.sqrt(at(sizes, j)))
            if len(data.missing):
                x = choose(at(data.missing, (j, table_row >> 3)), 0.0, x)
            square = x * x
            squares += square
            store(out.values, (j, row), root * x)
            store(out.halves, (j, row), -1.0 * root * x * square)
            store(out.fourths, (j, 0), load(out.fourths, (j, 0)) + weight * square * square)
        for j in range(n):  # the other term of `halves` needs the sum over all columns
            term = 0.5 * squares * load(out.values, (j, row))
            store(out.halves, (j, row), load(out.halves, (j, row)) + term)
