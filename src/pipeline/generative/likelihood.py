"""Couplings and fields on a given graph, by the likelihood itself.

Fitting each variable given the others can get every conditional right and the joint distribution
badly wrong. The likelihood's optimum has the data's means, and its correlations along the edges.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.generative.objective import Objective
from pipeline.generative.statistics import Statistics
from pipeline.models import IsingModel
from pipeline.progress import progress_bar
from pipeline.sampling import Seed, redraw_cells
from pipeline.sampling.exact import every_state, state_probabilities
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import BLOCK, Spins

_CHAINS = 8192
_FEWEST_CHAINS = 2048
_MOST_STATISTICS = 2**25  # chains times parameters
_FEWEST_ROWS = 200  # of the chains, that must reach min_sum
_NOISE = 2.0  # times the misfit that sampling noise alone leaves, that is allowed

# Approaching.
_MOST_STEPS = 80
_SWEEPS = 12  # after each step
_STEP_DIVERGENCE = 0.5  # the most by which a step moves the model,
_DIVERGENCE_PER_SPIN = 0.01  # unless this allows more
_EVEN_ENOUGH = 0.1  # of the chains, that they must be worth after a step to be resampled
_SLOWEST_PACE = 0.1  # at which only noise is left to follow

# Polishing.
_LARGEST_SUMMED = 16  # spins, whose states are then about as many as the rows of a check
_MOST_POLISHING = 12  # steps
_POLISHED = 5e-4  # the misfit, in standard deviations of a cell

# Confirming.
_MOST_CORRECTIONS = 10
_FINAL_ROWS = 4  # times the chains, that the checked sampler draws,
_SLOW_SWEEPS = 256  # unless it needs so many sweeps; then it draws half as many as the chains
_HARMLESS = 0.015  # a misfit, in standard deviations of a cell, that is allowed besides noise


class Fitted(NamedTuple):
    """A model that reproduces its data, and the rows that showed it."""

    model: IsingModel
    rows: Spins  # that the checked sampler drew from it
    sampler: str  # its method


def fit_likelihood(
    cells: Cells, network: Network, seed: Seed = 0, *, holds_couplings: bool = False
) -> Fitted:
    """For cells without gaps. Raises ConvergenceError, with the reason, if no model can be had.

    With `holds_couplings`, only the fields are fitted.
    """
    if not len(network.first) and not cells.min_sum:
        model = IsingModel(network.to_matrix(), cells.lone_fields())
        sampler = model.sampler()
        return Fitted(model, sampler.draw(_CHAINS, seed), sampler.evidence.method)
    with progress_bar("fitting a model to simulate from") as bar:
        fit = _Fit(cells, network, np.random.default_rng(seed), holds_couplings, bar.update)
        try:
            fit.approach()
            if cells.n <= _LARGEST_SUMMED:
                fit.polish()
            return fit.confirm()
        except ConvergenceError as error:
            raise ConvergenceError(
                f"no model that reproduces the data could be had: {error}"
            ) from None


class _Fit:
    """The three stages, which differ in where the model's rows come from."""

    def __init__(
        self,
        cells: Cells,
        network: Network,
        random: np.random.Generator,
        holds_couplings: bool,
        advance: Callable[[], object],
    ) -> None:
        self.n = cells.n
        self.ends = network.first, network.second
        self.min_sum = cells.min_sum
        self.random = random
        self.advance = advance
        self.objective = Objective(cells, network, holds_couplings)
        affordable = _MOST_STATISTICS // len(self.objective.parameters) // BLOCK * BLOCK
        self.chains = min(max(affordable, _FEWEST_CHAINS), _CHAINS)
        self.data_rows = cells.not_up.take_rows(_resample(cells.row_weights, self.chains, random))

    def approach(self) -> None:
        """Newton's method from independent spins, with chains that follow the model along.

        Where a step leaves the chains' weights even enough, they are resampled by them. That
        carries each mode's probability along, though no chain crosses between the modes.
        """
        objective = self.objective
        spins = Spins.all_up(self.chains, self.n)
        none_known = Spins.all_up(self.chains, self.n)
        even = np.full(self.chains, 1 / self.chains)
        for _ in range(_MOST_STEPS):
            self.advance()
            network = objective.network()
            couplings = network.to_matrix()
            spins = redraw_cells(couplings, network.fields, spins, none_known, _SWEEPS, self.random)
            statistics = self._statistics(spins)
            is_within_noise = objective.misfit(statistics) < _NOISE**2 / statistics.worth
            if is_within_noise or objective.pace < _SLOWEST_PACE:
                return
            change = objective.step(
                statistics, max(_STEP_DIVERGENCE, _DIVERGENCE_PER_SPIN * self.n)
            )
            tilted = Statistics(statistics.columns, even).tilted(change)
            if tilted.worth > _EVEN_ENOUGH * self.chains:
                spins = spins.take_rows(_resample(tilted.weights, self.chains, self.random))

    def polish(self) -> None:
        """Newton's method without noise, on every state of a small model."""
        states = every_state(self.n)
        self.objective.reset_pace()
        for _ in range(_MOST_POLISHING):
            network = self.objective.network()
            probabilities = state_probabilities(network.to_matrix(), network.fields)
            statistics = replace(self._statistics(states, probabilities), is_exact=True)
            if self.objective.misfit(statistics) < _POLISHED**2:
                return
            self.objective.step(statistics, _STEP_DIVERGENCE)

    def confirm(self) -> Fitted:
        """On rows from the checked sampler, which also finds modes that the chains never met."""
        objective = self.objective
        data = self._statistics(self.data_rows)
        objective.reset_pace()
        last_misfit = np.inf
        can_spare_rows = True
        for correction in range(_MOST_CORRECTIONS):
            self.advance()
            network = objective.network()
            model = IsingModel(network.to_matrix(), network.fields)
            sampler = model.sampler()
            is_slow = sampler.evidence.sweeps >= _SLOW_SWEEPS and not sampler.evidence.exact
            count = self.chains // 2 if is_slow and can_spare_rows else _FINAL_ROWS * self.chains
            rows = sampler.draw(count, self.random)
            statistics = self._statistics(rows)
            allowed = _NOISE**2 / statistics.worth + _HARMLESS**2 * (correction > 0)
            misfit = objective.misfit(statistics)
            if misfit < allowed:
                return Fitted(model, rows, sampler.evidence.method)
            # A step that made things worse followed noise, as in a rare mode that few rows showed.
            can_spare_rows &= misfit <= last_misfit
            last_misfit = misfit
            objective.step(statistics, np.inf, data)
        of_shares = (statistics.moments - objective.targets)[: self.n] / 2
        raise ConvergenceError(
            f"after {_MOST_CORRECTIONS} corrections its correlations were still off, and its "
            f"shares of yes by {np.sqrt(np.mean(of_shares**2)):.3f}"
        )

    def _statistics(self, spins: Spins, probabilities: np.ndarray | None = None) -> Statistics:
        """Of the rows that reach `min_sum`, which are equally likely unless told otherwise."""
        weights = np.ones(spins.m) if probabilities is None else probabilities * self.chains
        if self.min_sum:
            weights *= self.n - spins.minus_counts_by_row() >= self.min_sum
            if weights.sum() < _FEWEST_ROWS:
                raise ConvergenceError("too few of the model's rows reach min_sum")
        return Statistics.of(spins, *self.ends, weights)


def _resample(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Rows in proportion to their weights, at even intervals, which adds the least noise."""
    marks = (np.arange(count) + random.random()) * (weights.sum() / count)
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)
