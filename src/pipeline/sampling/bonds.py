"""A model as a list of bonds, and the log-weights (unnormalised log-probabilities) of chains."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.jit import helper, kernel
from pipeline.jit.lanes import at, load, store, subtract_where
from pipeline.spins import BLOCK


class Bonds(NamedTuple):
    """The energy's terms: each edge once, then each nonzero field as a bond to its own site."""

    first: np.ndarray  # (bonds,) sites
    second: np.ndarray  # (bonds,) sites
    strengths: np.ndarray  # (bonds,) J or h, with its sign


def list_bonds(couplings: sparse.csr_array, fields: np.ndarray) -> Bonds:
    edges = sparse.triu(couplings, format="coo")
    sites = np.flatnonzero(fields)
    first, second = (np.concatenate((ends, sites)).astype(np.int64) for ends in edges.coords)
    return Bonds(first, second, np.concatenate((edges.data, fields[sites])))


def log_weights(bonds: Bonds, blocks: np.ndarray) -> np.ndarray:
    """Return each chain's log-weight less that of the state in which all spins are +1.

    `blocks` is (blocks, N, WORDS) words, and the result is (blocks · BLOCK,).
    """
    out = np.empty((len(blocks), BLOCK))
    _weigh_blocks(bonds, blocks.view(np.uint8), out)
    return out.ravel()


@kernel
def _weigh_blocks(bonds: Bonds, blocks: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(blocks)):
        weigh_chains(bonds, blocks[block], out[block])


@helper
def weigh_chains(bonds: Bonds, block: np.ndarray, out: np.ndarray) -> None:
    """Overwrite the (BLOCK,) `out` with the `log_weights` of a block, given as (N, 64) bytes."""
    for chain in range(BLOCK):
        out[chain] = 0.0
    for bond in range(len(bonds.strengths)):
        i = bonds.first[bond]
        j = bonds.second[bond]
        loss = 2.0 * bonds.strengths[bond]  # the log-weight lost where the bond's product is −1
        partner = 0 if i == j else 0xFF  # a field's bond has no second spin
        for byte in range(BLOCK // 8):
            is_negative = at(block, (i, byte)) ^ (at(block, (j, byte)) & partner)
            store(out, 8 * byte, subtract_where(is_negative, load(out, 8 * byte), loss))
