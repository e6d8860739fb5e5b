"""The log posterior of a model on a given graph, and steps towards its maximum.

The parameters are the N fields and then the couplings. The log-likelihood's gradient is the data's
sufficient statistics less the model's. A step maximises an importance-sampling estimate of the log
posterior, made from rows of the present model, as in Monte Carlo maximum likelihood. Unlike a
quadratic approximation, that estimate foresees that a rare mode's probability grows exponentially.

Steps are found in the centred parametrisation, Σ h_i s_i + Σ J_ij (s_i − m_i)(s_j − m_j), where m
is the data's means. In it, a coupling can change without shifting the model's means.
"""

import numpy as np
from scipy import optimize

from pipeline.generative.statistics import Statistics
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import BLOCK

_PRIOR_SD = 0.3  # the standard deviation of the Gaussian prior around a given coupling
_STRONG = 1.0  # beyond this coupling, the prior's standard deviation grows as its square
_SLACK = 0.01  # a target correlation stays this fraction short of the largest possible one
_LEAST_VARIANCE = 0.25  # a floor on an edge statistic's variance, relative to independent spins
_ARRIVED = 1e-9  # a held coupling within this distance of its given value has reached it
_DAMPING = 0.02  # this fraction of each statistic's variance is added to the curvature
_NOISE_DAMPING = 0.25  # so is this fraction, times the number of parameters per row
# So is each statistic's mean square in the tail, times this number divided by the rows.
_TAIL_DAMPING = 100
_SOLVED = 0.3  # a step is solved once its gradient is below this many standard errors
_MOST_POLISHED_ROWS = 1e7  # for that purpose, exact probabilities count as this many rows
_MOST_EVALUATIONS = 30  # the evaluations of the estimated log posterior that one step may take
_VISITS_PER_STATISTIC = 2  # the cost of an evaluation, for each statistic and block of rows
_LONGEST_STEP = 0.25  # the most that one parameter changes in a step, in centred terms
_STEP_SHRINKAGE = 0.7  # the step size is multiplied by this after a step that overshot


class LogPosterior:
    """The parameters of a fit, which start at independent spins, and the steps that move them.

    With `holds_couplings`, the couplings are moved gradually to the network's own. Those of strong
    logical ties are fitted even then, since the data set no upper limit on them, and the given
    ones can be too strong to sample.

    Attributes
    ----------
    parameters : (N + edges,), the present fields and couplings.
    targets : (N + edges,), the data's sufficient statistics.
    step_size : roughly the fraction of the way to the optimum that a damped step goes.
    work : the cost of all steps so far, in the units of `Chains.sweep_cost`.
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
        inside = self._inside_bounds(self.targets[n:])
        is_tie = (inside != self.targets[n:]) & (np.abs(network.couplings) > _STRONG)
        self.targets[n:] = inside
        apart = (1 - self._first_means**2) * (1 - self._second_means**2)
        least = np.append(np.zeros(n), _LEAST_VARIANCE * apart)
        self._variances = np.maximum(self._centred_variances(self.targets), least)

        self._prior_means = np.append(np.zeros(n), network.couplings)
        spreads = _PRIOR_SD * np.maximum(1, (network.couplings / _STRONG) ** 2)
        self._ridges = np.append(np.zeros(n), 1 / (spreads**2 * cells.size))
        self._is_free = np.append(np.ones(n, bool), is_tie | (not holds_couplings))
        self.parameters = np.append(np.arctanh(means), np.zeros(edges))
        self.work = 0.0
        self.reset_step_size()

    def _inside_bounds(self, products: np.ndarray) -> np.ndarray:
        """Return the (edges,) mean products, moved just inside the Fréchet bounds of their means.

        A logical tie, such as that of two levels of a category, lies on a bound. Only an infinite
        coupling would reproduce it, and no chain could then move.
        """
        first, second = self._first_means, self._second_means
        bounds = np.array([np.abs(first + second) - 1, 1 - np.abs(first - second)])
        return np.clip(products, *(bounds + _SLACK * (first * second - bounds)))

    def _centred_variances(self, moments: np.ndarray) -> np.ndarray:
        """Return each centred statistic's variance, in rows that have these uncentred `moments`."""
        offsets = np.append(-self.targets[: self.n], self._first_means * self._second_means)
        return self._centred_squares(moments) - (self._centre(moments) + offsets) ** 2

    def _centred_squares(self, moments: np.ndarray) -> np.ndarray:
        """Return each centred statistic's mean square, in rows with these uncentred `moments`."""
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

    def reset_step_size(self, step_size: float = 1.0) -> None:
        self.step_size = step_size
        self._was_whole = False  # whether the last step aimed at the optimum and was not shortened
        self._last_step = np.zeros(len(self.parameters))

    def misfit(self, model: Statistics) -> float:
        """Return the mean squared standardised gradient of the fields or couplings, if larger.

        It is infinite until the held couplings have reached their values.
        """
        if not self._have_arrived():
            return np.inf
        # The larger of the data's variance and the model's is used. By the data's alone, two rare
        # columns that coincide by chance in a few of the model's rows would be many standard errors
        # off.
        variances = np.maximum(self._variances, self._centred_variances(model.moments))
        squares = (self._gradient(model) ** 2 / variances)[self._is_free]
        return max(part.mean() for part in np.split(squares, [self.n]) if len(part))

    def shortfall(self, model: Statistics) -> tuple[float, float]:
        """Return the model's overall shortfall in covariance on the edges, and its standard error.

        This is the component of the root mean square gap that is proportional to the data's
        covariances. Where many edges are weak, noise can hide all of it from `misfit`.
        """
        covariances = self.targets[self.n :] - self._first_means * self._second_means
        along = np.append(np.zeros(self.n), covariances) * self._is_free / self._variances
        if not along.any():
            return 0.0, 0.0
        along /= np.sqrt(along**2 @ self._variances * len(covariances))
        variance = model.variance_along(self._uncentre(along))
        return along @ self._gradient(model), np.sqrt(variance / model.effective_size)

    def _have_arrived(self) -> bool:
        """Return whether the held couplings, if any, have reached their values."""
        return bool(np.all(np.abs(self.parameters - self._prior_means)[~self._is_free] < _ARRIVED))

    def step(self, model: Statistics, strata: np.ndarray, most_divergence: float) -> np.ndarray:
        """Take a damped step, judged by the `model`'s rows, and return the parameters' change.

        The step is shortened until it changes the distribution of the ordinary rows, those in
        stratum 0, by a Kullback–Leibler divergence of at most `most_divergence`.
        """
        centred = self._maximise(model, strata)
        change = self._uncentre(centred)
        ordinary = model.among(strata == 0)
        divergence = ordinary.variance_along(change) / 2 if ordinary else 0
        change /= max(1, np.sqrt(divergence / most_divergence))
        # Near the optimum, noise and chains that lag behind the model make the steps oscillate.
        if self._was_whole and self._gradient(model) @ self._last_step < 0:
            self.step_size *= _STEP_SHRINKAGE
        self._was_whole = self._have_arrived() and divergence < most_divergence
        self._last_step = centred
        self.parameters = self.parameters + change
        return change

    def _maximise(self, model: Statistics, strata: np.ndarray) -> np.ndarray:
        """Return the centred step that maximises the estimated log posterior, with damping."""
        damping = (
            _DAMPING
            + _NOISE_DAMPING * len(self.parameters) / model.effective_size
            + 1 / self.step_size
            - 1
        )
        added = damping * self._variances
        if tail := model.among(strata > 0):
            # A pair that is rare overall is common in the tail, so a step that followed its noise
            # would change the tail's probability greatly.
            added += (
                _TAIL_DAMPING
                / (model.effective_size * self.step_size)
                * self._centred_squares(tail.moments)
            )
        scales = 1 / np.sqrt(self._variances + added + self._ridges)  # a diagonal preconditioner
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

        # The held couplings move a fixed part of the way to their values, and the rest are free.
        forced = to_prior * ~self._is_free
        forced /= max(1, np.abs(forced).max() / _LONGEST_STEP)
        freedom = _LONGEST_STEP * self._is_free
        tolerance = _SOLVED / np.sqrt(min(model.effective_size, _MOST_POLISHED_ROWS))
        best = optimize.minimize(
            loss,
            forced / scales,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds((forced - freedom) / scales, (forced + freedom) / scales),
            options={"maxfun": _MOST_EVALUATIONS, "ftol": 0, "gtol": tolerance},
        )
        self.work += best.nfev * _VISITS_PER_STATISTIC * model.columns.n * model.columns.m / BLOCK
        return scales * best.x

    def _gradient(self, model: Statistics) -> np.ndarray:
        """Return the gradient of the log posterior per row, in centred terms."""
        pull = self._ridges * (self._prior_means - self.parameters)
        return (self._centre(self.targets - model.moments) + pull) * self._is_free

    def _uncentre(self, step: np.ndarray) -> np.ndarray:
        """Convert a step in centred terms to a change of the parameters."""
        couplings = step[self.n :]
        change = step.copy()
        change[: self.n] -= np.bincount(self._network.first, couplings * self._second_means, self.n)
        change[: self.n] -= np.bincount(self._network.second, couplings * self._first_means, self.n)
        return change

    def _centre(self, gradient: np.ndarray) -> np.ndarray:
        """Convert a gradient in the parameters to centred terms: the transpose of `_uncentre`."""
        centred = gradient.copy()
        centred[self.n :] -= self._second_means * gradient[self._network.first]
        centred[self.n :] -= self._first_means * gradient[self._network.second]
        return centred
