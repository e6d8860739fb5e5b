"""Swendsen–Wang cluster moves, each followed by a heat-bath sweep.

A move handles a block's chains in *batches* of 16, with one chain in each lane of a vector.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import aligned_empty, at, below, choose, load, reinterpret, splat, store
from pipeline.sampling.bath import FIRST_RUNG, Bath
from pipeline.sampling.bonds import Bonds
from pipeline.sampling.heat_bath import sweep
from pipeline.sampling.streams import Stream, draw, open_stream, subkey
from pipeline.sampling.updates import Scratch, allocate_scratch
from pipeline.spins import BLOCK

_BATCH = 16
_LANE_BITS = 1 << np.arange(_BATCH, dtype=np.uint32)


class _Clusters(NamedTuple):
    """The clusters of one batch of chains. Each move overwrites both arrays."""

    labels: np.ndarray  # (N, _BATCH) uint32, which end up equal within a cluster
    linked: np.ndarray  # (bonds,) uint16, with a bit for each chain in which the bond links


def run_clusters(
    bath: Bath, bonds: Bonds, blocks: np.ndarray, keys: np.ndarray, sweeps: int
) -> None:
    """Advance (blocks, N, WORDS) words in place, with one key for each block."""
    # A satisfied bond links with the probability 1 − e^(−2|J|), here out of 2³².
    chances = (-np.expm1(-2 * np.abs(bonds.strengths)) * (2**32 - 1)).astype(np.uint32)
    clusters = _Clusters(
        labels=aligned_empty((blocks.shape[1], _BATCH), np.uint32),
        linked=np.empty(len(chances), np.uint16),
    )
    _run(bath, bonds, chances, blocks, keys, sweeps, clusters, allocate_scratch(bath))


@kernel
def _run(
    bath: Bath,
    bonds: Bonds,
    chances: np.ndarray,
    blocks: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    clusters: _Clusters,
    scratch: Scratch,
) -> None:
    labels, linked = clusters
    nothing_frozen = blocks[:0]
    for block in range(len(blocks)):
        batches = blocks[block].view(np.uint16)  # (N, BLOCK / _BATCH)
        for time in range(sweeps):
            stream = open_stream(subkey(keys[block], np.uint64(2 * time)))
            for batch in range(BLOCK // _BATCH):
                stream = _link(bonds, chances, batches, batch, stream, labels, linked)
                _spread_labels(bonds, labels, linked)
                for site in range(len(labels)):
                    batches[site, batch] ^= below(0, load(labels, (site, 0)) & 1)
            key = subkey(keys[block], np.uint64(2 * time + 1))
            sweep(bath, FIRST_RUNG, blocks[block : block + 1], nothing_frozen, key, scratch)


@inline
def _link(
    bonds: Bonds,
    chances: np.ndarray,
    batches: np.ndarray,
    batch: int,
    stream: Stream,
    labels: np.ndarray,
    linked: np.ndarray,
) -> Stream:
    """Link satisfied bonds at random, and give each site a label whose lowest bit is random.

    A cluster will take its smallest label, and flip if that label's lowest bit is set. A site that
    is linked to its field gets the label 0, which keeps its whole cluster from flipping.
    """
    for site in range(len(labels)):
        bits, stream = draw(stream)
        store(labels, (site, 0), (reinterpret(bits, np.uint32) >> 31) + 2 * (site + 1))
    for bond in range(len(linked)):
        i = bonds.first[bond]
        j = bonds.second[bond]
        negative = at(batches, (i, batch)) ^ (at(batches, (j, batch)) if i != j else np.uint16(0))
        satisfied = negative if bonds.strengths[bond] < 0.0 else negative ^ np.uint16(0xFFFF)
        bits, stream = draw(stream)
        linked[bond] = satisfied & below(reinterpret(bits, np.uint32), chances[bond])
        if i == j:
            link = below(0, load(_LANE_BITS, 0) & at(linked, bond))
            store(labels, (i, 0), choose(link, splat(np.uint32(0)), load(labels, (i, 0))))
    return stream


@inline
def _spread_labels(bonds: Bonds, labels: np.ndarray, linked: np.ndarray) -> None:
    """Pass over the bonds, forwards and backwards in turn, until linked sites share a label."""
    count = len(linked)
    backwards = False
    changed = True
    while changed:
        differences = splat(np.uint32(0))
        for step in range(count):
            bond = count - 1 - step if backwards else step
            i = at(bonds.first, bond)
            j = at(bonds.second, bond)
            link = below(0, load(_LANE_BITS, 0) & at(linked, bond))
            left = load(labels, (i, 0))
            right = load(labels, (j, 0))
            least = choose(below(left, right), left, right)
            differences = choose(link, differences | (left ^ right), differences)
            store(labels, (i, 0), choose(link, least, left))
            store(labels, (j, 0), choose(link, least, right))
        backwards = not backwards
        changed = below(0, differences) != 0
