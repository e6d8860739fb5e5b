"""Parallel tempering. Each chain has a ladder of its own, so that rows stay independent."""

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.functions import exp
from pipeline.jit.lanes import aligned_empty, below, load, store
from pipeline.sampling.bonds import Bonds, weigh_chains
from pipeline.sampling.heat_bath import Bath, Scratch, allocate_scratch, sweep
from pipeline.sampling.streams import Stream, draw, open_stream, uniform


def ladder(bonds: Bonds, n: int) -> np.ndarray:
    """Inverse temperatures from 1 down to 0, about one standard deviation of the energy apart."""
    hot_spread = max(float(np.linalg.norm(bonds.strengths)), 1.0)
    betas = [0.0]
    while betas[-1] < 1:
        betas.append(betas[-1] + max(1 / hot_spread, betas[-1] / np.sqrt(n)))
    return np.array(betas[::-1]) / betas[-1]


def run_ladders(
    bath: Bath, bonds: Bonds, betas: np.ndarray, ladders: np.ndarray, keys: np.ndarray, sweeps: int
) -> None:
    """Advance (blocks, rungs, N, 8) words. Rung 0 is the model itself."""
    weights, swaps = aligned_empty((len(betas), 512)), np.empty(8, np.uint64)
    _run(bath, bonds, betas, ladders, keys, sweeps, weights, swaps, allocate_scratch())


@kernel
def _run(
    bath: Bath,
    bonds: Bonds,
    betas: np.ndarray,
    ladders: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    weights: np.ndarray,
    swaps: np.ndarray,
    scratch: Scratch,
) -> None:
    n, zero = ladders.shape[2], np.int64(0)
    for block in range(len(ladders)):
        stream, rungs = open_stream(keys[block], zero), ladders[block]
        for time in range(sweeps):
            for rung in range(len(betas)):
                stream = sweep(bath, rung, rungs[rung : rung + 1], zero, n, stream, scratch)
                weigh_chains(bonds, rungs[rung].view(np.uint8), weights[rung])
            # Alternating even and odd pairs carries a state along the ladder without dithering.
            for cold in range(time % 2, len(betas) - 1, 2):
                gap = betas[cold] - betas[cold + 1]
                stream = _swap(rungs, weights, cold, gap, stream, swaps)


@inline
def _swap(
    rungs: np.ndarray, weights: np.ndarray, cold: int, gap: float, stream: Stream, swaps: np.ndarray
) -> Stream:
    swap_bytes = swaps.view(np.uint8)
    for byte in range(64):
        gain = gap * (load(weights, (cold + 1, 8 * byte)) - load(weights, (cold, 8 * byte)))
        bits, stream = draw(stream)
        swap_bytes[byte] = below(uniform(bits), exp(gain))
    for site in range(rungs.shape[1]):
        colder, hotter = load(rungs, (cold, site, 0)), load(rungs, (cold + 1, site, 0))
        change = (colder ^ hotter) & load(swaps, 0)
        store(rungs, (cold, site, 0), colder ^ change)
        store(rungs, (cold + 1, site, 0), hotter ^ change)
    return stream
