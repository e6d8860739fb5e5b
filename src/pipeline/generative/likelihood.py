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
from pipeline.generative.tail import Population, Tail
from pipeline.models import IsingModel
from pipeline.progress import progress_bar
from pipeline.sampling import Sampler, Seed
from pipeline.sampling.chains import Chains
from pipeline.sampling.exact import every_state, state_probabilities
from pipeline.sampling.streams import block_keys
from pipeline.sampling.umbrella import MOST_SPINS
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.spins import BLOCK, Spins

_CHAINS = 8192
_FEWEST_CHAINS = 2048
_MOST_STATISTICS = 2**25  # chains times parameters
_FEWEST_ROWS = 200  # of the chains, that must reach min_sum
_NOISE = 2.0  # times the misfit that sampling noise alone leaves, that is allowed

# Work is counted in visits of a block of chains to a site or an edge, which take 25 to 45 ns each.
_BUDGET = 2e8
_LEAST_SWEEPS = 20_000  # of a block, which even a model too large for the budget gets

# Approaching.
_APPROACH_SHARE = 0.5  # of the budget
_MOST_STEPS = 80
_SWEEPS = {"groups": 3, "gibbs": 9}  # by each method, after each step
_STEP_DIVERGENCE = 0.5  # the most by which a step moves the model,
_DIVERGENCE_PER_SPIN = 0.01  # unless this allows more
_EVEN_ENOUGH = 0.1  # of the chains, that they must be worth after a step to be resampled
_AVERAGING_PACE = 0.3  # at which the parameters rest on the rows of several steps
_SLOWEST_PACE = 0.1  # at which only noise is left to follow

# Polishing.
_LARGEST_SUMMED = 16  # spins, whose states are then about as many as the rows of a check
_MOST_POLISHING = 12  # steps
_POLISHED = 5e-4  # the misfit, in standard deviations of a cell

# Confirming.
_MOST_CORRECTIONS = 10
_FINAL_ROWS = 4  # times the chains, that the checked sampler draws,
_DRAW_SHARE = 0.1  # unless they take more than this share of the budget
_FEWEST_FINAL_ROWS = 4096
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

    With `holds_couplings`, only the fields and the strong logical ties are fitted.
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
        data = cells.not_up.take_rows(_resample(cells.row_weights, self.chains, random))
        self.tail = Tail(data, random) if self.n <= MOST_SPINS else None
        self.budget = max(_BUDGET, _LEAST_SWEEPS * len(self.objective.parameters))
        self.sampling_work = 0.0

    @property
    def work_left(self) -> float:
        of_tail = self.tail.work if self.tail else 0
        return self.budget - self.sampling_work - self.objective.work - of_tail

    def approach(self) -> None:
        """Steps from independent spins, with chains that follow the model along.

        Where a step leaves the chains' weights even enough, they are resampled by them. That
        carries each mode's probability along, though no chain crosses between the modes.
        """
        objective = self.objective
        spins = Spins.all_up(self.chains, self.n)
        most_divergence = max(_STEP_DIVERGENCE, _DIVERGENCE_PER_SPIN * self.n)
        for _ in range(_MOST_STEPS):
            self.advance()
            network = objective.network()
            spins = self._sweep(spins, network)
            population = self._with_tail(spins, network)
            statistics = self._statistics(population)
            is_within_noise = objective.misfit(statistics) < _NOISE**2 / self.chains
            if objective.pace < (_AVERAGING_PACE if is_within_noise else _SLOWEST_PACE):
                return
            if self.work_left < (1 - _APPROACH_SHARE) * self.budget:
                return
            change = objective.step(statistics, population.strata, most_divergence)
            tilted = Statistics(statistics.columns, population.weights).tilted(change)
            is_even = tilted.worth > _EVEN_ENOUGH * self.chains
            weights = tilted.weights if is_even else population.weights
            spins = population.spins.take_rows(_resample(weights, self.chains, self.random))

    def _sweep(self, spins: Spins, network: Network) -> Spins:
        """The chains after a few more sweeps under this network."""
        ladders = spins.to_blocks()[:, None]
        couplings = network.to_matrix()
        for method, sweeps in _SWEEPS.items():
            chains = Chains(couplings, network.fields, method)
            chains.advance(ladders, block_keys(self.random, len(ladders)), sweeps)
            self.sampling_work += chains.setup_cost + sweeps * len(ladders) * chains.sweep_cost
        return Spins.from_blocks(ladders[:, 0], spins.m)

    def polish(self) -> None:
        """Steps without noise, on every state of a small model."""
        states = every_state(self.n)
        self.objective.reset_pace()
        for _ in range(_MOST_POLISHING):
            network = self.objective.network()
            probabilities = state_probabilities(network.to_matrix(), network.fields)
            population = Population.plain(states, probabilities * self.chains)
            statistics = replace(self._statistics(population), is_exact=True)
            if self.objective.misfit(statistics) < _POLISHED**2:
                return
            self.objective.step(statistics, population.strata, _STEP_DIVERGENCE)

    def confirm(self) -> Fitted:
        """On rows from the checked sampler, which also finds modes that the chains never met.

        Those rows alone decide, so the verdict does not rest on the umbrella sampling.
        """
        objective = self.objective
        objective.reset_pace(_AVERAGING_PACE)
        for correction in range(_MOST_CORRECTIONS):
            self.advance()
            network = objective.network()
            model = IsingModel(network.to_matrix(), network.fields)
            try:
                rows, method = self._draw_checked(model)
            except ConvergenceError:
                if not correction:
                    raise
                break
            statistics = self._statistics(Population.plain(rows))
            # While there is work to spare, even a harmless misfit gets one correction.
            harmless = _HARMLESS if correction or self.work_left < self.budget / 2 else 0
            shortfall, noise = objective.shortfall(statistics)
            if (
                objective.misfit(statistics) < _NOISE**2 / statistics.worth + harmless**2
                and shortfall**2 < (_NOISE * noise) ** 2 + _HARMLESS**2
            ):
                return Fitted(model, rows, method)
            population = self._with_tail(rows, network)
            objective.step(self._statistics(population), population.strata, np.inf)
        of_shares = (statistics.moments - objective.targets)[: self.n] / 2
        raise ConvergenceError(
            "when the work allowed was spent, the last model that could be sampled still "
            "differed from the data by more than noise (in the share of yes, by "
            f"{np.sqrt(np.mean(of_shares**2)):.3f})"
        )

    def _draw_checked(self, model: IsingModel) -> tuple[Spins, str]:
        """Rows by the method that `model.sample` will choose, and its name."""
        sampler = Sampler(model.couplings, model.fields, most_work=self.work_left)
        self.sampling_work += sampler.pilot_work
        count = _FINAL_ROWS * self.chains
        if sampler.work_per_row:
            # The number does not shrink as the budget is spent, which would loosen the test.
            blocks = int(_DRAW_SHARE * self.budget / sampler.work_per_row) // BLOCK
            count = min(count, max(_FEWEST_FINAL_ROWS, blocks * BLOCK))
            if count * sampler.work_per_row > self.work_left:
                raise ConvergenceError(
                    f"it mixes too slowly to be checked in the work allowed ({sampler.evidence})"
                )
        self.sampling_work += count * sampler.work_per_row
        return sampler.draw(count, self.random), sampler.evidence.method

    def _with_tail(self, rows: Spins, network: Network) -> Population:
        return self.tail.add_to(rows, network) if self.tail else Population.plain(rows)

    def _statistics(self, population: Population) -> Statistics:
        """Of the rows that reach `min_sum`."""
        spins, weights, _ = population
        if self.min_sum:
            weights = weights * (self.n - spins.minus_counts_by_row() >= self.min_sum)
            if weights.sum() < _FEWEST_ROWS:
                raise ConvergenceError("too few of the model's rows reach min_sum")
        return Statistics.of(spins, *self.ends, weights)


def _resample(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Rows in proportion to their weights, at even intervals, which adds the least noise."""
    marks = (np.arange(count) + random.random()) * (weights.sum() / count)
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)
