"""Annealed importance sampling (Neal 2001) between independent spins and a model."""

import numpy as np
from scipy import sparse

from pipeline.sampling.bath import prepare_bath
from pipeline.sampling.bonds import list_bonds, log_weights
from pipeline.sampling.heat_bath import run_chains
from pipeline.sampling.streams import block_keys
from pipeline.spins import BLOCK, Spins


def independent_fields(spins: Spins) -> np.ndarray:
    """(N,) fields that give independent spins these rows' means, and are finite."""
    return np.arctanh(spins.means() * (1 - 1 / spins.m))


def independent_log_partition(fields: np.ndarray) -> float:
    return float(np.logaddexp(fields, -fields).sum())


def anneal(
    couplings: sparse.csr_array,
    fields: np.ndarray,
    reference: np.ndarray,
    spins: Spins,
    shares: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Sweep the chains once at each of the evenly spaced `shares` of the way to the model.

    The share 0 is independent spins with the `reference` fields. Returns the chains as
    (blocks, N, WORDS) words, and for each the mean along its way of the model's log-weight less the
    reference's. From 0 upwards, the exponential of that is an unbiased estimate of the ratio of
    their partition functions.
    """
    difference = list_bonds(couplings, fields - reference)
    blocks = spins.to_blocks()
    total = np.zeros(BLOCK * len(blocks))
    for share in shares:
        bath = prepare_bath(share * couplings, reference + share * (fields - reference), np.ones(1))
        run_chains(bath, blocks, block_keys(random, len(blocks)), 1)
        total += log_weights(difference, blocks)
    gains = total[: spins.m] / len(shares) + difference.strengths.sum()
    return blocks, gains
