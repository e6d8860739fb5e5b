"""Exact sampling of a small model, by enumerating its states."""

import numpy as np
from scipy import sparse

from pipeline.sampling.streams import Seed
from pipeline.spins import Spins

LARGEST_ENUMERATED = 24  # spins; the probabilities of that many take 134 MB


def state_probabilities(couplings: sparse.csr_array, fields: np.ndarray) -> np.ndarray:
    """Return the (2^N,) probabilities. A state's index has bit i set if spin i is −1."""
    dense = couplings.toarray()
    log_weights = np.zeros(1)  # for the states of the sites so far; each site doubles its length
    for site, field in enumerate(fields):
        local = np.array([field])
        for coupling in dense[site, :site]:
            local = np.concatenate((local + coupling, local - coupling))
        log_weights = np.concatenate((log_weights + local, log_weights - local))
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def every_state(n: int) -> Spins:
    """Return all 2^N states as rows, in the order of `state_probabilities`."""
    return _as_rows(np.arange(2**n), 2**n)


def draw_states(cumulative: np.ndarray, m: int, seed: Seed) -> Spins:
    """Draw `m` rows, given the cumulative sum of `state_probabilities`."""
    states = np.searchsorted(cumulative[:-1], np.random.default_rng(seed).random(m), side="right")
    return _as_rows(states, len(cumulative))


def count_states(cumulative: np.ndarray, m: int, seed: Seed) -> tuple[Spins, np.ndarray]:
    """Return the distinct states among `m` draws, and how often each was drawn."""
    probabilities = np.diff(cumulative, prepend=0) / cumulative[-1]
    counts = np.random.default_rng(seed).multinomial(m, probabilities)
    states = np.flatnonzero(counts)
    return _as_rows(states, len(cumulative)), counts[states]


def _as_rows(states: np.ndarray, state_count: int) -> Spins:
    sites = range(state_count.bit_length() - 1)
    columns = [np.packbits(states >> site & 1, bitorder="little") for site in sites]
    return Spins.from_bytes(np.array(columns), len(states))
