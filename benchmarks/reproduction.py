"""Whether `to_model()` reproduces a real table, and the time of the fit check beside the fit's.

The gaps are root mean squares between the table and fresh rows from `model.sample`: in the share
of yes, and in the correlations on the edges.
"""

import time

import numpy as np
import pandas as pd

from benchmarks.common import duration, tables_with_gaps, with_nan
from pipeline import ConvergenceError, IsingSelector

ROWS = 20_000


def run(paths):
    for name, cells in tables_with_gaps(paths):
        X = with_nan(cells)
        start = time.process_time()
        fit = IsingSelector().fit(X)
        fitted = time.process_time()
        try:
            sampler = fit.check_fit().sampler
        except ConvergenceError:
            sampler = None
        checked = time.process_time()
        shares, correlations = gaps(fit.to_model(), X) if sampler else ("", "")
        yield {
            "data": name,
            "fit": duration(fitted - start),
            "fit check": duration(checked - fitted),
            "sampler": sampler or "refused",
            "gap in shares": shares,
            "gap in correlations": correlations,
        }


def gaps(model, X):
    table = pd.DataFrame(X)
    rows = pd.DataFrame(model.sample(ROWS, seed=1))
    first, second, _ = model.edges()
    of_shares = (rows.mean() - table.mean()) / 2
    of_edges = pd.Series((rows.corr() - table.corr()).to_numpy()[first, second])
    return [f"{np.sqrt((gap**2).mean()):.3f}" for gap in (of_shares, of_edges)]
