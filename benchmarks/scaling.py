"""Time and peak memory of all-node linear fits on two threads, each in a process of its own."""

import multiprocessing
import resource
import time

from benchmarks.common import RANDOM_REGULAR, duration, synthetic
from pipeline import IsingLasso
from pipeline.jit import limit_threads

SIZES = [(10_000, 1000), (100_000, 1000), (100, 1_000_000), (100, 10_000_000)]


def measure(n, m):
    IsingLasso().fit(synthetic(30, 100))
    model = RANDOM_REGULAR.build(n, seed=1)
    with limit_threads(2):
        start = time.perf_counter()
        X = model.sample(m, seed=1)
        sampled = time.perf_counter()
        IsingLasso("linear", 0.2).fit(X)
    row = {
        "N": f"{n:,}",
        "M": f"{m:,}",
        "sampling": duration(sampled - start),
        "fit": duration(time.perf_counter() - sampled),
    }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return row | {
        "peak memory": f"{peak / 1e9:.2f} GB",
        "of which the array": f"{X.nbytes / 1e9:.2f} GB",
    }


def run(paths):
    for size in SIZES:
        with multiprocessing.get_context("forkserver").Pool(1) as pool:
            yield pool.apply(measure, size)
