"""How often the default method's verdicts are right on the models of physics, from hot to cold.

A line pools the seeds of one model at one M. "Absent" is right if |J| < 0.05. The last column is
the share of the verdicts that changed when a column of coin flips was added.
"""

from itertools import product

import numpy as np

from benchmarks.common import share_of
from pipeline import GraphFamily, IsingModel, IsingSelector

ROWS = (500, 4000)
PRESENT, UNDECIDED, ABSENT = 1, 0, -1


def family(name, **options):
    return lambda n, coupling, seed: GraphFamily(family=name, coupling=coupling, **options).build(
        n, seed
    )


def sherrington_kirkpatrick(n, beta, seed):
    return family("complete", distribution="gaussian")(n, beta / n**0.5, seed)


def curie_weiss(n, beta, seed):
    return family("complete")(n, beta / n, seed)


def hopfield(n, beta, seed):
    patterns = np.random.default_rng(seed).choice([-1, 1], (3, n))
    return IsingModel(beta / n * (patterns.T @ patterns - 3 * np.eye(n)))


# For each model: how to build it, and the couplings or inverse temperatures at each N.
MODELS = {
    "square ferromagnet": (
        family("grid"),
        {16: (0.2, 0.4, 0.8), 64: (0.2, 0.4, 0.6, 0.8), 256: (0.4, 0.6), 961: (0.3, 0.5)},
    ),
    "3-regular ferromagnet": (family("regular"), {16: (0.3, 0.9), 100: (0.3, 0.8), 1000: (0.6,)}),
    "Curie-Weiss": (curie_weiss, {16: (0.7, 1.5), 64: (0.7, 1.5)}),
    "square glass": (
        family("grid", signs="random"),
        {16: (0.4, 1.2), 64: (0.4, 0.8, 1.2), 961: (0.6,)},
    ),
    "Sherrington-Kirkpatrick": (
        sherrington_kirkpatrick,
        {16: (0.5, 1, 2), 32: (0.5, 1, 2), 64: (0.5, 1, 1.5), 200: (0.8,), 1000: (0.8,)},
    ),
    "star": (family("star"), {20: (0.3, 1), 100: (0.15, 0.5), 1000: (0.1,)}),
    "Hopfield": (hopfield, {16: (0.7, 1.5), 64: (0.7, 1.5), 200: (1.2,), 1000: (0.8,)}),
}


def verdicts(X, n):
    """(pairs,), among the first `n` columns. A wide table does not list its absent pairs."""
    fit = IsingSelector().fit(X)
    pairs = fit.pairs_
    matrix = np.full((X.shape[1],) * 2, ABSENT)
    codes = pairs["verdict"].map({"present": PRESENT, "undecided": UNDECIDED, "absent": ABSENT})
    matrix[pairs["source"], pairs["target"]] = codes
    is_constant = (fit.nodes_["flag"] == "set aside").to_numpy()
    matrix[is_constant] = matrix[:, is_constant] = UNDECIDED
    return matrix[np.triu_indices(n, 1)]


def measure(model, X, seed):
    """The true couplings, the verdicts, and the share of them that a column of noise changes."""
    said = verdicts(X, model.n)
    coin = np.random.default_rng([seed, 1]).choice([-1, 1], len(X))
    changed = np.mean(said != verdicts(np.column_stack((X, coin)), model.n))
    return model.couplings.toarray()[np.triu_indices(model.n, 1)], said, changed


def summarise(results):
    truths, said, changed = zip(*results, strict=True)
    truths, said = np.concatenate(truths), np.concatenate(said)
    return {
        "present is right": share_of(truths[said == PRESENT] != 0),
        "absent is right": share_of(np.abs(truths[said == ABSENT]) < 0.05),
        "noise changes": f"{np.mean(changed):.1%}",
    }


def cases():
    for name, (build, couplings) in MODELS.items():
        for n, m in product(couplings, ROWS):
            yield from ((name, build, n, coupling, m) for coupling in couplings[n])


def seeds(n):
    return range(100, 106 if n < 50 else 102 if n < 150 else 101)


def run(paths):
    for name, build, n, coupling, m in cases():
        models = {seed: build(n, coupling, seed) for seed in seeds(n)}
        results = [measure(model, model.sample(m, seed), seed) for seed, model in models.items()]
        yield {"model": name, "N": n, "coupling": coupling, "M": m} | summarise(results)
