"""The regression of a centre on its near spins, solved on many independent draws of M rows."""

from typing import NamedTuple

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.jit import inline, kernel, map_threads, split_work
from pipeline.jit.lanes import round_up
from pipeline.models.metrics import NEGLIGIBLE
from pipeline.solvers.gram import NO_GRAM, Gram
from pipeline.solvers.losses import loss_code
from pipeline.solvers.objective import CURVATURE, SLOPE, Rows
from pipeline.solvers.working_set import Workspace, allocate_workspace, solve_node
from pipeline.theory.far_spins import Moments

HITS, SELECTED, SQUARED_ERROR, _SLOPE_SQUARED, _CURVATURE = range(5)


class NearSets(NamedTuple):
    """Each centre's near columns and its true couplings to them, in CSR order."""

    centres: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    couplings: np.ndarray
    constant: int  # the column that a field multiplies, or −1 to fit none


class Draws(NamedTuple):
    """Trial t reads `bits` from byte t · `stride`, and weighs its rows by one row of `weights`."""

    bits: np.ndarray
    stride: int
    weights: np.ndarray  # one row for all trials, or one for each
    noise: np.ndarray
    noise_starts: np.ndarray  # (centres, trials)


class NearProblem:
    """The draws are fixed, and each solve starts from the last, so the rounds converge smoothly."""

    def __init__(
        self, near: NearSets, draws: Draws, m: float, lam: float, loss: str, leverage: bool
    ) -> None:
        self.near, self._draws, self._m, self._leverage = near, draws, m, leverage
        self._lam, self._loss = float(lam), loss_code(loss)
        self.trials = draws.noise_starts.shape[1]
        self._beta = np.zeros((self.trials, len(near.columns) + len(near.centres)))
        self.outcomes = np.empty((5, len(near.centres), self.trials))

    def measure(self, trials: int, chi: np.ndarray, noise: np.ndarray) -> Moments:
        """Solve the first `trials` trials of every centre."""
        near, draws = self.near, self._draws
        rows, widest = draws.weights.shape[1], int(np.diff(near.starts).max())
        scales = np.ones(len(draws.bits))
        if near.constant >= 0:
            scales[near.constant] = 0.0

        def solve(part: slice) -> bool:
            work = allocate_workspace(round_up(widest + 2, 8), rows, scales)
            return _solve_trials(
                near, draws, NO_GRAM, self._loss, self._lam, chi, np.sqrt(noise),
                part.start, part.stop, work, self._beta, self.outcomes,
            )  # fmt: skip

        if not all(map_threads(solve, split_work(trials, trials * len(near.centres) * 100 * rows))):
            raise ConvergenceError(
                f"the theory's regressions did not converge at λ = {self._lam:g}"
            )
        outcomes = self.outcomes[:, :, :trials]
        absorbed = self._leverage * (outcomes[SELECTED] + (near.constant >= 0)) / self._m
        return Moments(
            outcomes[_SLOPE_SQUARED].mean(axis=1),
            outcomes[_CURVATURE].mean(axis=1),
            (outcomes[_CURVATURE] * (1 - absorbed)).mean(axis=1),
        )


@kernel
def _solve_trials(
    near: NearSets,
    draws: Draws,
    no_gram: Gram,
    loss: int,
    lam: float,
    chi: np.ndarray,
    noise_scales: np.ndarray,
    first: int,
    last: int,
    work: Workspace,
    stored: np.ndarray,
    outcomes: np.ndarray,
) -> bool:
    for trial in range(first, last):
        weights = draws.weights[trial % len(draws.weights)]
        for c, centre in enumerate(near.centres):
            begin, end = near.starts[c], near.starts[c + 1]
            pool, beta = near.columns[begin:end], stored[trial][begin + c : end + c + 1]
            noise = draws.noise[draws.noise_starts[c, trial] :]
            rows = Rows(
                draws.bits,
                trial * draws.stride,
                centre,
                weights,
                loss,
                chi[c],
                noise,
                noise_scales[c],
            )
            size = _restore(pool, near.constant, beta, work)
            size, violation, _ = solve_node(rows, no_gram, pool, work, size, lam, 1e-8)
            if not violation <= 1e-8:
                return False
            _keep(pool, work, size, beta)
            hits = selected = error = slopes = curvatures = 0.0
            for a in range(len(pool)):
                coupling, counts = near.couplings[begin + a], abs(beta[a]) > NEGLIGIBLE
                hits += counts and coupling != 0.0
                selected += counts
                error += (beta[a] - coupling) * (beta[a] - coupling)
            for row in range(len(weights)):
                slopes += work.terms[SLOPE, row] * work.terms[SLOPE, row] / (weights[row] + 1e-300)
                curvatures += work.terms[CURVATURE, row]
            for index, outcome in enumerate((hits, selected, error, slopes, curvatures)):
                outcomes[index, c, trial] = outcome
    return True


@inline
def _restore(pool: np.ndarray, constant: int, beta: np.ndarray, work: Workspace) -> int:
    """`beta` has an entry for each column of the pool, and then the field."""
    work.columns[0], work.problem.beta[0] = constant, beta[-1]
    size = 1 if constant >= 0 else 0
    for a in range(len(pool)):
        if beta[a] != 0.0:
            work.columns[size], work.problem.beta[size] = pool[a], beta[a]
            size += 1
    return size


@inline
def _keep(pool: np.ndarray, work: Workspace, size: int, beta: np.ndarray) -> None:
    for a in range(len(beta)):
        beta[a] = 0.0
    for member in range(size):
        a = 0
        while a < len(pool) and pool[a] != work.columns[member]:
            a += 1
        beta[a] = work.problem.beta[member]
