"""Parallel tempering. Each chain has a ladder of its own, so that rows stay independent."""

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.functions import exp
from pipeline.jit.lanes import aligned_empty, below, load, store
from pipeline.sampling.bath import Bath
from pipeline.sampling.bonds import Bonds, weigh_chains
from pipeline.sampling.heat_bath import sweep
from pipeline.sampling.streams import WORDS, Stream, draw, open_stream, subkey, uniform
from pipeline.sampling.updates import Scratch, allocate_scratch
from pipeline.spins import BLOCK


def choose_betas(bonds: Bonds, n: int) -> np.ndarray:
    """Return inverse temperatures from 1 down to 0, whose mean energies are about one SD apart.

    The energy's standard deviation is the norm of the strengths at β = 0, and then falls roughly as
    √N / β.
    """
    hot_spread = max(float(np.linalg.norm(bonds.strengths)), 1.0)
    betas = [0.0]
    while betas[-1] < 1:
        betas.append(betas[-1] + max(1 / hot_spread, betas[-1] / np.sqrt(n)))
    return np.array(betas[::-1]) / betas[-1]


def run_ladders(
    bath: Bath, bonds: Bonds, ladders: np.ndarray, keys: np.ndarray, sweeps: int
) -> None:
    """Advance (blocks, rungs, N, WORDS) words in place. Rung 0 is the model itself."""
    log_weights = aligned_empty((len(bath.betas), BLOCK))
    accepted = np.empty(WORDS, np.uint64)
    _run(bath, bonds, ladders, keys, sweeps, log_weights, accepted, allocate_scratch(bath))


@kernel
def _run(
    bath: Bath,
    bonds: Bonds,
    ladders: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    log_weights: np.ndarray,
    accepted: np.ndarray,
    scratch: Scratch,
) -> None:
    rungs = len(bath.betas)
    for block in range(len(ladders)):
        ladder = ladders[block]
        nothing_frozen = ladder[:0]
        for time in range(sweeps):
            time_key = subkey(keys[block], np.uint64(time))
            for rung in range(rungs):
                key = subkey(time_key, np.uint64(rung))
                sweep(bath, rung, ladder[rung : rung + 1], nothing_frozen, key, scratch)
                weigh_chains(bonds, ladder[rung].view(np.uint8), log_weights[rung])
            stream = open_stream(subkey(time_key, np.uint64(rungs)))
            # Alternating even and odd pairs moves a state along the ladder faster than a random
            # walk.
            for cold in range(time % 2, rungs - 1, 2):
                gap = bath.betas[cold] - bath.betas[cold + 1]
                stream = _swap(ladder, log_weights, cold, gap, stream, accepted)


@inline
def _swap(
    ladder: np.ndarray,
    log_weights: np.ndarray,
    cold: int,
    gap: float,
    stream: Stream,
    accepted: np.ndarray,
) -> Stream:
    """Exchange the states at the rung `cold` and the next, in the chains where Metropolis accepts.

    `log_weights` is (rungs, BLOCK), at β = 1. `accepted` is overwritten with a bit for each chain.
    """
    accepted_bytes = accepted.view(np.uint8)
    for byte in range(BLOCK // 8):
        gain = load(log_weights, (cold + 1, 8 * byte)) - load(log_weights, (cold, 8 * byte))
        bits, stream = draw(stream)
        accepted_bytes[byte] = below(uniform(bits), exp(gap * gain))
    for site in range(ladder.shape[1]):
        colder = load(ladder, (cold, site, 0))
        hotter = load(ladder, (cold + 1, site, 0))
        change = (colder ^ hotter) & load(accepted, 0)
        store(ladder, (cold, site, 0), colder ^ change)
        store(ladder, (cold + 1, site, 0), hotter ^ change)
    return stream
