"""A model as a list of terms, and the log-weights of packed chains."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.jit import helper, kernel
from pipeline.jit.lanes import at, choose, load, store


class Bonds(NamedTuple):
    """Each edge once, and then each nonzero field as a bond from its site to that site itself."""

    first: np.ndarray
    second: np.ndarray
    strengths: np.ndarray


def list_bonds(couplings: sparse.csr_array, fields: np.ndarray) -> Bonds:
    edges, sites = sparse.triu(couplings, format="coo"), np.flatnonzero(fields)
    first, second = (np.concatenate((ends, sites)).astype(np.int64) for ends in edges.coords)
    return Bonds(first, second, np.concatenate((edges.data, fields[sites])))


@helper
def weigh_chains(bonds: Bonds, state: np.ndarray, out: np.ndarray) -> None:
    """Minus the energy of each of 512 chains, given as (N, 64) bytes, up to a shared constant."""
    for chain in range(512):
        out[chain] = 0.0
    for bond in range(len(bonds.strengths)):
        i, j, twice = bonds.first[bond], bonds.second[bond], 2.0 * bonds.strengths[bond]
        partner = 0 if i == j else 255
        for byte in range(64):
            negative = at(state, (i, byte)) ^ (at(state, (j, byte)) & partner)
            so_far = load(out, 8 * byte)
            store(out, 8 * byte, choose(negative, so_far - twice, so_far))


def log_weights(bonds: Bonds, blocks: np.ndarray) -> np.ndarray:
    out = np.empty((len(blocks), 512))
    _weigh_blocks(bonds, blocks.view(np.uint8), out)
    return out.ravel()


@kernel
def _weigh_blocks(bonds: Bonds, blocks: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(blocks)):
        weigh_chains(bonds, blocks[block], out[block])
