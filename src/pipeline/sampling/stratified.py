"""Stratified sampling, for a model with a few modes that chains explore quickly but hardly leave.

Annealed importance sampling estimates the modes' probabilities. Each row then starts from one of
the annealed chains, drawn by its importance weight, and runs until it has mixed within its mode.
"""

import numpy as np
from scipy import special

from pipeline.sampling.annealing import anneal, independent_fields, independent_log_partition
from pipeline.sampling.bonds import Bonds, log_weights
from pipeline.sampling.chains import Chains
from pipeline.spins import BLOCK, Spins

# A new mode has this Kullback–Leibler divergence, in nats, from every known one.
_MODE_DIVERGENCE = 3.0
_NEGLIGIBLE_MODE = 1e-6  # the error of a mode with a smaller probability does not matter


class Modes:
    """A partition of the states into modes, with one for each distinct group of chains.

    A mode is described by independent spins with its means, and a state belongs to the mode under
    which it is the most likely. Any such partition is valid, since a mode's probability is
    estimated only from the states inside it.
    """

    def __init__(self, groups: list[Spins]) -> None:
        self.fields: list[np.ndarray] = []  # (N,) for each mode
        for fields in map(independent_fields, groups):
            if all(_divergence(fields, known) > _MODE_DIVERGENCE for known in self.fields):
                self.fields.append(fields)

    def __len__(self) -> int:
        return len(self.fields)

    def classify(self, blocks: np.ndarray) -> np.ndarray:
        """Return the index of each chain's mode, for (blocks, N, WORDS) words."""
        sites = np.arange(blocks.shape[1])
        log_probabilities = [
            log_weights(Bonds(sites, sites, fields), blocks)
            + (fields.sum() - independent_log_partition(fields))
            for fields in self.fields
        ]
        return np.argmax(log_probabilities, axis=0)


def _divergence(fields: np.ndarray, others: np.ndarray) -> float:
    """Return the KL divergence of independent spins with `fields` from those with `others`."""
    log_ratio = independent_log_partition(others) - independent_log_partition(fields)
    return float(np.sum(np.tanh(fields) * (fields - others)) + log_ratio)


class ModeStarts:
    """Weighted starting states: `blocks` of chains for each mode, annealed to the model.

    The annealing starts from the mode's own independent spins, so it crosses no energy barrier.
    `error` is the largest relative standard error in the probability of a mode that is not
    negligible.
    """

    def __init__(
        self, chains: Chains, modes: Modes, blocks: int, stages: int, random: np.random.Generator
    ) -> None:
        count = blocks * BLOCK
        any_start = Spins.all_up(count, chains.n)
        fractions = np.arange(stages) / stages
        states = []
        logs = np.empty((len(modes), count))
        for mode, own in enumerate(modes.fields):
            ends, gains = anneal(chains.couplings, chains.fields, own, any_start, fractions, random)
            stayed = modes.classify(ends) == mode
            logs[mode] = np.where(stayed, gains + independent_log_partition(own), -np.inf)
            states.append(ends)
        weights = special.softmax(logs)
        self._states = Spins.from_blocks(np.concatenate(states), weights.size)
        self._cumulative = np.cumsum(weights)
        # A poor estimate tends to be too low, so whether a mode matters is judged by its heaviest
        # chain.
        relevant = weights[weights.max(axis=1) * count > _NEGLIGIBLE_MODE]
        self.error = float(np.max(relevant.std(axis=1) / relevant.mean(axis=1)) / np.sqrt(count))

    def start(self, keys: np.ndarray) -> np.ndarray:
        """Draw a block of states by their weights for each key, as (blocks, N, WORDS) words."""
        marks = np.concatenate([np.random.default_rng(key).random(BLOCK) for key in keys])
        chosen = np.searchsorted(self._cumulative[:-1], marks, side="right")
        return self._states.take_rows(chosen).to_blocks()
