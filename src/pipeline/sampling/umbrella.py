"""Umbrella sampling of the count of spins that are −1, which reaches even very unlikely counts.

Each chain is confined to a window of two counts, k and k + 1, and a bias field makes the two about
equally likely. By detailed balance, the rates at which chains rise and fall within a window give
P(k + 1) / P(k), as in transition-matrix Monte Carlo. So no chain has to cross an energy barrier.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from pipeline.jit import inline, kernel
from pipeline.jit.functions import exp
from pipeline.jit.lanes import Lanes, aligned_empty, at, below, choose, load, store
from pipeline.sampling.streams import Stream, block_keys, draw, open_stream, uniform
from pipeline.spins import BLOCK, Spins
from pipeline.spins.correlations import add_columns

_CHAINS = 2048
MOST_SPINS = _CHAINS // 2  # with more spins, a window would have too few chains
_VISITS_PER_SITE = 16  # the cost of one update, in the units of Chains.sweep_cost


class _Windows(NamedTuple):
    """The chains' windows and tallies, as (chains,) arrays. `is_upper` is packed into bits."""

    is_upper: np.ndarray  # whether the chain is at the count k + 1
    biases: np.ndarray  # what the bias field adds to the log-odds of −1
    rises: np.ndarray  # the sum, over its updates, of the probability of rising
    falls: np.ndarray  # the same sum for the probability of falling
    upper_updates: np.ndarray  # the number of updates at which the chain was at k + 1


class Umbrella:
    """Chains at every count, which persist while the model changes during a fit.

    Attributes
    ----------
    spins : the chains. Those with the same count are a sample of the model, given that count.
    work : the cost of all calls of `advance` so far, in the units of `Chains.sweep_cost`.
    """

    def __init__(self, n: int, random: np.random.Generator) -> None:
        # Every window gets a chain. Windows at low counts get more, since their chains move less
        # often.
        fractions = np.sqrt(np.arange(n + 1) / n)
        self._lower_counts = np.repeat(
            np.arange(n), 1 + np.diff(np.round(fractions * (_CHAINS - n))).astype(int)
        )
        self.spins = Spins.pack(random.permutation(n) >= self._lower_counts[:, None])
        self.work = 0.0
        self._is_upper = np.zeros(_CHAINS // 8, np.uint8)
        self._log_ratios = np.zeros(n)
        self._random = random

    @property
    def log_probabilities(self) -> np.ndarray:
        """The (N + 1,) log-probabilities of the counts, as the latest `advance` estimated them."""
        return special.log_softmax(np.append(0, np.cumsum(self._log_ratios)))

    def advance(self, couplings: sparse.csr_array, fields: np.ndarray, sweeps: int) -> None:
        """Sweep the chains under this model, and estimate the counts' probabilities afresh."""
        n = len(fields)
        tallies = np.zeros((3, _CHAINS))
        windows = _Windows(self._is_upper, -self._log_ratios[self._lower_counts], *tallies)
        graph = couplings.indptr.astype(np.int64), couplings.indices.astype(np.int64)
        key = block_keys(self._random, 1)[0]
        local = aligned_empty((BLOCK,))
        _run(*graph, couplings.data, fields, self.spins.bytes, windows, key, sweeps, local)
        self.work += sweeps * _CHAINS / BLOCK * (_VISITS_PER_SITE * n + couplings.nnz / 2)

        rises, falls, upper = (np.bincount(self._lower_counts, tally) for tally in tallies)
        lower = np.bincount(self._lower_counts) * sweeps * n - upper
        # The pseudo-counts keep the ratio finite where the bias was too far off for any move.
        self._log_ratios += np.log((rises + 0.5) / (lower + 1) * (upper + 1) / (falls + 0.5))


@kernel
def _run(
    starts: np.ndarray,
    neighbours: np.ndarray,
    couplings: np.ndarray,
    fields: np.ndarray,
    bits: np.ndarray,
    windows: _Windows,
    key: np.uint64,
    sweeps: int,
    local: np.ndarray,
) -> None:
    """Sweep the (N, chains / 8) bytes in place, and add to the windows' tallies."""
    stream = open_stream(key)
    for first in range(0, len(windows.is_upper), BLOCK // 8):
        for _ in range(sweeps):
            for site in range(len(fields)):
                own = slice(starts[site], starts[site + 1])
                add_columns(bits, first, neighbours[own], couplings[own], local)
                for byte in range(BLOCK // 8):
                    field = load(local, 8 * byte) + at(fields, site)
                    stream = _update(bits, site, first + byte, field, windows, stream)


@inline
def _update(
    bits: np.ndarray, site: int, byte: int, field: Lanes, windows: _Windows, stream: Stream
) -> Stream:
    """Update eight chains by heat bath, rejecting the flips that would leave a chain's window."""
    chain = 8 * byte
    odds = exp(load(windows.biases, chain) - 2.0 * field)
    chance_of_up = 1.0 / (1.0 + odds)
    was_down = at(bits, (site, byte))
    is_upper = at(windows.is_upper, byte)
    can_rise = np.uint8(~(was_down | is_upper))
    can_fall = np.uint8(was_down & is_upper)
    noise, stream = draw(stream)
    is_down = below(chance_of_up, uniform(noise))
    flips = (can_rise & is_down) | (can_fall & ~is_down)
    bits[site, byte] = was_down ^ flips
    windows.is_upper[byte] = is_upper ^ flips
    _add(windows.rises, chain, choose(can_rise, odds * chance_of_up, 0.0))
    _add(windows.falls, chain, choose(can_fall, chance_of_up, 0.0))
    _add(windows.upper_updates, chain, choose(is_upper, 1.0, 0.0))
    return stream


@inline
def _add(tally: np.ndarray, chain: int, amounts: Lanes) -> None:
    store(tally, chain, load(tally, chain) + amounts)
