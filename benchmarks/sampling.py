"""Spin updates against dwave-samplers, for the same number of sweeps.

Our time includes the bounding chains that prove equilibrium, and unpacking the rows.
"""

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

from benchmarks.common import RANDOM_REGULAR, timed, times
from pipeline import GraphFamily

REAL_VALUED = GraphFamily(
    family="erdos_renyi", distribution="uniform", coupling=0.3, signs="random", field_sd=0.3
)
CASES = [
    ("3-regular, ±0.4", RANDOM_REGULAR, 200),
    ("3-regular, ±0.4", RANDOM_REGULAR, 5000),
    ("grid, 0.25", GraphFamily(family="grid", coupling=0.25), 1024),
    ("real-valued with fields", REAL_VALUED, 200),
    ("real-valued with fields", REAL_VALUED, 5000),
]


def run(paths):
    for name, family, n in CASES:
        model = family.build(n, seed=1)
        sweeps, (first, second, couplings) = model.sampler().evidence.sweeps, model.edges()
        m, reads = 512 * (10_000 // n), 100_000 // n
        seconds, rows = timed(lambda model=model, m=m: model.sample(m, seed=0))
        quadratic = dimod.BQM.from_numpy_vectors(
            -model.fields, (first, second, -couplings), 0, "SPIN"
        )
        options = {
            "beta_schedule_type": "custom",
            "beta_schedule": np.ones(sweeps),
            "num_reads": reads,
            "seed": 1,
        }
        peer_seconds, result = timed(
            lambda q=quadratic, o=options: SimulatedAnnealingSampler().sample(q, **o)
        )

        energies, theirs = quadratic.energies((rows, range(n))), result.record.energy
        error = np.sqrt(energies.var() / m + theirs.var() / reads)
        assert abs(energies.mean() - theirs.mean()) < 4 * error, f"the mean energies differ: {name}"
        ours, peer = seconds / (m * n * sweeps), peer_seconds / (reads * n * sweeps)
        yield {
            "model": name,
            "N": n,
            "ours": f"{1e9 * ours:.2f} ns",
            "dwave-samplers": f"{1e9 * peer:.1f} ns",
            "ratio": times(peer / ours),
        }
