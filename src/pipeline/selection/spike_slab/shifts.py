"""The fields and the covariates' effects that suit given couplings."""

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.selection.network import Network
from pipeline.selection.spike_slab.candidates import Candidates
from pipeline.selection.spike_slab.observed import Observed
from pipeline.selection.spike_slab.propagation import Propagation

_TOLERANCE = 1e-3  # in standard errors, before one last Newton step
_MOST_STEPS = 500


def fit_shifts(data: Observed, network: Network) -> Propagation:
    """Regress each node on the covariates, with the network's couplings held fixed.

    Missing cells are imputed once, from the network as it is given. If they followed the fields,
    each node's step would undo those of its neighbours.
    """
    shifts = np.zeros((len(data.means), len(data.covariates)))
    shifts[:, 0] = network.fields + network.pulls(data.means)
    keys = network.first * len(shifts) + network.second
    held = Candidates.held_at(keys, network.couplings)
    propagation = Propagation(data, held, shifts, np.ones(len(keys)), np.zeros_like(keys))
    for _ in range(_MOST_STEPS):
        propagation.regress()
        if propagation.follow(_TOLERANCE, imputes=False).max() <= _TOLERANCE:
            return propagation
    raise ConvergenceError("the fields did not converge")


def with_best_fields(data: Observed, network: Network) -> Network:
    """Return the network with the fields that predict the table best, given its couplings."""
    shifts = fit_shifts(data, network).mean_shifts()
    # The regressions' spins are centred, and the network's are not.
    return network._replace(fields=shifts[:, 0] - network.pulls(data.means))
