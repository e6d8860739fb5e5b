"""The rows needed to recover a whole graph in nine runs of ten.

The rival is thresholded interaction screening (RISE), which is told half the size of the weakest
coupling. M doubles until successes are near, and then grows by quarters until two steps in a row
succeed nearly always. A logistic curve through the successes gives the rows for 90%.
"""

from functools import cache
from itertools import count

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from pipeline import GraphFamily
from pipeline.solvers import Sample
from pipeline.specs import rebuilt

SEEDS = range(1000, 1040)
STEP = 1.25
# For each model: its family, N, and the M at which the search starts.
MODELS = {
    "3-regular, ±0.4": (GraphFamily(family="regular", coupling=0.4, signs="random"), 36, 100),
    "lattice, 0.5": (GraphFamily(family="grid", coupling=0.5), 36, 100),
    "3-regular, 0.7 to 0.9": (
        GraphFamily(family="regular", coupling=0.8, distribution="uniform", spread=0.125),
        36,
        100,
    ),
} | {
    f"lattice, {coupling}, with a weak link": (
        GraphFamily(family="grid", coupling=coupling, weak_links=1, weak_coupling=-0.4),
        16,
        1000,
    )
    for coupling in (0.7, 0.8, 0.9)
}


@cache
def sampler(family, n, seed):
    return family.build(n, seed).sampler()


def draw(family, n, m, seed):
    """Up to 16 spins, the rows are kept as counts of patterns."""
    own = sampler(family, n, seed)
    return Sample(own.draw(m, [seed, m])) if n > 16 else Sample(*own.draw_counts(m, [seed, m]))


def recoveries(estimator, family, n, m, seeds=SEEDS):
    for seed in seeds:
        model = family.build(n, seed)
        found = rebuilt(estimator).fit(draw(family, n, m, seed)).couplings != 0
        yield (found.multiply(found.T) != (model.couplings != 0)).nnz == 0


def rows_needed(estimator, family, n, start):
    while np.mean(list(recoveries(estimator, family, n, 2 * start, SEEDS[:8]))) < 0.2:
        start *= 2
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
