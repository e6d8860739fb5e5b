"""The default: generous ℓ1 candidates, then pruning under a prior that is learned from the data.

An edge exists with some probability, and then has a Gaussian coupling. Both that probability and
that spread are estimated (empirical Bayes), so that a dense network of weak edges is pruned gently
and a sparse one of strong edges firmly. An edge stays if it is more likely there than not.
"""

import numpy as np
from scipy import special

from pipeline.selection.network import Network, merge_regressions
from pipeline.selection.pruning import Evidence, prune
from pipeline.selection.refit import refit
from pipeline.solvers import PathSolver, Sample

_MOST_ROUNDS = 8
_TYPICAL_VARIANCE = 0.1  # of a coupling; it counts as two edges' worth of data
_CHANCE_CANDIDATES = 16  # that noise alone gives a node, at most


def select_adaptively(sample: Sample) -> Network:
    n, means = sample.n, sample.means()
    z = -special.ndtri(min(0.16, _CHANCE_CANDIDATES / 2 / n))
    lams = z * np.sqrt(np.maximum(1 - means**2, 1e-12) / np.maximum(sample.node_sizes, 1))
    rows = PathSolver(sample, "linear", standardize=True, tol=1e-7).solve(lams[:, None]).coefficients
    candidates = merge_regressions(rows, "or")
    shifts = np.bincount(candidates.first, candidates.couplings * means[candidates.second], n)
    shifts += np.bincount(candidates.second, candidates.couplings * means[candidates.first], n)
    ridge, chance = 1 / _TYPICAL_VARIANCE, min(0.25, 4 / n)
    network = candidates._replace(fields=np.arctanh(0.9999 * means) - shifts)

    included, seen = np.ones(len(candidates.first), bool), set()
    for _ in range(_MOST_ROUNDS):
        network = refit(sample, network, ridge, tol=0.05)
        couplings = np.zeros(len(included))
        couplings[included] = network.couplings
        candidates = candidates._replace(couplings=couplings, fields=network.fields)
        evidence = prune(sample, candidates, included, ridge, special.logit(chance))
        network = candidates.keep(included := evidence.included)
        ridge, chance = _learn_prior(evidence, chance, n)
        if included.tobytes() in seen:
            break
        seen.add(included.tobytes())
    return refit(sample, network, ridge, tol=1e-5)


def _learn_prior(evidence: Evidence, chance: float, n: int) -> tuple[float, float]:
    """Expectation–maximisation, from a starting belief in about one edge in all."""
    for _ in range(5):
        posterior = special.expit(evidence.log_factors + special.logit(chance))
        chance = (posterior.sum() + 0.5) / (n * (n - 1) / 2 + n)
    squares = (posterior * (evidence.means**2 + evidence.variances)).sum()
    return (posterior.sum() + 2) / (squares + 2 * _TYPICAL_VARIANCE), chance
