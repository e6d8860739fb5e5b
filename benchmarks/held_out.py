"""Each method's mean logistic loss per cell on every fifth row, when fitted to the others."""

import warnings

import numpy as np

from benchmarks.common import real_tables
from pipeline import IsingSelector
from pipeline.specs.selection import SELECTORS


def run(paths):
    for name, X in real_tables(paths):
        row, held = {"data": name}, np.arange(len(X)) % 5 == 0
        for method in SELECTORS:
            with warnings.catch_warnings(action="ignore"):
                fit = IsingSelector(method).fit(X[~held])
            row[method] = f"{-fit.score(X[held]):.4f} ({len(fit.edges_)} edges)"
        yield row
