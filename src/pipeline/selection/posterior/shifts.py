"""The fields and the covariates' effects that suit given couplings."""

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.selection.network import Network
from pipeline.selection.posterior.candidates import Candidates
from pipeline.selection.posterior.observed import Observed
from pipeline.selection.posterior.propagation import Propagation

_TOLERANCE = 1e-3  # in standard errors, before one last Newton step
_MOST_STEPS = 500


def fit_shifts(data: Observed, keys: np.ndarray, couplings: np.ndarray) -> Propagation:
    """Regress each node on the covariates, with the couplings of the sorted `keys` held fixed."""
    shifts = np.zeros((len(data.means), len(data.covariates)))
    shifts[:, 0] = np.arctanh(data.means)
    held = Candidates.held_at(keys, couplings)
    propagation = Propagation(data, held, shifts, np.ones(len(keys)), np.zeros_like(keys))
    for _ in range(_MOST_STEPS):
        propagation.regress()
        if propagation.follow(_TOLERANCE).max() <= _TOLERANCE:
            return propagation
    raise ConvergenceError("the fields did not converge")


def with_best_fields(data: Observed, network: Network) -> Network:
    """The network with the fields that predict the table best, given its couplings."""
    keys = network.first * len(data.means) + network.second
    shifts = fit_shifts(data, keys, network.couplings).mean_shifts()
    # The regressions' spins are centred, and the network's are not.
    ends = np.array([network.first, network.second])
    of_neighbours = network.couplings * data.means[ends[::-1]]
    centring = np.bincount(ends.ravel(), of_neighbours.ravel(), len(shifts))
    return network._replace(fields=shifts[:, 0] - centring)
