"""The regression of a centre on its near spins, solved on many independent draws of M rows."""

from typing import NamedTuple

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.jit import inline, kernel, map_threads, split_work
from pipeline.jit.lanes import at, choose, load, round_up, splat, total
from pipeline.models.metrics import NEGLIGIBLE
from pipeline.solvers.losses import loss_code, loss_derivatives
from pipeline.solvers.objective import CURVATURE, SLOPE, Rows
from pipeline.solvers.working_set import solve_node
from pipeline.solvers.workspace import Workspace, allocate_workspace
from pipeline.theory.far_spins import Moments

NO_FIELD = -1
# Of the optimality conditions, in units of a gradient's noise, 1/√M: far below what trials resolve.
_TOLERANCE = 1e-3
_TRIALS_PER_CONTROL = 20  # with fewer, fitting them adds noise


class Lasso(NamedTuple):
    """The estimator to predict. It drops coefficients below `threshold` in size after the fit."""

    loss: str
    lam: float
    threshold: float = 0.0

    @property
    def is_quadratic(self) -> bool:
        return bool(np.ptp(loss_derivatives(self.loss, np.arange(3.0))[2]) == 0)


class NearSets(NamedTuple):
    """Each centre's near spins, in CSR order: centre c has the pairs `starts[c]:starts[c + 1]`."""

    centres: np.ndarray  # (centres,)
    starts: np.ndarray  # (centres + 1,)
    columns: np.ndarray  # (pairs,) the near spin
    couplings: np.ndarray  # (pairs,) its true coupling to the centre
    mirrors: np.ndarray  # (pairs,) the same pair seen from its other end; empty if some have none
    constant: int  # the column that a field multiplies, or NO_FIELD

    @property
    def degrees(self) -> np.ndarray:
        return self.sum_by_centre(self.couplings != 0)

    def sum_by_centre(self, values: np.ndarray) -> np.ndarray:
        """From (pairs,) to (centres,)."""
        return np.diff(np.append(0, np.cumsum(values))[self.starts])


class Draws(NamedTuple):
    """The rows of every trial. A trial is one data set, which all centres share."""

    bits: np.ndarray  # (columns, bytes); trial t starts at byte t · stride
    stride: int
    weights: np.ndarray  # (1 or trials, rows)
    noise: np.ndarray  # standard normal numbers, for the far spins' part in the margins
    noise_starts: np.ndarray  # (trials, centres) positions in `noise`
    controls: np.ndarray  # (trials, any number) statistics of the rows, each of mean 0

    def first(self, trials: int) -> "Draws":
        return self._replace(
            noise_starts=self.noise_starts[:trials], controls=self.controls[:trials]
        )

    def steadied(self, values: np.ndarray) -> np.ndarray:
        """(centres, trials) `values` less what the controls explain: the same mean, less noise."""
        trials, controls = self.controls.shape
        if not controls or trials < _TRIALS_PER_CONTROL * controls:
            return values
        centred = self.controls - self.controls.mean(axis=0)
        slopes = np.linalg.lstsq(centred.T @ centred, (values @ centred).T)[0]
        return values - (self.controls @ slopes).T


class Outcomes(NamedTuple):
    """What each regression gave, as (centres, trials) arrays."""

    hits: np.ndarray  # neighbours that pass the threshold
    selected: np.ndarray  # near spins that do
    squared_error: np.ndarray
    active: np.ndarray  # nonzero coefficients before the threshold, the field included
    overlap: np.ndarray  # Σ Ĵ J
    field: np.ndarray
    # Means over the rows. A residual is the loss's slope times the centre's spin.
    curvature: np.ndarray
    slope: np.ndarray
    residual_squared: np.ndarray
    residual_cubed: np.ndarray
    residual_fourth: np.ndarray


class _Settings(NamedTuple):
    loss: int
    lam: float
    tol: float
    threshold: float
    smoothing: np.ndarray  # (centres,) χ
    noise_scales: np.ndarray  # (centres,) √Q
    signal_lost: np.ndarray  # (centres,) see `NearProblem.give_up`
    gains: np.ndarray  # (centres,) each solve starts from the true couplings times this,
    fields: np.ndarray  # (centres,) and from this field


class NearProblem:
    """Regressions on fixed draws, so that they are a smooth function of χ and Q.

    `measure` overwrites `outcomes` and `wrong_edges`. The latter is (trials, 3): the near pairs
    that are wrong at either end, by the AND rule and by the OR rule. It needs `near.mirrors`.
    """

    def __init__(
        self, near: NearSets, draws: Draws, m: float, lasso: Lasso, leverage: bool
    ) -> None:
        """With `leverage`, each active coefficient absorbs one row's worth of curvature."""
        self.near = near
        self.lasso = lasso
        self.outcomes = Outcomes(*np.zeros((len(Outcomes._fields), len(near.centres), 0)))
        self.wrong_edges = np.zeros((0, 3))
        self._m = m
        self._leverage = leverage
        self._signal_lost = np.zeros(len(near.centres))
        self._gains = np.zeros(len(near.centres))
        self._fields = np.zeros(len(near.centres))
        self._state = np.empty(0)  # the χ and Q of the last measurement,
        self._solved = 0  # and the trials that it covered
        self.extend(draws)

    def extend(self, draws: Draws) -> None:
        """Go on to `draws`, which start with the present ones."""
        self.draws = draws
        self.trials = len(draws.noise_starts)
        more = self.trials - len(self.wrong_edges)
        self.outcomes = Outcomes(*np.pad(self.outcomes, ((0, 0), (0, 0), (0, more))))
        self.wrong_edges = np.pad(self.wrong_edges, ((0, more), (0, 0)))

    def give_up(self, signal: np.ndarray) -> None:
        """From now on, far spins take this much of the signal of each centre's active spins.

        An equal share comes off each neighbour's estimate, after the fit.
        """
        self._signal_lost = signal
        self._solved = 0

    def measure(self, smoothing: np.ndarray, noise: np.ndarray) -> Moments:
        """Solve every trial with each centre's χ and Q, unless it was last solved with them."""
        state = np.array([smoothing, noise])
        first = self._solved if np.array_equal(state, self._state) else 0
        self._solve_from(first, smoothing, noise)
        self._state = state
        self._solved = self.trials

        outcomes = self.outcomes
        true_power = self.near.sum_by_centre(self.near.couplings**2)
        self._gains = outcomes.overlap.mean(axis=1) / np.where(true_power > 0, true_power, 1)
        self._fields = np.median(outcomes.field, axis=1)  # a constant centre's is unbounded
        free_curvature = outcomes.curvature * (1 - self._leverage * outcomes.active / self._m)
        moments = outcomes.residual_squared, outcomes.curvature, free_curvature
        return Moments(*(self.draws.steadied(values).mean(axis=1) for values in moments))

    def _solve_from(self, first: int, smoothing: np.ndarray, noise: np.ndarray) -> None:
        tol = _TOLERANCE / np.sqrt(self._m)
        settings = _Settings(
            loss=loss_code(self.lasso.loss),
            lam=float(self.lasso.lam),
            tol=tol,
            threshold=max(float(self.lasso.threshold), NEGLIGIBLE),
            smoothing=np.where(smoothing > tol, smoothing, 0.0),  # at 0, a solve is much cheaper
            noise_scales=np.where(noise > tol**2, np.sqrt(noise), 0.0),
            signal_lost=self._signal_lost,
            gains=self._gains,
            fields=self._fields,
        )
        trials = range(first, self.trials)
        operations = 100 * len(trials) * len(self.near.centres) * self.draws.weights.shape[1]
        parts = split_work(len(trials), operations)
        if not all(map_threads(lambda part: self._solve(settings, trials[part]), parts)):
            raise ConvergenceError(
                f"the theory's regressions did not converge at λ = {self.lasso.lam:g}"
            )

    def _solve(self, settings: _Settings, trials: range) -> bool:
        near = self.near
        penalty_scales = np.ones(len(self.draws.bits))
        if near.constant != NO_FIELD:
            penalty_scales[near.constant] = 0.0
        capacity = round_up(int(np.diff(near.starts).max()) + 2, 8)
        work = allocate_workspace(capacity, self.draws.weights.shape[1], penalty_scales)
        estimates = np.zeros(len(self.draws.bits))
        kept = np.zeros(len(near.columns), np.uint8)
        return _solve_trials(
            near, self.draws, settings, trials.start, trials.stop,
            work, estimates, kept, self.outcomes, self.wrong_edges,
        )  # fmt: skip


@kernel
def _solve_trials(
    near: NearSets,
    draws: Draws,
    settings: _Settings,
    first: int,
    last: int,
    work: Workspace,
    estimates: np.ndarray,
    kept: np.ndarray,
    outcomes: Outcomes,
    wrong_edges: np.ndarray,
) -> bool:
    """Fill in these trials, and say if all converged. `estimates` and `kept` are scratch."""
    for trial in range(first, last):
        for c, centre in enumerate(near.centres):
            rows = Rows(
                draws.bits,
                trial * draws.stride,
                centre,
                draws.weights[trial % len(draws.weights)],
                settings.loss,
                settings.smoothing[c],
                draws.noise[draws.noise_starts[trial, c] :],
                settings.noise_scales[c],
            )
            columns = near.columns[near.starts[c] : near.starts[c + 1]]
            size = _start(near, settings, c, work)
            size, violation, _ = solve_node(
                rows, None, columns, work, size, settings.lam, settings.tol
            )
            if not violation <= settings.tol:
                return False
            _record_estimates(near, settings, (c, trial), work, size, estimates, kept, outcomes)
            _record_residuals(rows, work.terms, (c, trial), outcomes)
        _count_wrong_edges(near, kept, wrong_edges[trial])
    return True


@inline
def _start(near: NearSets, settings: _Settings, c: int, work: Workspace) -> int:
    """Put the first guess in the working set, and return its size."""
    work.columns[0] = near.constant
    work.problem.beta[0] = settings.fields[c]
    size = 0 if near.constant == NO_FIELD else 1
    for pair in range(near.starts[c], near.starts[c + 1]):
        guess = settings.gains[c] * at(near.couplings, pair)
        if guess != 0.0:
            work.columns[size] = near.columns[pair]
            work.problem.beta[size] = guess
            size += 1
    return size


@inline
def _record_estimates(
    near: NearSets,
    settings: _Settings,
    place: tuple[int, int],
    work: Workspace,
    size: int,
    estimates: np.ndarray,
    kept: np.ndarray,
    outcomes: Outcomes,
) -> None:
    """Score the working set. `estimates`, one for each column, is zero before and after."""
    for member in range(size):
        estimates[work.columns[member]] = work.problem.beta[member]
    shrinkage = settings.signal_lost[place[0]] / max(size, 1)
    hits = selected = 0
    squared_error = overlap = 0.0
    for pair in range(near.starts[place[0]], near.starts[place[0] + 1]):
        coupling = at(near.couplings, pair)
        estimate = at(estimates, at(near.columns, pair))
        overlap += estimate * coupling
        lost = shrinkage if coupling != 0.0 else 0.0
        estimate -= max(-lost, min(lost, estimate))
        passes = abs(estimate) >= settings.threshold
        error = passes * estimate - coupling
        kept[pair] = passes
        hits += passes & (coupling != 0.0)
        selected += passes
        squared_error += error * error
    outcomes.hits[place] = hits
    outcomes.selected[place] = selected
    outcomes.squared_error[place] = squared_error
    outcomes.overlap[place] = overlap
    outcomes.active[place] = size
    outcomes.field[place] = 0.0 if near.constant == NO_FIELD else estimates[near.constant]
    for member in range(size):
        estimates[work.columns[member]] = 0.0


@inline
def _record_residuals(
    rows: Rows, terms: np.ndarray, place: tuple[int, int], outcomes: Outcomes
) -> None:
    curvature = slope = squared = cubed = fourth = splat(0.0)
    for row in range(0, len(rows.weights), 8):
        weighted = load(terms, (SLOPE, row))
        residual = weighted / (load(rows.weights, row) + 1e-300)  # padding has no weight
        spin = choose(at(rows.bits, (rows.target, rows.start + row // 8)), -1.0, 1.0)
        curvature += load(terms, (CURVATURE, row))
        slope += weighted * spin
        squared += weighted * residual
        cubed += weighted * residual * residual
        fourth += weighted * residual * residual * residual
    outcomes.curvature[place] = total(curvature)
    outcomes.slope[place] = total(slope)
    outcomes.residual_squared[place] = total(squared)
    outcomes.residual_cubed[place] = total(cubed)
    outcomes.residual_fourth[place] = total(fourth)


@inline
def _count_wrong_edges(near: NearSets, kept: np.ndarray, by_rule: np.ndarray) -> None:
    wrong = wrong_and = wrong_or = 0
    for pair in range(len(near.mirrors)):
        is_edge = at(near.couplings, pair) != 0.0
        here = at(kept, pair)
        there = at(kept, at(near.mirrors, pair))
        wrong += (here != is_edge) | (there != is_edge)
        wrong_and += (here & there) != is_edge
        wrong_or += (here | there) != is_edge
    by_rule[0] = wrong / 2  # each pair was seen from both ends
    by_rule[1] = wrong_and / 2
    by_rule[2] = wrong_or / 2
