"""What the fit check measures in a table, straight from its bits."""

from functools import partial

import numpy as np

from pipeline.generative.statistics import Statistics
from pipeline.selection.cells import Cells
from pipeline.spins import Spins

_CELLS_AT_ONCE = 2**22  # 512 kB of bits
_ROUNDING = 1e-12  # in a share of the rows, or a variance


def shares_of_yes(cells: Cells) -> np.ndarray:
    """(N,), of the observed cells."""
    ups, downs = cells.tallies
    return ups / (ups + downs)


def row_sum_distribution(cells: Cells) -> np.ndarray:
    """(N + 1,): the share of rows with at most so many yeses."""
    return np.bincount(cells.row_sums(), cells.row_weights, cells.n + 1).cumsum() / cells.size


def correlations(cells: Cells, pairs: np.ndarray) -> np.ndarray:
    """Of the (2, pairs) columns, over the rows in which both are observed."""
    mean = partial(_mean_products, cells, pairs)
    first = mean([0])
    second = mean([1])
    variances = (1 - first**2) * (1 - second**2)
    return np.where(variances > _ROUNDING, mean([0, 1]) - first * second, np.nan) / np.sqrt(
        variances
    )


def third_moments(cells: Cells, triples: np.ndarray) -> np.ndarray:
    """Of the (3, triples) columns less their means, over the rows in which all are observed."""
    mean = partial(_mean_products, cells, triples)
    a, b, c = cells.means()[triples]
    of_pairs = a * mean([1, 2]) + b * mean([0, 2]) + c * mean([0, 1])
    of_singles = b * c * mean([0]) + a * c * mean([1]) + a * b * mean([2])
    return mean([0, 1, 2]) - of_pairs + of_singles - a * b * c


def _mean_products(cells: Cells, sets: np.ndarray, factors: list[int]) -> np.ndarray:
    """For each set of (members, sets) columns, the mean product of the members `factors`.

    It is taken over the rows in which all the members are observed.
    """
    if cells.gaps is None and len(factors) == 1:
        return cells.means()[sets[factors[0]]]

    def of_part(start: int) -> np.ndarray:
        part = sets[:, start : start + step]
        is_negative = np.bitwise_xor.reduce(cells.not_up.words[part[factors]])
        if cells.gaps is None:
            return 1 - 2 * _share_of_rows(cells, is_negative)
        is_missing = np.bitwise_or.reduce(cells.gaps.words[part])
        seen = 1 - _share_of_rows(cells, is_missing)
        negative = _share_of_rows(cells, is_negative & ~is_missing)
        return np.where(seen > _ROUNDING, seen - 2 * negative, np.nan) / seen

    step = max(1, _CELLS_AT_ONCE // cells.m)
    return np.concatenate([np.empty(0), *map(of_part, range(0, sets.shape[1], step))])


def _share_of_rows(cells: Cells, words: np.ndarray) -> np.ndarray:
    """For each line of (lines, words) bits, the rows' share of the weight where it is set."""
    marks = Spins(words, cells.m, len(words))
    if cells.weights is None:
        return marks.minus_counts() / cells.m
    return (1 - Statistics(marks, cells.weights / cells.size).moments) / 2
