"""The log posterior of a model on a given graph, and steps towards its optimum.

The parameters are the N fields and then the couplings. The gradient is the data's statistics less
the model's. A step maximises the log posterior as importance sampling estimates it from the present
model's rows, as in Monte Carlo maximum likelihood. Unlike a quadratic approximation, that foresees
that a rare mode's probability grows exponentially. Steps are found in centred terms,
Σ h_i s_i + Σ J_ij (s_i − m_i)(s_j − m_j) with the data's means m, in which a coupling can move
without shifting the means.
"""

import numpy as np
from scipy import optimize

from pipeline.generative.statistics import Statistics
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import BLOCK

_COUPLING_SPREAD = 0.3  # of the Gaussian prior around a given coupling
_STRONG = 1.0  # a coupling, beyond which the prior widens with its square
_SLACK = 0.01  # the share of the largest possible correlation that is not aimed for
_LEAST_VARIANCE = 0.25  # of an edge's statistic, as a share of that between independent spins
_ARRIVED = 1e-9  # the distance of a held coupling from its value
_DAMPING = 0.02  # of each statistic's variance, which is added to the curvature
_NOISE_DAMPING = 0.25  # and so much more, times parameters over rows
_TAIL_DAMPING = 100  # over the rows, times each statistic's mean square in the tail
_SOLVED = 0.3  # the largest gradient that a step may leave, in standard errors of the rows
_MOST_POLISHED_ROWS = 1e7  # which exact probabilities count as, for that purpose
_MOST_EVALUATIONS = 30  # of the estimated log posterior, for one step
_VISITS_PER_STATISTIC = 2  # that an evaluation costs as much as, for each block of rows
_LONGEST_STEP = 0.25  # for one coupling, or for one field with its couplings centred
_SLOWING = 0.7  # the pace's factor after a step that overshot


class Objective:
    """Begins at independent spins. With `holds_couplings`, they are led to the network's own.

    Strong logical ties are fitted even then, since the data set no limit on their couplings, and
    the given ones can be too strong to sample.

    Attributes
    ----------
    parameters : (N + edges,), the present ones.
    targets : (N + edges,), the data's statistics.
    pace : roughly the share of the way to the optimum that a step goes.
    work : all that the steps have taken, in the units of `Chains.sweep_cost`.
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
        loosened = self._loosened(self.targets[n:])
        is_tie = (loosened != self.targets[n:]) & (np.abs(network.couplings) > _STRONG)
        self.targets[n:] = loosened
        apart = (1 - self._first_means**2) * (1 - self._second_means**2)
        least = np.append(np.zeros(n), _LEAST_VARIANCE * apart)
        self._variances = np.maximum(self._centred_variances(self.targets), least)

        self._prior_means = np.append(np.zeros(n), network.couplings)
        spreads = _COUPLING_SPREAD * np.maximum(1, (network.couplings / _STRONG) ** 2)
        self._ridges = np.append(np.zeros(n), 1 / (spreads**2 * cells.size))
        self._is_free = np.append(np.ones(n, bool), is_tie | (not holds_couplings))
        self.parameters = np.append(np.arctanh(means), np.zeros(edges))
        self.work = 0.0
        self.reset_pace()

    def _loosened(self, products: np.ndarray) -> np.ndarray:
        """The (edges,) mean products, kept away from the bounds that the two means set.

        A logical tie, such as that of two levels of a category, lies on a bound. Only an infinite
        coupling would reproduce it, and no chain could then move.
        """
        first, second = self._first_means, self._second_means
        bounds = np.array([np.abs(first + second) - 1, 1 - np.abs(first - second)])
        return np.clip(products, *(bounds + _SLACK * (first * second - bounds)))

    def _centred_variances(self, moments: np.ndarray) -> np.ndarray:
        """(N + edges,): each statistic's variance in centred terms, given its rows' moments."""
        offsets = np.append(-self.targets[: self.n], self._first_means * self._second_means)
        return self._centred_squares(moments) - (self._centre(moments) + offsets) ** 2

    def _centred_squares(self, moments: np.ndarray) -> np.ndarray:
        """(N + edges,): each statistic's mean square in centred terms, given its rows' moments."""
        means, own, products = self.targets[: self.n], moments[: self.n], moments[self.n :]
        of_spins = 1 + means**2 - 2 * means * own
        first, second = self._network.first, self._network.second
        covariances = products - own[first] * own[second]
        of_edges = of_spins[first] * of_spins[second]
        of_edges += 4 * self._first_means * self._second_means * covariances
        return np.maximum(np.append(of_spins, of_edges), 0)

    def network(self) -> Network:
        fields, couplings = np.split(self.parameters, [self.n])
        return self._network._replace(couplings=couplings, fields=fields)

    def reset_pace(self, pace: float = 1.0) -> None:
        self.pace = pace
        self._was_whole = False  # whether the last step aimed at the optimum, and was not cut
        self._last_step = np.zeros(len(self.parameters))

    def misfit(self, model: Statistics) -> float:
        """The mean squared gradient over its variance: the fields' or the couplings', if larger."""
        if not self._have_arrived():
            return np.inf
        # The noise is the model's own. By the data's variance alone, two rare columns that meet in
        # a few of its rows by chance would be off by many standard errors.
        variances = np.maximum(self._variances, self._centred_variances(model.moments))
        squares = (self._gradient(model) ** 2 / variances)[self._is_free]
        return max(part.mean() for part in np.split(squares, [self.n]) if len(part))

    def shortfall(self, model: Statistics) -> tuple[float, float]:
        """How far the model's correlations fall short of the data's all together, and its noise.

        It is the part of the root mean square gap on the edges that is in proportion to the data's
        covariances. Where many edges are weak, noise can hide all of that from `misfit`.
        """
        covariances = self.targets[self.n :] - self._first_means * self._second_means
        along = np.append(np.zeros(self.n), covariances) * self._is_free / self._variances
        if not along.any():
            return 0.0, 0.0
        along /= np.sqrt(along**2 @ self._variances * len(covariances))
        variance = model.variance_along(self._uncentre(along))
        return along @ self._gradient(model), np.sqrt(variance / model.worth)

    def _have_arrived(self) -> bool:
        """Whether the held couplings, if any, have reached their values."""
        return bool(np.all(np.abs(self.parameters - self._prior_means)[~self._is_free] < _ARRIVED))

    def step(self, model: Statistics, strata: np.ndarray, most_divergence: float) -> np.ndarray:
        """Take a damped step from the `model`'s rows, and return the parameters' change.

        It moves the plain rows, whose stratum is 0, by at most a Kullback–Leibler divergence.
        """
        centred = self._maximise(model, strata)
        change = self._uncentre(centred)
        plain = model.among(strata == 0)
        divergence = plain.variance_along(change) / 2 if plain else 0
        change /= max(1, np.sqrt(divergence / most_divergence))
        # Near the optimum, noise and chains that lag behind their model make it swing to and fro.
        if self._was_whole and self._gradient(model) @ self._last_step < 0:
            self.pace *= _SLOWING
        self._was_whole = self._have_arrived() and divergence < most_divergence
        self._last_step = centred
        self.parameters = self.parameters + change
        return change

    def _maximise(self, model: Statistics, strata: np.ndarray) -> np.ndarray:
        """The step, in centred terms, that is best by these rows once its length is penalised."""
        damping = _DAMPING + _NOISE_DAMPING * len(self.parameters) / model.worth + 1 / self.pace - 1
        added = damping * self._variances
        if tail := model.among(strata > 0):
            # A rare pair is common in the tail, which it would throw about if it followed noise.
            added += _TAIL_DAMPING / (model.worth * self.pace) * self._centred_squares(tail.moments)
        scales = 1 / np.sqrt(self._variances + added + self._ridges)  # which even out the curvature
        to_prior = self._prior_means - self.parameters

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            centred = scales * scaled
            change = self._uncentre(centred)
            gain, moments = model.log_partition_change(change, strata)
            from_prior = centred - to_prior
            penalty = (added @ centred**2 + self._ridges @ from_prior**2) / 2
            slope = self._centre(moments - self.targets)
            slope += added * centred + self._ridges * from_prior
            return gain - change @ self.targets + penalty, scales * slope

        # The held couplings go a fixed part of their way, and the rest may move freely.
        led = to_prior * ~self._is_free
        led /= max(1, np.abs(led).max() / _LONGEST_STEP)
        reach = _LONGEST_STEP * self._is_free
        tolerance = _SOLVED / np.sqrt(min(model.worth, _MOST_POLISHED_ROWS))
        best = optimize.minimize(
            loss,
            led / scales,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds((led - reach) / scales, (led + reach) / scales),
            options={"maxfun": _MOST_EVALUATIONS, "ftol": 0, "gtol": tolerance},
        )
        self.work += best.nfev * _VISITS_PER_STATISTIC * model.columns.n * model.columns.m / BLOCK
        return scales * best.x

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
