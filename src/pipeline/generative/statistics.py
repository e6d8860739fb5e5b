"""A model's sufficient statistics on packed rows: every spin, and the product along every edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.jit import map_threads, split_work
from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.spins import BLOCK, Spins
from pipeline.spins.correlations import fill_combination, fill_signed_sums

_STEPS_PER_CELL = 0.5  # for sharing out the work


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

    def covariance_times(self, change: np.ndarray) -> np.ndarray:
        """The columns' covariance matrix, times a (parameters,) vector."""
        return self._column_sums(self.weights * self._log_ratios(change))

    def tilted(self, change: np.ndarray) -> "Statistics":
        """The same rows, weighted as if their model's parameters had changed by so much."""
        logs = np.where(self.weights > 0, self._log_ratios(change), -np.inf)
        weights = self.weights * np.exp(logs - logs.max())
        return Statistics(self.columns, weights / weights.sum())

    def _log_ratios(self, change: np.ndarray) -> np.ndarray:
        """(rows,): what a change of the parameters adds to each row's log probability, centred."""
        rows = self.columns.m
        every = np.arange(self.columns.n)
        out = aligned_empty((round_up(rows, BLOCK),))

        def combine_part(blocks: slice) -> None:
            part = out[BLOCK * blocks.start : BLOCK * blocks.stop]
            fill_combination(self.columns.bytes, BLOCK // 8 * blocks.start, every, change, part)

        map_threads(combine_part, split_work(len(out) // BLOCK, self._steps))
        return out[:rows] - change @ self.moments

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
