"""IsingSelector against the glmnet paths that IsingFit computes.

glmnet takes no missing cells, so it gets the commoner value in their place. So does `ebic`, whose
edges are compared with glmnet's. The default method gets the table as it is.
"""

import numpy as np

from benchmarks.common import duration, synthetic, tables_with_gaps, timed, times, with_nan
from benchmarks.glmnet import glmnet
from pipeline import IsingSelector

SIZES = ((16, 1000), (60, 500), (60, 2000), (200, 1000), (200, 150))
# Where glmnet would take longer than 20 s, it fits 24 nodes, and its time is scaled up.
LONGEST = 20
MOST_NODES = 24


def for_glmnet(cells):
    """Without missing cells, and without the columns that IsingFit sets aside."""
    filled = np.where(cells == 0, np.where(cells.sum(axis=0) > 0, 1, -1), cells).astype(np.int8)
    varied = np.minimum((filled > 0).sum(axis=0), (filled < 0).sum(axis=0)) > 1
    return np.ascontiguousarray(filled[:, varied])


def run(paths):
    tables = [("3-regular", synthetic(n, m)) for n, m in SIZES]
    for name, cells in [*tables, *tables_with_gaps(paths)]:
        X = for_glmnet(cells)
        m, n = X.shape
        nodes = np.unique(np.linspace(0, n - 1, MOST_NODES).astype(int))
        peer_seconds, rows = glmnet(X, "ebic", 0, nodes)
        peer_seconds *= n / len(nodes)
        if len(nodes) < n and peer_seconds < LONGEST:
            nodes = np.arange(n)
            peer_seconds, rows = glmnet(X, "ebic", 0, nodes)
        row = {"data": name, "N": n, "M": m, "glmnet": duration(peer_seconds)}
        for method, table in ("adaptive", cells if cells.all() else with_nan(cells)), ("ebic", X):
            seconds, fit = timed(lambda use=method, X=table: IsingSelector(use).fit(X), 0.2)
            row |= {method: duration(seconds), f"{method} ratio": times(peer_seconds / seconds)}
        theirs = (rows[:, nodes] != 0) & (rows[:, nodes].T != 0)
        ours = fit.couplings_.toarray()[np.ix_(nodes, nodes)] != 0
        different = np.sum(theirs != ours) // 2
        yield row | {"EBIC edges that differ": f"{different} of {theirs.sum() // 2}"}
