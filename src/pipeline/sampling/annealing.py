"""Annealed importance sampling (Neal 2001) between independent spins and a model."""

import numpy as np
from scipy import sparse

from pipeline.sampling.bath import prepare_bath
from pipeline.sampling.bonds import list_bonds, log_weights
from pipeline.sampling.heat_bath import run_chains
from pipeline.sampling.streams import block_keys
from pipeline.spins import BLOCK, Spins


def independent_fields(spins: Spins) -> np.ndarray:
    """Return the (N,) fields under which independent spins have the means of these rows.

    The means are first shrunk slightly, so that a constant column's field is finite.
    """
    return np.arctanh(spins.means() * (1 - 1 / spins.m))


def independent_log_partition(fields: np.ndarray) -> float:
    return float(np.logaddexp(fields, -fields).sum())


def anneal(
    couplings: sparse.csr_array,
    fields: np.ndarray,
    reference: np.ndarray,
    spins: Spins,
    fractions: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Anneal the chains by one sweep at each of the evenly spaced `fractions`.

    At the fraction 0 the distribution is that of independent spins with the `reference` fields, and
    at 1 it is the model. Returns the final chains, as (blocks, N, WORDS) words, and each chain's
    log importance weight: the mean along its path of the model's log-weight less the reference's.
    If the fractions rise from 0, its exponential is an unbiased estimate of the ratio of the two
    partition functions.
    """
    difference = list_bonds(couplings, fields - reference)
    blocks = spins.to_blocks()
    total = np.zeros(BLOCK * len(blocks))
    for fraction in fractions:
        bath = prepare_bath(
            fraction * couplings, reference + fraction * (fields - reference), np.ones(1)
        )
        run_chains(bath, blocks, block_keys(random, len(blocks)), 1)
        total += log_weights(difference, blocks)
    gains = total[: spins.m] / len(fractions) + difference.strengths.sum()
    return blocks, gains
