"""Every state of a small model."""

import numpy as np
from scipy import sparse

from pipeline.sampling.streams import Seed
from pipeline.spins import Spins

LARGEST_ENUMERATED = 24  # spins, whose probabilities take 134 MB


def state_probabilities(couplings: sparse.csr_array, fields: np.ndarray) -> np.ndarray:
    """(2^N,), indexed by the number whose bit i is set where spin i is −1."""
    dense = couplings.toarray()
    log_weights = np.zeros(1)  # of the states of the sites so far; each further site doubles it
    for site, field in enumerate(fields):
        local = np.array([field])
        for coupling in dense[site, :site]:
            local = np.concatenate((local + coupling, local - coupling))
        log_weights = np.concatenate((log_weights + local, log_weights - local))
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def every_state(n: int) -> Spins:
    """In the order of `state_probabilities`."""
    return _as_rows(np.arange(2**n), 2**n)


def draw_states(cumulative: np.ndarray, m: int, seed: Seed) -> Spins:
    """`cumulative` is the running sum of `state_probabilities`."""
    states = np.searchsorted(cumulative[:-1], np.random.default_rng(seed).random(m), side="right")
    return _as_rows(states, len(cumulative))


def count_states(cumulative: np.ndarray, m: int, seed: Seed) -> tuple[Spins, np.ndarray]:
    """The distinct states among `m` draws, and how often each was drawn."""
    probabilities = np.diff(cumulative, prepend=0) / cumulative[-1]
    counts = np.random.default_rng(seed).multinomial(m, probabilities)
    states = np.flatnonzero(counts)
    return _as_rows(states, len(cumulative)), counts[states]


def _as_rows(states: np.ndarray, state_count: int) -> Spins:
    sites = range(state_count.bit_length() - 1)
    columns = [np.packbits(states >> site & 1, bitorder="little") for site in sites]
    return Spins.from_bytes(np.array(columns), len(states))
