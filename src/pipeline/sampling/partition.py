"""The log partition function and the entropy of a model, exact or with a standard error."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special
from scipy.sparse import csgraph

from pipeline.errors import ConvergenceError
from pipeline.sampling.annealing import anneal, independent_fields, independent_log_partition
from pipeline.sampling.bonds import list_bonds, log_weights
from pipeline.sampling.exact import LARGEST_ENUMERATED, state_probabilities
from pipeline.sampling.sampler import Sampler
from pipeline.spins import Spins

_CHAINS = 1024  # in each direction of the annealing
_ROWS = 16 * _CHAINS  # the rows from which the mean log-weight is estimated
_FIRST_STAGES = 32  # the annealing's stages grow fourfold from this, until the error is small
_MOST_STAGES = 8192
_BUDGET = 1e8  # the limit on the stages times the sites and bonds
_WANTED_ERROR = 0.02  # nats, in log Z
_LEAST_OVERLAP = 10  # the effective number of chains in which the two directions must overlap


class Measured(NamedTuple):
    """A value and its standard error, which is 0 where the value is exact."""

    value: float
    error: float

    def __float__(self) -> float:
        return self.value


def measure_partition(
    couplings: sparse.csr_array, fields: np.ndarray, seed: int
) -> tuple[Measured, Measured]:
    """Return log Z and the entropy, in nats. Each is a sum over the connected components."""
    labels = csgraph.connected_components(couplings, directed=False)[1]
    sizes = np.bincount(labels)
    lone = fields[sizes[labels] == 1]
    log_z = independent_log_partition(lone)
    mean = lone @ np.tanh(lone)  # the mean log-weight, which is log Z less the entropy
    for label in np.flatnonzero((sizes > 1) & (sizes <= LARGEST_ENUMERATED)):
        sites = np.flatnonzero(labels == label)
        own = couplings[sites][:, sites]
        probabilities = state_probabilities(own, fields[sites])
        # Any one state gives log Z, as its log-weight less its log-probability.
        likeliest = 1 - 2 * (probabilities.argmax() >> np.arange(len(sites)) & 1)
        own_log_z = likeliest @ (own @ likeliest / 2 + fields[sites]) - np.log(probabilities.max())
        log_z += own_log_z
        mean += own_log_z - special.entr(probabilities).sum()
    rest = np.flatnonzero(sizes[labels] > LARGEST_ENUMERATED)
    more_log_z = more_mean = Measured(0.0, 0.0)
    if len(rest):
        more_log_z, more_mean = _anneal(
            couplings[rest][:, rest], fields[rest], np.random.default_rng(seed)
        )
    log_z += more_log_z.value
    entropy = Measured(
        float(log_z - mean - more_mean.value), float(np.hypot(more_log_z.error, more_mean.error))
    )
    return Measured(float(log_z), more_log_z.error), entropy


def _anneal(
    couplings: sparse.csr_array, fields: np.ndarray, random: np.random.Generator
) -> tuple[Measured, Measured]:
    """Estimate log Z and the mean log-weight, by annealing to the model and back (Neal 2001).

    The way back starts from equilibrium samples, so it includes every mode that the sampler finds.
    Bennett's (1976) acceptance ratio combines the two directions.
    """
    sampler = Sampler(couplings, fields)
    rows = sampler.draw(_ROWS, random)
    bonds = list_bonds(couplings, fields)
    own = log_weights(bonds, rows.to_blocks()) + bonds.strengths.sum()
    mean = Measured(own.mean(), own.std() / np.sqrt(_ROWS))
    reference = independent_fields(rows)
    any_start = Spins.all_up(_CHAINS, len(fields))

    def gains(spins: Spins, fractions: np.ndarray) -> np.ndarray:
        return anneal(couplings, fields, reference, spins, fractions, random)[1]

    stages = _FIRST_STAGES
    while True:
        fractions = np.linspace(0, 1, stages + 1)
        forward = gains(any_start, fractions[:-1])
        backward = gains(sampler.draw(_CHAINS, random), fractions[:0:-1])
        difference, error, overlap = _bennett(forward, backward)
        stages *= 4
        is_last = stages > _MOST_STAGES or stages * (len(fields) + couplings.nnz / 2) > _BUDGET
        if overlap > _LEAST_OVERLAP and (error < _WANTED_ERROR or is_last):
            return Measured(independent_log_partition(reference) + difference, error), mean
        if is_last:
            raise ConvergenceError(
                "the estimate of log Z did not converge: annealing to this model and back "
                "gave values that do not overlap"
            )


def _bennett(forward: np.ndarray, backward: np.ndarray) -> tuple[float, float, float]:
    """Return the difference in log Z, its standard error, and the effective overlap in chains.

    `forward` and `backward` are (chains,) log importance weights, both of the model over the
    reference.
    """
    both = np.append(forward, backward)

    def imbalance(difference: float) -> float:
        return special.expit(both - difference).sum() - len(backward)

    difference = optimize.brentq(imbalance, both.min() - 1, both.max() + 1)
    overlap = (special.expit(both - difference) * special.expit(difference - both)).sum()
    variance = 1 / max(overlap, np.finfo(float).tiny) - 4 / len(both)
    return difference, float(np.sqrt(max(variance, 0))), overlap
