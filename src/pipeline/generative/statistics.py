"""A model's sufficient statistics on packed rows: every spin, and the product along every edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.jit import map_threads, split_work
from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.spins import BLOCK, Spins
from pipeline.spins.correlations import fill_combination, fill_signed_sums

_STEPS_PER_CELL = 0.5  # for sharing out the work
# It would be 1 for normal log-ratios of known variance. But a step is chosen on the same few rows
# that estimate the variance, and a stratum that grows more than was foreseen can swamp the model.
_CAUTION = 8.0


@dataclass(frozen=True, eq=False)
class Statistics:
    """Weighted rows of N + edges columns of ±1. Parameters and moments are in the same order."""

    columns: Spins
    weights: np.ndarray  # (rows,), which sum to 1
    is_exact: bool = False  # the rows are all states, with their probabilities

    @classmethod
    def of(
        cls, spins: Spins, first: np.ndarray, second: np.ndarray, weights: np.ndarray
    ) -> "Statistics":
        """`first` and `second` are the edges' ends."""
        columns = Spins.all_up(spins.m, spins.n + len(first))
        columns.words[: spins.n] = spins.words[: spins.n]
        columns.words[spins.n : columns.n] = spins.words[first] ^ spins.words[second]
        return cls(columns, weights / weights.sum())

    @cached_property
    def moments(self) -> np.ndarray:
        """(parameters,): each column's mean."""
        return self._column_sums(self.weights)

    @cached_property
    def worth(self) -> float:
        """Kish's number of unweighted rows."""
        return np.inf if self.is_exact else float(1 / np.square(self.weights).sum())

    def among(self, rows: np.ndarray) -> "Statistics | None":
        """Of the marked rows alone, if they have any weight."""
        weights = self.weights * rows
        return Statistics(self.columns, weights / weights.sum()) if weights.any() else None

    def variance_along(self, change: np.ndarray) -> float:
        """Of the columns' sum, when weighted by a (parameters,) vector."""
        values = self._log_ratios(change)
        return float(np.sum(self.weights * (values - np.sum(self.weights * values)) ** 2))

    def tilted(self, change: np.ndarray) -> "Statistics":
        """The same rows, weighted as if their model's parameters had changed by so much."""
        return Statistics(self.columns, self._reweight(self._log_ratios(change))[0])

    def _reweight(self, log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights times the ratios, which again sum to 1, and the log of the mean ratio."""
        logs = np.where(self.weights > 0, log_ratios, -np.inf)
        weights = self.weights * np.exp(logs - logs.max())
        return weights / weights.sum(), logs.max() + np.log(weights.sum())

    def log_partition_change(
        self, change: np.ndarray, strata: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """What a change of the parameters adds to log Z, by importance sampling, and its gradient.

        The (rows,) `strata` other than 0 have too few rows to be reweighted one by one. Each is
        reweighted as a whole, by the mean of its log-ratios plus a multiple of their variance.
        """
        totals = np.bincount(strata, self.weights)
        within = self.weights / np.where(totals > 0, totals, 1)[strata]
        logs = self._log_ratios(change)
        deviations = (logs - np.bincount(strata, within * logs)[strata]) * (strata > 0)
        variances = np.bincount(strata, within * deviations**2)[strata]
        weights, gain = self._reweight(logs - deviations + _CAUTION * variances / 2)
        return gain, self._column_sums(weights * (1 + _CAUTION * deviations))

    def _log_ratios(self, change: np.ndarray) -> np.ndarray:
        """(rows,): what a change of the parameters adds to each row's log-weight."""
        rows = self.columns.m
        every = np.arange(self.columns.n)
        out = aligned_empty((round_up(rows, BLOCK),))

        def combine_part(blocks: slice) -> None:
            part = out[BLOCK * blocks.start : BLOCK * blocks.stop]
            fill_combination(self.columns.bytes, BLOCK // 8 * blocks.start, every, change, part)

        map_threads(combine_part, split_work(len(out) // BLOCK, self._steps))
        return out[:rows]

    def _column_sums(self, values: np.ndarray) -> np.ndarray:
        """(parameters,): Σ_rows values[row] · column[row]."""
        padded = np.zeros(round_up(len(values), 8))
        padded[: len(values)] = values
        every = np.arange(self.columns.n)
        out = np.empty(len(every))

        def sum_part(part: slice) -> None:
            fill_signed_sums(self.columns.bytes, every[part], padded, out[part])

        map_threads(sum_part, split_work(len(every), self._steps))
        return out

    @property
    def _steps(self) -> float:
        return _STEPS_PER_CELL * self.columns.m * self.columns.n
