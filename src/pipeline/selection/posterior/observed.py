"""The table, as the default method's kernels take it."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, round_up
from pipeline.selection.cells import Cells
from pipeline.spins import Spins

ROWS_TOGETHER = 32  # rows are padded to a multiple of this: four vectors


class Observed(NamedTuple):
    """Its bits are (N or more, bytes), with eight rows to a byte."""

    not_up: np.ndarray  # bits, set where a cell is −1 or missing
    gaps: np.ndarray  # bits, set where a cell is missing; empty if none is
    left_out: np.ndarray  # bits, set where a node's regression skips the row; empty if none does
    weights: np.ndarray  # (padded rows,), and 0 in the padding
    means: np.ndarray  # (N,), of the observed cells
    covariates: np.ndarray  # (C, padded rows); the first is all ones, for the field
    gap_rows: np.ndarray  # (missing cells,): the row of each, column by column
    gap_starts: np.ndarray  # (N + 1,): where each column's begin

    @classmethod
    def of(cls, cells: Cells, forced: Spins | None) -> "Observed":
        gaps = np.empty((0, 0), np.uint8) if cells.gaps is None else cells.gaps.bytes
        left_out = gaps
        if forced is not None:
            left_out = forced.bytes | gaps if len(gaps) else forced.bytes
        weights = np.zeros(round_up(cells.m, ROWS_TOGETHER))
        weights[: cells.m] = cells.row_weights
        given = np.empty((cells.m, 0)) if cells.covariates is None else cells.covariates
        covariates = np.ones((1 + given.shape[1], len(weights)))
        covariates[1:, : cells.m] = given.T

        gap_starts = np.append(0, np.cumsum(cells.column_gaps()))
        gap_rows = np.empty(gap_starts[-1], np.int64)
        for j, bits in enumerate(gaps[: cells.n]):
            is_missing = np.unpackbits(bits, bitorder="little").view(bool)
            gap_rows[gap_starts[j] : gap_starts[j + 1]] = np.flatnonzero(is_missing)
        not_up = cells.not_up.bytes
        return cls(not_up, gaps, left_out, weights, cells.means(), covariates, gap_rows, gap_starts)


@inline
def bit(bits: np.ndarray, column: int, row: int) -> int:
    """1 if it is set, or else 0."""
    return at(bits, (column, row >> 3)) >> (row & 7) & 1
