"""Timing, and the inputs that the groups share."""

import time

import numpy as np
from sklearn.datasets import load_digits

from pipeline import GraphFamily, read_table

RANDOM_REGULAR = GraphFamily(family="regular", degree=3, coupling=0.4, signs="random")


def timed(function, seconds=1.0):
    """The best time and the result: of at least two calls, and of as many as fit in `seconds`."""
    times = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def times(ratio):
    return f"{ratio:.1f}×" if ratio < 10 else f"{ratio:,.0f}×"


def synthetic(n, m, family=RANDOM_REGULAR):
    return family.build(n, seed=1).sample(m, seed=1)


def real_tables(paths):
    """digits and the given 0/1 tables as ±1: complete rows, and the columns that IsingFit keeps."""
    tables = {"digits": load_digits().data > 7}
    for path in paths:
        table = read_table(path).astype(str)
        cells = table[table.isin(["0", "1"]).all(axis=1)]
        tables[path.name.partition(".")[0]] = cells.to_numpy() == "1"
    for name, ones in tables.items():
        varied = np.minimum(ones.sum(axis=0), (~ones).sum(axis=0)) > 1
        yield name, np.ascontiguousarray(np.where(ones[:, varied], 1, -1), np.int8)
