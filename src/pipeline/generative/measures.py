"""The statistics that the fit check compares, computed from a table's packed bits."""

from functools import partial

import numpy as np

from pipeline.generative.statistics import Statistics
from pipeline.selection.cells import Cells
from pipeline.spins import Spins

_CELLS_AT_ONCE = 2**22  # 512 kB of bits
_ROUNDING = 1e-12  # a proportion of the rows, or a variance, below this counts as zero


def prevalences(cells: Cells) -> np.ndarray:
    """Return each column's prevalence among its observed cells."""
    ups, downs = cells.tallies
    return ups / (ups + downs)


def row_sum_distribution(cells: Cells) -> np.ndarray:
    """Return the cumulative distribution of the sum score, at the scores 0 to N."""
    return np.bincount(cells.row_sums(), cells.row_weights, cells.n + 1).cumsum() / cells.size


def correlations(cells: Cells, pairs: np.ndarray) -> np.ndarray:
    """Return the correlation of each of the (2, pairs) `pairs`, where both columns are observed."""
    mean = partial(_mean_products, cells, pairs)
    first = mean([0])
    second = mean([1])
    variances = (1 - first**2) * (1 - second**2)
    return np.where(variances > _ROUNDING, mean([0, 1]) - first * second, np.nan) / np.sqrt(
        variances
    )


def third_moments(cells: Cells, triples: np.ndarray) -> np.ndarray:
    """Return the third central moment of the (3, triples) columns, where all are observed."""
    mean = partial(_mean_products, cells, triples)
    a, b, c = cells.means()[triples]
    of_pairs = a * mean([1, 2]) + b * mean([0, 2]) + c * mean([0, 1])
    of_singles = b * c * mean([0]) + a * c * mean([1]) + a * b * mean([2])
    return mean([0, 1, 2]) - of_pairs + of_singles - a * b * c


def _mean_products(cells: Cells, sets: np.ndarray, factors: list[int]) -> np.ndarray:
    """Return the mean product of the members `factors` of each of the (members, sets) `sets`.

    The mean is over the rows in which all the members of the set are observed.
    """
    if cells.missing is None and len(factors) == 1:
        return cells.means()[sets[factors[0]]]

    def of_part(start: int) -> np.ndarray:
        part = sets[:, start : start + step]
        is_negative = np.bitwise_xor.reduce(cells.not_up.words[part[factors]])
        if cells.missing is None:
            return 1 - 2 * _proportion_set(cells, is_negative)
        is_missing = np.bitwise_or.reduce(cells.missing.words[part])
        seen = 1 - _proportion_set(cells, is_missing)
        negative = _proportion_set(cells, is_negative & ~is_missing)
        return np.where(seen > _ROUNDING, seen - 2 * negative, np.nan) / seen

    step = max(1, _CELLS_AT_ONCE // cells.m)
    return np.concatenate([np.empty(0), *map(of_part, range(0, sets.shape[1], step))])


def _proportion_set(cells: Cells, words: np.ndarray) -> np.ndarray:
    """Return the weighted proportion of set bits in each packed column of `words`."""
    marks = Spins(words, cells.m, len(words))
    if cells.weights is None:
        return marks.minus_counts() / cells.m
    return (1 - Statistics(marks, cells.weights / cells.size).moments) / 2
