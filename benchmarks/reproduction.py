"""The root mean square gap in the share of yes, between a real table and `to_model()`'s rows."""

import time

import numpy as np

from benchmarks.common import duration, tables_with_gaps, with_nan
from pipeline import IsingSelector
from pipeline.specs.selection import SELECTORS


def run(paths):
    for name, X in tables_with_gaps(paths):
        row = {"data": name}
        for method in SELECTORS:
            fit = IsingSelector(method).fit(with_nan(X))
            start = time.perf_counter()
            model = fit.to_model()
            seconds = time.perf_counter() - start
            gaps = (model.sample(10_000, seed=1) > 0).mean(axis=0) - fit.nodes_["share_yes"]
            row[method] = f"{np.sqrt(np.mean(gaps**2)):.3f} ({duration(seconds)})"
        yield row
