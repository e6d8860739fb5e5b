"""The rows of a model that are too rare for ordinary chains to show, yet shape its correlations.

A row's *count* is the number of its cells that hold their column's rarer value. In a sparse table
that is its sum score. Where a few rows have very high counts, the maximum likelihood model has a
second mode there, with a probability near 0.001. A slightly different model has nearly all its
probability in that mode, and chains that start elsewhere take thousands of sweeps to reach it. So
the upper tail of the count is measured by umbrella sampling instead.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.sampling.umbrella import Umbrella
from pipeline.selection.network import Network
from pipeline.spins import Spins

_TAIL = 0.005  # the tail begins where this proportion of the ordinary chains lies beyond,
_FEW = 0.001  # or earlier, at a count that less than this proportion of them has
_OVERLAP = 0.1  # the two samples are matched on this top proportion of the ordinary chains
_BURN_IN_SWEEPS = 4  # sweeps after each step, which also update the windows' biases
_LEAST_SWEEPS = 8  # the fewest sweeps that then measure the tail
_MOST_SWEEPS = 128  # the sweeps that measure it if it holds all of the count's variance
_LEAST_LOG_RATIO = -600.0  # a floor on a count's relative log-probability, against underflow


class WeightedRows(NamedTuple):
    """Weighted rows of a model, from ordinary chains and from the tail."""

    spins: Spins
    weights: np.ndarray  # (rows,)
    strata: np.ndarray  # (rows,) 0 for an ordinary row, and 1 + its count for a row in the tail

    @classmethod
    def ordinary(cls, spins: Spins, weights: np.ndarray | None = None) -> "WeightedRows":
        return cls(spins, np.ones(spins.m) if weights is None else weights, np.zeros(spins.m, int))


class Tail:
    """Samples the tail of a model while it is fitted to `data`, which are unweighted rows."""

    def __init__(self, data: Spins, random: np.random.Generator) -> None:
        self._signs = np.where(data.means() < 0, -1.0, 1.0)  # each column's more common value
        self._umbrella = Umbrella(data.n, random)
        counts = self._recode(data).minus_counts_by_row()
        self._median, self._highest = np.quantile(counts, [0.5, 1 - _TAIL], method="nearest")

    @property
    def work(self) -> float:
        return self._umbrella.work

    def add_to(self, rows: Spins, network: Network) -> WeightedRows:
        """Return the model's ordinary `rows`, with umbrella chains replacing those in the tail."""
        self._follow(network)
        counts = self._recode(rows).minus_counts_by_row()
        logs, first_in_tail = self._join(counts)
        every_count = np.append(counts, self._umbrella.spins.minus_counts_by_row())
        is_in_tail = every_count >= first_in_tail
        is_used = is_in_tail == (np.arange(len(every_count)) >= rows.m)
        probabilities = np.exp(np.maximum(logs - logs.max(), _LEAST_LOG_RATIO))
        per_row = probabilities / np.maximum(np.bincount(every_count, is_used, len(logs)), 1)
        weights = is_used * per_row[every_count]
        both = np.hstack((rows.to_bytes(), self._recode(self._umbrella.spins).to_bytes()))
        return WeightedRows(
            Spins.from_bytes(both, len(weights)),
            weights * (rows.m / weights.sum()),
            is_in_tail * (1 + every_count),
        )

    def _follow(self, network: Network) -> None:
        """Run the umbrella chains, for longer if the tail holds more of the count's variance."""
        signs = self._signs
        recoded = network.couplings * signs[network.first] * signs[network.second]
        model = network._replace(couplings=recoded).to_matrix(), network.fields * signs
        self._umbrella.advance(*model, _BURN_IN_SWEEPS)
        logs = self._umbrella.log_probabilities
        squares = np.exp(logs) * (np.arange(len(logs)) - self._median) ** 2
        share = squares[self._highest + 1 :].sum() / squares.sum()
        self._umbrella.advance(*model, max(_LEAST_SWEEPS, int(_MOST_SWEEPS * share)))

    def _join(self, counts: np.ndarray) -> tuple[np.ndarray, int]:
        """Return each count's log-probability up to a constant, and the first count in the tail.

        `counts` are those of the ordinary rows. The tail begins above nearly all of the data's
        counts, where the ordinary rows become few.
        """
        logs = self._umbrella.log_probabilities
        shares = np.bincount(counts, minlength=len(logs) + 1) / len(counts)
        is_few = (shares < _FEW) | (np.cumsum(shares) - shares > 1 - _TAIL)
        first = self._highest + 1 + int(np.argmax(is_few[self._highest + 1 :]))
        if shares[:first].sum() < _OVERLAP:  # a step overshot, and the ordinary chains have left
            return logs, 0
        overlap = slice(np.quantile(counts[counts < first], 1 - _OVERLAP, method="nearest"), first)
        logs += np.log(shares[overlap].sum()) - special.logsumexp(logs[overlap])
        with np.errstate(divide="ignore"):
            logs[:first] = np.log(shares[:first])
        return logs, first

    def _recode(self, spins: Spins) -> Spins:
        """Flip the columns whose more common value is −1. Doing so twice restores them."""
        flips = np.where(self._signs < 0, np.uint8(0xFF), np.uint8(0))
        return Spins.from_bytes(spins.to_bytes() ^ flips[:, None], spins.m)
