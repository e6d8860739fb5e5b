"""Tests of whether many independent chains have forgotten their past.

The chains are seen twice, one lag apart. The first half of them began at random and the second
half in order. In equilibrium the two halves agree, and the second view is independent of the first.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pipeline.sampling.bonds import Bonds, log_weights
from pipeline.spins import BLOCK, Spins

_LIMIT_FOR_ONE = 4.0  # standard errors, which a single statistic passes by chance once in 16,000
_STARTS = 4  # ordered states, which take the words of a block in turn
_MOST_POOLED = 4096  # spins and bonds that enter the pooled overlap, which bounds its memory


def worst_discrepancy(
    bonds: Bonds, early: np.ndarray, late: np.ndarray, among: np.ndarray | None = None
) -> tuple[float, str]:
    """The largest test statistic as a share of its limit, and what it tests. Below 1 is a pass.

    `early` and `late` are the two views, as (blocks, N, WORDS) words. `among` marks the chains
    that are tested, which by default are all.
    """
    among = np.ones(BLOCK * len(early), bool) if among is None else among
    is_ordered = np.arange(len(among)) >= len(among) // 2
    chains = among.sum()
    before = _observables(bonds, early)
    after = _observables(bonds, late)
    mean_before = _means(before, among)
    mean_after = _means(after, among)
    # The floor keeps a chance pair of rare values from counting as many standard errors.
    variance = 1 - ((mean_before + mean_after) / 2) ** 2 + 2 / np.sqrt(chains)

    # For each observable, in standard errors: its covariance across the lag, and the starts' gap.
    memory = (_means(before ^ after, among) - mean_before * mean_after) / variance * np.sqrt(chains)
    ordered_share = is_ordered[among].mean()
    gap = _means(before, among & ~is_ordered) - _means(before, among & is_ordered)
    origin = gap * np.sqrt(chains * ordered_share * (1 - ordered_share) / variance)
    # A normal tail falls as e^(−z²/2), so the largest of many passes this about as rarely.
    limit_for_many = np.sqrt(_LIMIT_FOR_ONE**2 + 2 * np.log(len(before)))

    pooled = slice(None, None, -(-len(before) // _MOST_POOLED))
    overlap = np.einsum("oc,oc->c", _centred(before[pooled], among), _centred(after[pooled], among))
    first = log_weights(bonds, early)[among]
    second = log_weights(bonds, late)[among]
    centred = first - first.mean()
    shares = {
        "a spin or bond remembers its past": np.abs(memory).max() / limit_for_many,
        "a spin or bond depends on the start": np.abs(origin).max() / limit_for_many,
        "the chains remember their past": _share_of_limit(overlap),
        "the energy drifts": _share_of_limit(second - first),
        "the energy depends on the start": _share_of_limit(
            centred * (is_ordered[among] - ordered_share)
        ),
        "the energy remembers its past": _share_of_limit(centred * (second - second.mean())),
    }
    name = max(shares, key=shares.__getitem__)
    return float(shares[name]), name


def _observables(bonds: Bonds, blocks: np.ndarray) -> np.ndarray:
    """Every spin and every edge's product, as (observables, words)."""
    spins = blocks.transpose(1, 0, 2).reshape(blocks.shape[1], -1)
    edges = bonds.first != bonds.second
    return np.concatenate((spins, spins[bonds.first[edges]] ^ spins[bonds.second[edges]]))


def _means(words: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each observable's mean ±1 value in the marked chains. A set bit is −1."""
    mask = np.packbits(among, bitorder="little").view(np.uint64)
    return 1 - 2 * np.bitwise_count(words & mask).sum(axis=1) / max(among.sum(), 1)


def _centred(words: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(observables, marked chains) bits, less their means."""
    bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, bitorder="little")
    marked = (bits if among.all() else bits.compress(among, axis=1)).astype(np.float32)
    return marked - marked.mean(axis=1, keepdims=True)


def _share_of_limit(values: np.ndarray) -> float:
    """How far the mean over chains is from zero. A few rare chains cannot move it far."""
    return float(abs(values.sum()) / (np.sqrt(np.square(values).sum()) + 1e-9) / _LIMIT_FOR_ONE)


def ordered_starts(couplings: sparse.csr_array) -> np.ndarray:
    """(N, WORDS) words of four states: all +1, one that suits the couplings, and their flips.

    Random starts can all fall into one basin, while a narrower one holds more of the probability.
    The second state satisfies a maximum spanning forest, so it is a ground state if any state
    satisfies every coupling.
    """
    n = couplings.shape[0]
    # Before 1.17.1, scipy's spanning tree takes 32-bit indices only.
    structure = couplings.indices.astype(np.int32), couplings.indptr.astype(np.int32)
    costs = sparse.csr_array((1 / (1 + np.abs(couplings.data)), *structure), (n, n))
    forest = csgraph.minimum_spanning_tree(costs).tocoo()
    flips = n * (couplings[forest.row, forest.col] < 0) if forest.nnz else 0
    # In this graph on (spin, value), each tree has two components: its two satisfying states.
    ends = (
        np.append(forest.row, forest.row + n),
        np.append(forest.col + flips, forest.col + n - flips),
    )
    labels = csgraph.connected_components(
        sparse.coo_array((np.ones(2 * forest.nnz), ends), (2 * n, 2 * n)), directed=False
    )[1]
    suited = labels[:n] > labels[n:]
    states = np.column_stack((np.zeros(n, bool), np.ones(n, bool), suited, ~suited))
    return -np.tile(states, 2).astype(np.uint64)  # −1 has every bit set


def split_by_start(blocks: np.ndarray) -> list[Spins]:
    """The chains of (blocks, N, WORDS) words that began at `ordered_starts`, for each state."""
    by_column = blocks.transpose(1, 0, 2).reshape(blocks.shape[1], -1)
    parts = (by_column[:, start::_STARTS].copy() for start in range(_STARTS))
    return [Spins.from_bytes(part.view(np.uint8), 64 * part.shape[1]) for part in parts]
