"""IsingSelector against the glmnet paths that IsingFit computes."""

import warnings

import numpy as np

from benchmarks.common import duration, real_tables, synthetic, timed, times
from benchmarks.peers import glmnet
from pipeline import IsingSelector


def run(paths):
    tables = [
        ("3-regular", synthetic(n, m))
        for n, m in ((16, 1000), (60, 500), (60, 2000), (200, 1000), (200, 150))
    ]
    for name, X in [*tables, *real_tables(paths)]:
        m, n = X.shape
        peer_seconds, rows = glmnet(X, "ebic", 0, range(n))
        theirs = (rows[:, :-1] != 0) & (rows[:, :-1].T != 0)
        row = {"data": name, "N": n, "M": m, "glmnet": duration(peer_seconds)}
        for method in ("adaptive", "ebic"):
            with warnings.catch_warnings(action="ignore"):
                seconds, fit = timed(lambda method=method, X=X: IsingSelector(method).fit(X))
            row |= {method: duration(seconds), f"{method} ratio": times(peer_seconds / seconds)}
        different = np.sum(theirs != (fit.couplings_.toarray() != 0)) // 2
        assert different <= 1 + 0.02 * theirs.sum() / 2, (
            f"{different} edges differ from glmnet's: {row}"
        )
        yield row | {"EBIC edges that differ": f"{different} of {theirs.sum() // 2}"}
