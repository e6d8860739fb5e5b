"""Each method's mean logistic loss per observed cell on a fifth of the rows, fitted to the others.

The fifth is made of whole blocks of rows, since some tables are in time order. The default
method's edges are counted with that fifth and without it.
"""

import numpy as np

from benchmarks.common import tables_with_gaps, with_nan
from pipeline import IsingSelector

BLOCKS = 50


def split(X):
    is_held = np.arange(len(X)) * BLOCKS // len(X) % 5 == 2
    return X[~is_held], X[is_held]


def run(paths):
    for name, cells in tables_with_gaps(paths):
        X = with_nan(cells)
        training, held = split(X)
        fits = {use: IsingSelector(use).fit(training) for use in ("adaptive", "ebic", "cv")}
        losses = {use: -fit.score(held) for use, fit in fits.items()}
        whole = IsingSelector().fit(X)
        yield {
            "data": name,
            **{use: f"{loss:.4f}" for use, loss in losses.items()},
            "over cv's": f"{losses['adaptive'] / losses['cv']:.3f}",
            "edges": len(whole.edges_),
            "without the fifth": len(fits["adaptive"].edges_),
            "largest coupling": f"{abs(whole.couplings_).max():.1f}",
        }
