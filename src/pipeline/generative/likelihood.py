"""Maximum likelihood estimates of the couplings and fields on a given graph.

Regressing each variable on the others can get every conditional distribution nearly right and the
joint distribution badly wrong. The maximum of the likelihood, in contrast, reproduces the data's
means, and its correlations along the edges.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.generative.log_posterior import LogPosterior
from pipeline.generative.statistics import Statistics
from pipeline.generative.tail import Tail, WeightedRows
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
_MOST_STATISTICS = 2**25  # the limit on chains times parameters, which bounds the memory
_FEWEST_ROWS = 200  # at least this many chains must reach min_sum
_NOISE = 2.0  # the misfit may be this many times what sampling noise alone would give

# Work is counted in visits of a block of chains to a site or an edge, which take 25 to 45 ns each.
_BUDGET = 2e8
_LEAST_SWEEPS = 20_000  # sweeps of a block, allowed even to a model too large for the budget

# These govern the first stage, `approach`.
_APPROACH_SHARE = 0.5  # the fraction of the budget that it may use
_MOST_STEPS = 80
_SWEEPS = {"groups": 3, "gibbs": 9}  # the sweeps by each method after each step
_STEP_DIVERGENCE = 0.5  # a step may change the model by this Kullback–Leibler divergence,
_DIVERGENCE_PER_SPIN = 0.01  # or by this much for each spin, if that is more
# Reweight the chains only if their effective size stays above this fraction.
_LEAST_EFFECTIVE_FRACTION = 0.1
_AVERAGING_STEP_SIZE = 0.3  # at this step size, the parameters average the rows of several steps
_LEAST_STEP_SIZE = 0.1  # below this step size, the steps only follow noise

# These govern the second stage, `polish`.
_LARGEST_SUMMED = 16  # spins; that many have about as many states as a check has rows
_MOST_POLISHING = 12  # steps
_POLISHED = 5e-4  # the misfit at which it stops, in standard deviations of a statistic

# These govern the third stage, `confirm`.
_MOST_CORRECTIONS = 10
_FINAL_ROWS = 4  # the sampler draws this many times as many rows as there are chains,
_DRAW_SHARE = 0.1  # unless that takes more than this fraction of the budget
_FEWEST_FINAL_ROWS = 4096
_HARMLESS = 0.015  # the misfit allowed on top of noise, in standard deviations of a statistic


class Fitted(NamedTuple):
    """A model that reproduces its data, and the rows that confirmed it."""

    model: IsingModel
    rows: Spins  # independent equilibrium rows of the model
    sampler: str  # the method that drew them


def fit_likelihood(
    cells: Cells, network: Network, seed: Seed = 0, *, holds_couplings: bool = False
) -> Fitted:
    """Fit a model on the graph of `network` to `cells`, which must have no missing values.

    The network's couplings are the centre of a weak prior. With `holds_couplings` they are kept,
    and only the fields and the couplings of strong logical ties are fitted. Raises
    ConvergenceError, with the reason, if no model is found that reproduces the data and can be
    sampled.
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
                f"no model that reproduces the data was found: {error}"
            ) from None


class _Fit:
    """The three stages of the fit, which differ in how they estimate the model's statistics."""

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
        self.objective = LogPosterior(cells, network, holds_couplings)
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
        """Step from independent spins towards the optimum, with persistent chains.

        After a step, the chains are resampled by their importance weights, unless those are too
        uneven. That keeps each mode's proportion of the chains right, though no chain crosses
        between modes.
        """
        objective = self.objective
        spins = Spins.all_up(self.chains, self.n)
        most_divergence = max(_STEP_DIVERGENCE, _DIVERGENCE_PER_SPIN * self.n)
        for _ in range(_MOST_STEPS):
            self.advance()
            network = objective.network()
            spins = self._sweep(spins, network)
            weighted = self._with_tail(spins, network)
            statistics = self._statistics(weighted)
            is_within_noise = objective.misfit(statistics) < _NOISE**2 / self.chains
            if objective.step_size < (
                _AVERAGING_STEP_SIZE if is_within_noise else _LEAST_STEP_SIZE
            ):
                return
            if self.work_left < (1 - _APPROACH_SHARE) * self.budget:
                return
            change = objective.step(statistics, weighted.strata, most_divergence)
            tilted = Statistics(statistics.columns, weighted.weights).tilted(change)
            is_even = tilted.effective_size > _LEAST_EFFECTIVE_FRACTION * self.chains
            weights = tilted.weights if is_even else weighted.weights
            spins = weighted.spins.take_rows(_resample(weights, self.chains, self.random))

    def _sweep(self, spins: Spins, network: Network) -> Spins:
        """Return the chains after a few more sweeps under `network`."""
        ladders = spins.to_blocks()[:, None]
        couplings = network.to_matrix()
        for method, sweeps in _SWEEPS.items():
            chains = Chains(couplings, network.fields, method)
            chains.advance(ladders, block_keys(self.random, len(ladders)), sweeps)
            self.sampling_work += chains.setup_cost + sweeps * len(ladders) * chains.sweep_cost
        return Spins.from_blocks(ladders[:, 0], spins.m)

    def polish(self) -> None:
        """Take steps without sampling noise, by summing over every state of a small model."""
        states = every_state(self.n)
        self.objective.reset_step_size()
        for _ in range(_MOST_POLISHING):
            network = self.objective.network()
            probabilities = state_probabilities(network.to_matrix(), network.fields)
            weighted = WeightedRows.ordinary(states, probabilities * self.chains)
            statistics = replace(self._statistics(weighted), is_exact=True)
            if self.objective.misfit(statistics) < _POLISHED**2:
                return
            self.objective.step(statistics, weighted.strata, _STEP_DIVERGENCE)

    def confirm(self) -> Fitted:
        """Test the model on independent equilibrium rows, and correct it until it passes.

        The sampler that draws them also finds modes that the persistent chains never visited. The
        test uses those rows alone, so it does not depend on the umbrella sampling.
        """
        objective = self.objective
        objective.reset_step_size(_AVERAGING_STEP_SIZE)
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
            statistics = self._statistics(WeightedRows.ordinary(rows))
            # While half of the budget is left, even a harmless misfit gets one correction.
            harmless = _HARMLESS if correction or self.work_left < self.budget / 2 else 0
            shortfall, noise = objective.shortfall(statistics)
            if (
                objective.misfit(statistics) < _NOISE**2 / statistics.effective_size + harmless**2
                and shortfall**2 < (_NOISE * noise) ** 2 + _HARMLESS**2
            ):
                return Fitted(model, rows, method)
            weighted = self._with_tail(rows, network)
            objective.step(self._statistics(weighted), weighted.strata, np.inf)
        prevalence_errors = (statistics.moments - objective.targets)[: self.n] / 2
        raise ConvergenceError(
            "the fit did not converge within its budget of work. The last model that could be "
            "sampled still differed from the data by more than noise (its prevalences by "
            f"{np.sqrt(np.mean(prevalence_errors**2)):.3f})"
        )

    def _draw_checked(self, model: IsingModel) -> tuple[Spins, str]:
        """Draw rows by the method that `model.sample` will choose, and return its name too."""
        sampler = Sampler(model.couplings, model.fields, most_work=self.work_left)
        self.sampling_work += sampler.pilot_work
        count = _FINAL_ROWS * self.chains
        if sampler.work_per_row:
            # The number does not shrink as the budget is spent, which would loosen the test.
            blocks = int(_DRAW_SHARE * self.budget / sampler.work_per_row) // BLOCK
            count = min(count, max(_FEWEST_FINAL_ROWS, blocks * BLOCK))
            if count * sampler.work_per_row > self.work_left:
                raise ConvergenceError(
                    "the model mixes too slowly to be checked within the budget of work "
                    f"({sampler.evidence})"
                )
        self.sampling_work += count * sampler.work_per_row
        return sampler.draw(count, self.random), sampler.evidence.method

    def _with_tail(self, rows: Spins, network: Network) -> WeightedRows:
        return self.tail.add_to(rows, network) if self.tail else WeightedRows.ordinary(rows)

    def _statistics(self, weighted: WeightedRows) -> Statistics:
        """Return the sufficient statistics of the rows whose sum score is at least `min_sum`."""
        spins, weights, _ = weighted
        if self.min_sum:
            weights = weights * (self.n - spins.minus_counts_by_row() >= self.min_sum)
            if weights.sum() < _FEWEST_ROWS:
                raise ConvergenceError("too few of the model's rows reach min_sum")
        return Statistics.of(spins, *self.ends, weights)


def _resample(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return the indices of `count` rows, drawn by weight with systematic resampling."""
    marks = (np.arange(count) + random.random()) * (weights.sum() / count)
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)
