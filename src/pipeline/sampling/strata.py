"""Stratified sampling, for a model with a few modes that chains explore quickly but hardly leave.

Annealed importance sampling weighs the modes. Each row then starts from one of the annealed chains,
drawn by its weight, and runs until it has forgotten all but its mode.
"""

import numpy as np
from scipy import special

from pipeline.sampling.annealing import anneal, independent_fields, independent_log_partition
from pipeline.sampling.bonds import Bonds, log_weights
from pipeline.sampling.chains import Chains
from pipeline.spins import BLOCK, Spins

_APART = 3.0  # nats of Kullback–Leibler divergence from every known mode, which make a new one
_NEGLIGIBLE = 1e-6  # a mode's probability, below which its error does not matter


class Modes:
    """One for each group of chains that is unlike all before it.

    A mode is described by independent spins with its means, and a state belongs to the mode under
    which it is the most likely. Any such partition is valid, since each mode is weighed by the
    states inside it alone.
    """

    def __init__(self, groups: list[Spins]) -> None:
        self.fields: list[np.ndarray] = []  # (N,) for each mode
        for fields in map(independent_fields, groups):
            if all(_divergence(fields, known) > _APART for known in self.fields):
                self.fields.append(fields)

    def __len__(self) -> int:
        return len(self.fields)

    def classify(self, blocks: np.ndarray) -> np.ndarray:
        """For each chain of (blocks, N, WORDS) words, the position of its mode."""
        sites = np.arange(blocks.shape[1])
        log_probabilities = [
            log_weights(Bonds(sites, sites, fields), blocks)
            + (fields.sum() - independent_log_partition(fields))
            for fields in self.fields
        ]
        return np.argmax(log_probabilities, axis=0)


def _divergence(fields: np.ndarray, others: np.ndarray) -> float:
    """Kullback and Leibler's, of independent spins with `fields` from those with the `others`."""
    log_ratio = independent_log_partition(others) - independent_log_partition(fields)
    return float(np.sum(np.tanh(fields) * (fields - others)) + log_ratio)


class Strata:
    """So many `blocks` of chains for each mode, annealed from its independent spins to the model.

    That way crosses no barrier. `error` is the largest relative standard error in the weight of a
    mode that is not negligible.
    """

    def __init__(
        self, chains: Chains, modes: Modes, blocks: int, stages: int, random: np.random.Generator
    ) -> None:
        count = blocks * BLOCK
        any_start = Spins.all_up(count, chains.n)
        shares = np.arange(stages) / stages
        states = []
        logs = np.empty((len(modes), count))
        for mode, own in enumerate(modes.fields):
            ends, gains = anneal(chains.couplings, chains.fields, own, any_start, shares, random)
            stayed = modes.classify(ends) == mode
            logs[mode] = np.where(stayed, gains + independent_log_partition(own), -np.inf)
            states.append(ends)
        weights = special.softmax(logs)
        self._states = Spins.from_blocks(np.concatenate(states), weights.size)
        self._cumulative = np.cumsum(weights)
        # A poor estimate tends to be too low, so a mode is judged by its heaviest chain.
        mattering = weights[weights.max(axis=1) * count > _NEGLIGIBLE]
        self.error = float(np.max(mattering.std(axis=1) / mattering.mean(axis=1)) / np.sqrt(count))

    def start(self, keys: np.ndarray) -> np.ndarray:
        """(blocks, N, WORDS) words: for each key, a block of states drawn by their weights."""
        marks = np.concatenate([np.random.default_rng(key).random(BLOCK) for key in keys])
        chosen = np.searchsorted(self._cumulative[:-1], marks, side="right")
        return self._states.take_rows(chosen).to_blocks()
