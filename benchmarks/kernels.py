"""The two innermost kernels, in work per clock cycle."""

import numba
import numpy as np

from benchmarks.common import RANDOM_REGULAR, synthetic, timed
from pipeline.jit.lanes import aligned_empty
from pipeline.sampling.bath import prepare_bath
from pipeline.sampling.heat_bath import run_chains
from pipeline.spins import Spins


@numba.njit
def _square_repeatedly(x, count):
    for _ in range(count):
        x = x * x + 1  # a multiplication takes three cycles on x86, and the addition one
    return x


def run(paths):
    cycles_per_second = 4e8 / timed(lambda: _square_repeatedly(3, 10**8))[0]

    def row(name, count, seconds):
        return {
            "kernel": name,
            "clock": f"{cycles_per_second / 1e9:.1f} GHz",
            "per cycle": f"{count / seconds / cycles_per_second:.3g}",
        }

    spins = Spins.pack(synthetic(512, 8192)[:, 1:])
    seconds, _ = timed(lambda: spins.mismatches(np.arange(512)))
    yield row("pairs of cells compared", 512 * 512 * 8192, seconds)

    model = RANDOM_REGULAR.build(200, seed=1)
    bath = prepare_bath(model.couplings, model.fields, betas=np.ones(1))
    block = aligned_empty((1, 200, 8), np.uint64)
    keys = np.zeros(1, np.uint64)
    seconds, _ = timed(lambda: run_chains(bath, block, keys, sweeps=1000))
    yield row("±K spins updated", 200 * 1000 * 512, seconds)
