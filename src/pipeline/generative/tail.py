"""The rows of a model that are too rare for plain chains to show, and yet shape its correlations.

A row's *count* is the number of its cells that hold their column's rarer value: in a sparse table,
its sum score. Where a few rows have very high counts, the likelihood's optimum has a second mode
there, with a probability near 0.001. A slightly different model has nearly all its probability in
that mode, and chains that start elsewhere take thousands of sweeps to find out. So the upper tail
of the count is measured by umbrella sampling instead.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.sampling.umbrella import Umbrella
from pipeline.selection.network import Network
from pipeline.spins import Spins

_TAIL = 0.005  # of the rows, above which plain chains are many enough
_FEW = 0.001  # of the plain chains at one count, where the tail begins at the latest
_OVERLAP = 0.1  # of the plain chains, at whose counts the two samples are joined
_SETTLING_SWEEPS = 4  # after a step, which also bring the windows' biases up to date
_LEAST_SWEEPS = 8  # that measure the tail
_MOST_SWEEPS = 128  # if the count's variance were all due to the tail
_LEAST_LOG_RATIO = -600.0  # of two counts' probabilities, which keeps the lesser from underflowing


class Population(NamedTuple):
    """Weighted rows of a model."""

    spins: Spins
    weights: np.ndarray  # (rows,)
    strata: np.ndarray  # (rows,), 0 for a plain row, and another number for each count in the tail

    @classmethod
    def plain(cls, spins: Spins, weights: np.ndarray | None = None) -> "Population":
        return cls(spins, np.ones(spins.m) if weights is None else weights, np.zeros(spins.m, int))


class Tail:
    """Follows a model as it is fitted to the `data`, whose rows are equally likely."""

    def __init__(self, data: Spins, random: np.random.Generator) -> None:
        self._signs = np.where(data.means() < 0, -1.0, 1.0)  # of each column's commoner value
        self._umbrella = Umbrella(data.n, random)
        counts = self._recode(data).minus_counts_by_row()
        self._median, self._highest = np.quantile(counts, [0.5, 1 - _TAIL], method="nearest")

    @property
    def work(self) -> float:
        return self._umbrella.work

    def add_to(self, rows: Spins, network: Network) -> Population:
        """The model's plain `rows`, with the umbrella's chains in place of those in the tail."""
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
        return Population(
            Spins.from_bytes(both, len(weights)),
            weights * (rows.m / weights.sum()),
            is_in_tail * (1 + every_count),
        )

    def _follow(self, network: Network) -> None:
        """Measure the tail, for the longer the more of the count's variance it holds."""
        signs = self._signs
        recoded = network.couplings * signs[network.first] * signs[network.second]
        model = network._replace(couplings=recoded).to_matrix(), network.fields * signs
        self._umbrella.advance(*model, _SETTLING_SWEEPS)
        logs = self._umbrella.log_probabilities
        squares = np.exp(logs) * (np.arange(len(logs)) - self._median) ** 2
        share = squares[self._highest + 1 :].sum() / squares.sum()
        self._umbrella.advance(*model, max(_LEAST_SWEEPS, int(_MOST_SWEEPS * share)))

    def _join(self, counts: np.ndarray) -> tuple[np.ndarray, int]:
        """Each count's log-probability up to a constant, and the first count in the tail.

        `counts` are the plain rows'. The tail begins beyond the data's, where these become few.
        """
        logs = self._umbrella.log_probabilities
        shares = np.bincount(counts, minlength=len(logs) + 1) / len(counts)
        is_few = (shares < _FEW) | (np.cumsum(shares) - shares > 1 - _TAIL)
        first = self._highest + 1 + int(np.argmax(is_few[self._highest + 1 :]))
        if shares[:first].sum() < _OVERLAP:  # a step overshot, and the plain chains have all left
            return logs, 0
        overlap = slice(np.quantile(counts[counts < first], 1 - _OVERLAP, method="nearest"), first)
        logs += np.log(shares[overlap].sum()) - special.logsumexp(logs[overlap])
        with np.errstate(divide="ignore"):
            logs[:first] = np.log(shares[:first])
        return logs, first

    def _recode(self, spins: Spins) -> Spins:
        """Flip the columns whose commoner value is −1. Doing so twice restores them."""
        flips = np.where(self._signs < 0, np.uint8(0xFF), np.uint8(0))
        return Spins.from_bytes(spins.to_bytes() ^ flips[:, None], spins.m)
