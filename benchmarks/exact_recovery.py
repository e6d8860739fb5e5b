"""The rows needed to recover a whole graph in nine runs of ten.

The rival is thresholded interaction screening (RISE), which is told half the size of the weakest
coupling. M grows in steps of a quarter until two steps in a row succeed nearly always. A logistic
curve through the successes then gives the rows for 90%.
"""

from itertools import count

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from pipeline import GraphFamily
from pipeline.solvers import Sample
from pipeline.specs import rebuilt
from pipeline.spins import Spins

SEEDS = range(1000, 1040)
STEP = 1.25
# For each model: its family, N, and the M at which the search starts.
MODELS = {
    "3-regular, ±0.4": (GraphFamily(family="regular", coupling=0.4, signs="random"), 36, 250),
    "lattice, 0.5": (GraphFamily(family="grid", coupling=0.5), 36, 1000),
    "3-regular, 0.7 to 0.9": (
        GraphFamily(family="regular", coupling=0.8, distribution="uniform", spread=0.125),
        36,
        700,
    ),
} | {
    f"lattice, {coupling}, with a weak link": (
        GraphFamily(family="grid", coupling=coupling, weak_links=1, weak_coupling=-0.4),
        16,
        start,
    )
    for coupling, start in ((0.7, 20_000), (0.8, 100_000), (0.9, 500_000))
}


def draw(model, m, seed):
    """Up to 16 spins, the rows are kept as counts of patterns."""
    if model.n > 16:
        return Sample(model.sampler().draw(m, seed))
    states = 1 - 2 * (np.arange(2**model.n)[:, None] >> np.arange(model.n) & 1)
    energies = (states @ model.couplings * states).sum(axis=1) / 2
    counts = np.random.default_rng([seed, m]).multinomial(m, special.softmax(energies))
    return Sample(Spins.pack(states[counts > 0].astype(np.int8)), counts[counts > 0].astype(float))


def recoveries(estimator, family, n, m, seeds=SEEDS):
    for seed in seeds:
        model = family.build(n, seed)
        found = rebuilt(estimator).fit(draw(model, m, seed)).couplings != 0
        yield (found.multiply(found.T) != (model.couplings != 0)).nnz == 0


def rows_needed(estimator, family, n, start):
    successes = {}
    for step in count():
        m = round(start * STEP**step)
        successes[m] = list(recoveries(estimator, family, n, m))
        if step > 1 and np.mean(list(successes.values())[-2:]) >= 0.95:
            break
    logs = np.log(np.repeat(list(successes), len(SEEDS)) / start)
    curve = LogisticRegression(C=1e6).fit(logs[:, None], np.ravel(list(successes.values())))
    return round(start * np.exp((special.logit(0.9) - curve.intercept_[0]) / curve.coef_[0, 0]))


def run(paths):
    for name, (family, n, start) in MODELS.items():
        default = {"use": "adaptive"}
        ours = rows_needed(default, family, n, start)
        threshold = abs(family.build(n).couplings.data).min() / 2
        rise = {"use": "lasso", "loss": "screening", "lam_scale": 0.4, "threshold": threshold}
        theirs = rows_needed(rise, family, n, start)
        later = np.mean(list(recoveries(default, family, n, 10 * ours)))
        yield {
            "model": name,
            "N": n,
            "default": f"{ours:,}",
            "RISE": f"{theirs:,}",
            "share": f"{ours / theirs:.2f}",
            "default's recoveries at ten times the rows": f"{later:.0%}",
        }
