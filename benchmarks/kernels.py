"""The two innermost kernels, in vector operations per clock cycle."""

import numba
import numpy as np

from benchmarks.common import RANDOM_REGULAR, synthetic, timed
from pipeline.sampling.heat_bath import allocate_scratch, prepare_bath, run_chains
from pipeline.spins import Spins


@numba.njit
def _square_repeatedly(x, count):
    for _ in range(count):
        x = x * x + 1  # a multiplication takes three cycles on x86, and the addition one
    return x


def run(paths):
    cycles_per_second = 4e8 / timed(lambda: _square_repeatedly(3, 10**8))[0]

    def row(name, operations, seconds):
        per_cycle = operations / seconds / cycles_per_second
        return {
            "kernel": name,
            "clock": f"{cycles_per_second / 1e9:.1f} GHz",
            "512-bit operations per cycle": f"{per_cycle:.2f}",
        }

    spins = Spins.pack(synthetic(512, 8192)[:, 1:])
    seconds, _ = timed(lambda: spins.mismatches(np.arange(512)))
    yield row(
        "correlations: XOR, popcount and add for 512 pairs of cells",
        3 * 512 * 512 * 8192 / 512,
        seconds,
    )

    model = RANDOM_REGULAR.build(200, seed=1)
    bath, scratch = prepare_bath(model.couplings, model.fields, np.ones(1)), allocate_scratch()
    chains, keys = np.zeros((1, 200, 8), np.uint64), np.zeros(1, np.uint64)
    seconds, _ = timed(lambda: run_chains(bath, chains, chains[:0], keys, 1000, scratch))
    yield row(
        "±K updates: 32 draws of 9 operations, 5 comparisons each", 200 * 1000 * 32 * 14, seconds
    )
