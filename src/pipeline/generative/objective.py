"""The log posterior of a model on a given graph, and Newton steps towards its optimum.

The parameters are the N fields and then the couplings. Its gradient is the data's statistics less
the model's, and its curvature is the model's covariance of them. Steps are found in centred terms,
Σ h_i s_i + Σ J_ij (s_i − m_i)(s_j − m_j) with the data's means m, in which a coupling can move
without shifting the means.
"""

from collections.abc import Callable

import numpy as np

from pipeline.generative.statistics import Statistics
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network

_COUPLING_SPREAD = 0.3  # of the Gaussian prior around the given couplings, against separation
_LEAST_VARIANCE = 0.25  # of an edge's statistic, as a share of that between independent spins
_ARRIVED = 1e-9  # the distance of a held coupling from its value
_DAMPING = 0.02  # of the covariance's diagonal, which is added to it
_NOISE_DAMPING = 0.25  # and so much more, times parameters over rows
_SOLVED = 0.03  # the residual of Newton's equations, over their right side
_MOST_SOLVING = 30  # iterations
_LONGEST_STEP = 0.25  # for one coupling, or for one field with its couplings centred
_SLOWING = 0.7  # the pace's factor after a step that overshot


class Objective:
    """Begins at independent spins. With `holds_couplings`, they are led to the network's own.

    Attributes
    ----------
    parameters : (N + edges,), the present ones.
    targets : (N + edges,), the data's statistics.
    pace : the share of a Newton step that is taken.
    """

    def __init__(self, cells: Cells, network: Network, holds_couplings: bool) -> None:
        self.n = n = cells.n
        self._network = network
        edges = len(network.first)
        data = Statistics.of(cells.not_up, network.first, network.second, cells.row_weights)
        self.targets = data.moments
        limit = 1 - 1 / cells.size  # half a row keeps a constant column's field finite
        self.targets[:n] = np.clip(self.targets[:n], -limit, limit)
        means = self.targets[:n]
        self._first_means = means[network.first]
        self._second_means = means[network.second]
        self._variances = self._centred_variances()

        self._prior_means = np.append(np.zeros(n), network.couplings)
        self._ridges = np.repeat([0, 1 / (_COUPLING_SPREAD**2 * cells.size)], [n, edges])
        self._is_free = np.repeat([True, not holds_couplings], [n, edges])
        self.parameters = np.append(np.arctanh(means), np.zeros(edges))
        self.reset_pace()

    def _centred_variances(self) -> np.ndarray:
        """(N + edges,): of each statistic in the data, in centred terms."""
        products = self._first_means * self._second_means
        covariances = self.targets[self.n :] - products
        apart = (1 - self._first_means**2) * (1 - self._second_means**2)
        together = apart + covariances * (4 * products - covariances)
        of_edges = np.maximum(together, _LEAST_VARIANCE * apart)
        return np.append(1 - self.targets[: self.n] ** 2, of_edges)

    def network(self) -> Network:
        fields, couplings = np.split(self.parameters, [self.n])
        return self._network._replace(couplings=couplings, fields=fields)

    def reset_pace(self) -> None:
        self.pace = 1.0
        self._last_step = np.zeros(len(self.parameters))

    def misfit(self, model: Statistics) -> float:
        """The mean squared gradient over its variance: the fields' or the couplings', if larger."""
        if np.any(np.abs(self.parameters - self._prior_means)[~self._is_free] > _ARRIVED):
            return np.inf
        squares = (self._gradient(model) ** 2 / self._variances)[self._is_free]
        return max(part.mean() for part in np.split(squares, [self.n]) if len(part))

    def step(
        self, model: Statistics, most_divergence: float, data: Statistics | None = None
    ) -> np.ndarray:
        """Take a damped Newton step from the `model`'s rows, and return the parameters' change.

        It moves the model by at most a Kullback–Leibler divergence. With rows of the `data`, the
        covariance is that of both pooled, which bounds the step even from a wrong mode.
        """
        populations = [model] if data is None else [model, data]
        half_apart = self._centre(model.moments - populations[-1].moments) / 2

        def covariance_times(centred: np.ndarray) -> np.ndarray:
            change = self._uncentre(centred)
            within = sum(rows.covariance_times(change) for rows in populations) / len(populations)
            return self._centre(np.asarray(within)) + half_apart * (half_apart @ centred)

        free = self._is_free
        damping = _DAMPING + _NOISE_DAMPING * len(free) / model.worth
        added = damping * self._variances + self._ridges
        led = np.where(free, 0, self._prior_means - self.parameters)  # the held couplings' way
        gradient = self._gradient(model)
        if led.any():
            gradient -= free * covariance_times(led)
        centred = led + _conjugate_gradients(
            lambda x: free * covariance_times(x) + added * x, gradient, self._variances + added
        )

        divergence = centred @ covariance_times(centred) / 2
        length = np.abs(centred).max()
        excess = max(1, length / _LONGEST_STEP, np.sqrt(divergence / most_divergence))
        # Near the optimum, chains that lag behind their model make it swing to and fro.
        if excess == 1 and gradient @ self._last_step < 0:
            self.pace *= _SLOWING
        self._last_step = centred
        change = self._uncentre(led + self.pace * (centred - led)) / excess
        self.parameters = self.parameters + change
        return change

    def _gradient(self, model: Statistics) -> np.ndarray:
        """Of the log posterior for one row, in centred terms."""
        pull = self._ridges * (self._prior_means - self.parameters)
        return (self._centre(self.targets - model.moments) + pull) * self._is_free

    def _uncentre(self, step: np.ndarray) -> np.ndarray:
        """A step in centred terms, as a change of the parameters."""
        couplings = step[self.n :]
        change = step.copy()
        change[: self.n] -= np.bincount(self._network.first, couplings * self._second_means, self.n)
        change[: self.n] -= np.bincount(self._network.second, couplings * self._first_means, self.n)
        return change

    def _centre(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in the parameters, in centred terms: the transpose of `_uncentre`."""
        centred = gradient.copy()
        centred[self.n :] -= self._second_means * gradient[self._network.first]
        centred[self.n :] -= self._first_means * gradient[self._network.second]
        return centred


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], right: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Roughly the x with times(x) = right, for a positive definite matrix with about that diagonal.

    Any iterate is a step uphill. SciPy's version takes longer to import than most fits take.
    """
    x = np.zeros(len(right))
    residual = right.copy()
    direction = np.zeros(len(right))
    last_size = 1.0
    for _ in range(_MOST_SOLVING):
        if residual @ residual <= _SOLVED**2 * (right @ right):
            break
        scaled = residual / diagonal
        size = residual @ scaled
        direction = scaled + size / last_size * direction
        image = times(direction)
        length = size / (direction @ image)
        x += length * direction
        residual -= length * image
        last_size = size
    return x
