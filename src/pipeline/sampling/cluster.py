"""Swendsen–Wang moves on 16 chains at a time, each followed by a heat-bath sweep."""

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import aligned_empty, at, below, choose, load, reinterpret, splat, store
from pipeline.sampling.bonds import Bonds
from pipeline.sampling.heat_bath import Bath, Scratch, allocate_scratch, sweep
from pipeline.sampling.streams import Stream, draw, open_stream


def run_clusters(
    bath: Bath, bonds: Bonds, blocks: np.ndarray, keys: np.ndarray, sweeps: int
) -> None:
    chances = (-np.expm1(-2 * np.abs(bonds.strengths)) * (2**32 - 1)).astype(np.uint32)
    labels = aligned_empty((blocks.shape[1], 16), np.uint32)
    linked = np.empty(len(chances), np.uint16)
    _run(bath, bonds, chances, blocks, keys, sweeps, labels, linked, allocate_scratch())


@kernel
def _run(
    bath: Bath,
    bonds: Bonds,
    chances: np.ndarray,
    blocks: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    labels: np.ndarray,
    linked: np.ndarray,
    scratch: Scratch,
) -> None:
    n, zero = blocks.shape[1], np.int64(0)
    for block in range(len(blocks)):
        stream = open_stream(keys[block], zero)
        state = blocks[block].view(np.uint16)
        for _ in range(sweeps):
            for group in range(32):
                stream = _link(bonds, chances, state, group, stream, labels, linked)
                _spread_labels(bonds, labels, linked)
                for site in range(n):
                    state[site, group] ^= below(0, load(labels, (site, 0)) & 1)
            stream = sweep(bath, zero, blocks[block : block + 1], zero, n, stream, scratch)


@inline
def _link(
    bonds: Bonds,
    chances: np.ndarray,
    state: np.ndarray,
    group: int,
    stream: Stream,
    labels: np.ndarray,
    linked: np.ndarray,
) -> Stream:
    """Link satisfied bonds at random, and give each site a label whose lowest bit is a coin.

    A cluster will take its least label, and flip by that coin. A site that is linked to its field
    gets the label 0, which holds its whole cluster still.
    """
    for site in range(len(labels)):
        bits, stream = draw(stream)
        store(labels, (site, 0), (reinterpret(bits, np.uint32) >> 31) + 2 * (site + 1))
    for bond in range(len(linked)):
        i, j = bonds.first[bond], bonds.second[bond]
        negative = at(state, (i, group)) ^ (at(state, (j, group)) if i != j else np.uint16(0))
        satisfied = negative if bonds.strengths[bond] < 0.0 else negative ^ np.uint16(0xFFFF)
        bits, stream = draw(stream)
        linked[bond] = satisfied & below(reinterpret(bits, np.uint32), chances[bond])
        if i == j:
            store(labels, (i, 0), choose(linked[bond], splat(np.uint32(0)), load(labels, (i, 0))))
    return stream


@inline
def _spread_labels(bonds: Bonds, labels: np.ndarray, linked: np.ndarray) -> None:
    """Pass over the bonds, forwards and backwards in turn, until linked sites share a label."""
    count, backwards, changed = len(linked), False, True
    while changed:
        differences = splat(np.uint32(0))
        for step in range(count):
            bond = count - 1 - step if backwards else step
            i, j, link = at(bonds.first, bond), at(bonds.second, bond), at(linked, bond)
            left, right = load(labels, (i, 0)), load(labels, (j, 0))
            least = choose(below(left, right), left, right)
            differences = choose(link, differences | (left ^ right), differences)
            store(labels, (i, 0), choose(link, least, left))
            store(labels, (j, 0), choose(link, least, right))
        backwards, changed = not backwards, below(0, differences) != 0
