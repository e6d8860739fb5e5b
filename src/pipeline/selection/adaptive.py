"""The default: generous ℓ1 candidates, then pruning under a prior that is learned from the data.

A dense network of weak edges is thus pruned gently, and a sparse one of strong edges firmly. An
edge stays if it is more likely there than not.
"""

import numpy as np
from scipy import special

from pipeline.selection.network import Network, merge_regressions
from pipeline.selection.prior import edge_priors, first_prior, learn_prior
from pipeline.selection.pruning import prune
from pipeline.selection.refit import refit
from pipeline.solvers import PathSolver, Sample

_ROUNDS = 3  # of refitting, pruning and learning the prior; more gain nothing measurable
_CHANCE_CANDIDATES = 16  # that noise alone gives a node, at most


def select_adaptively(sample: Sample) -> Network:
    n, means = sample.n, sample.means()
    z = -special.ndtri(min(0.16, _CHANCE_CANDIDATES / 2 / n))
    lams = z * np.sqrt(np.maximum(1 - means**2, 1e-12) / np.maximum(sample.node_sizes, 1))
    rows = (
        PathSolver(sample, "linear", standardize=True, tol=1e-7).solve(lams[:, None]).coefficients
    )
    candidates = merge_regressions(rows, "or")
    shifts = candidates.to_matrix() @ means
    prior = first_prior(n)
    network = candidates._replace(fields=np.arctanh(0.9999 * means) - shifts)

    included = np.ones(len(candidates.first), bool)
    for _ in range(_ROUNDS):
        network = refit(sample, network, prior.ridge, 0.0, tol=0.05)
        couplings = np.zeros(len(included))
        couplings[included] = network.couplings
        candidates = candidates._replace(couplings=couplings, fields=network.fields)
        evidence = prune(sample, candidates, included, prior)
        network = candidates.keep(included := evidence.included)
        prior = learn_prior(prior, evidence.scores, evidence.precisions, n)
    ridges, centres = edge_priors(prior, evidence.scores[included], evidence.precisions[included])
    return refit(sample, network, ridges, centres, tol=1e-5)
