"""A model's sufficient statistics on packed rows: every spin, and the product along every edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.jit import map_threads, split_work
from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.spins import BLOCK, Spins
from pipeline.spins.correlations import fill_combination, fill_signed_sums

_STEPS_PER_CELL = 0.5  # vector operations, which decide how the work is split among threads
# The factor on a stratum's variance in `log_partition_change`. It would be 1 for normal log-ratios
# of known variance. But a step is chosen on the same few rows that estimate the variance, and a
# stratum that grows more than was foreseen can swamp the model.
_VARIANCE_FACTOR = 8.0


@dataclass(frozen=True, eq=False)
class Statistics:
    """The sufficient statistics of weighted rows, as N + edges columns of ±1.

    The columns are in the order of the model's parameters: the spins, and then the edges' products.
    """

    columns: Spins
    weights: np.ndarray  # (rows,), which sum to 1
    is_exact: bool = False  # whether the rows are all the states, weighted by their probabilities

    @classmethod
    def of(
        cls, spins: Spins, first: np.ndarray, second: np.ndarray, weights: np.ndarray
    ) -> "Statistics":
        """Compute the statistics of `spins`, for the edges from `first` to `second`."""
        columns = Spins.all_up(spins.m, spins.n + len(first))
        columns.words[: spins.n] = spins.words[: spins.n]
        columns.words[spins.n : columns.n] = spins.words[first] ^ spins.words[second]
        return cls(columns, weights / weights.sum())

    @cached_property
    def moments(self) -> np.ndarray:
        """Each column's weighted mean, as a (parameters,) array."""
        return self._column_sums(self.weights)

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return np.inf if self.is_exact else float(1 / np.square(self.weights).sum())

    def among(self, rows: np.ndarray) -> "Statistics | None":
        """Return the statistics of the marked rows alone, or None if they have no weight."""
        weights = self.weights * rows
        return Statistics(self.columns, weights / weights.sum()) if weights.any() else None

    def variance_along(self, change: np.ndarray) -> float:
        """Return the variance over the rows of the columns' sum, weighted by `change`."""
        values = self._log_ratios(change)
        return float(np.sum(self.weights * (values - np.sum(self.weights * values)) ** 2))

    def tilted(self, change: np.ndarray) -> "Statistics":
        """Return the same rows, importance-weighted for this `change` of the parameters."""
        return Statistics(self.columns, self._reweight(self._log_ratios(change))[0])

    def _reweight(self, log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the weights times the ratios, normalised, and the log of the mean ratio."""
        logs = np.where(self.weights > 0, log_ratios, -np.inf)
        weights = self.weights * np.exp(logs - logs.max())
        return weights / weights.sum(), logs.max() + np.log(weights.sum())

    def log_partition_change(
        self, change: np.ndarray, strata: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Estimate by importance sampling what `change` adds to log Z, and the gradient of that.

        `strata` labels each row. The strata other than 0 have too few rows to be reweighted row by
        row. So each is reweighted as a whole, by the mean of its log-ratios plus a multiple of
        their variance.
        """
        totals = np.bincount(strata, self.weights)
        within = self.weights / np.where(totals > 0, totals, 1)[strata]
        logs = self._log_ratios(change)
        deviations = (logs - np.bincount(strata, within * logs)[strata]) * (strata > 0)
        variances = np.bincount(strata, within * deviations**2)[strata]
        weights, gain = self._reweight(logs - deviations + _VARIANCE_FACTOR * variances / 2)
        return gain, self._column_sums(weights * (1 + _VARIANCE_FACTOR * deviations))

    def _log_ratios(self, change: np.ndarray) -> np.ndarray:
        """Return what a `change` of the parameters adds to each row's log-weight."""
        rows = self.columns.m
        every = np.arange(self.columns.n)
        out = aligned_empty((round_up(rows, BLOCK),))

        def combine_part(blocks: slice) -> None:
            part = out[BLOCK * blocks.start : BLOCK * blocks.stop]
            fill_combination(self.columns.bytes, BLOCK // 8 * blocks.start, every, change, part)

        map_threads(combine_part, split_work(len(out) // BLOCK, self._steps))
        return out[:rows]

    def _column_sums(self, values: np.ndarray) -> np.ndarray:
        """Return Σ_rows values[row] · column[row], for each column."""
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
