"""The pilot run, which finds how many sweeps a method needs on a model, or gives up."""

from dataclasses import dataclass

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.sampling.chains import Chains
from pipeline.sampling.checks import ordered_starts, worst_discrepancy
from pipeline.sampling.heat_bath import couple_from_past
from pipeline.sampling.streams import block_keys
from pipeline.spins import BLOCK

_SEED = 2021  # fixed, so that the method depends on the model alone

# The limits on one method's pilot. They are set so that a refusal takes well under a minute.
_BUDGET = 3e8  # in the units of Chains.sweep_cost
_LEAST_SWEEPS = 128  # which even a model too large for the budget gets
_MOST_SWEEPS = 2**16
_SWEEPS_BEFORE_MOVING_ON = {"heat_bath": 512, "gibbs": 256, "cluster": 256}

_FIRST_LAG = 8  # sweeps
_LAGS_PER_ROW = 4  # a margin: a memory too faint to detect after one lag is then far fainter
_CHEAP_VISITS = 1000  # a model with fewer visits a sweep gets more chains, for a sharper check
_MOST_BLOCKS_PER_START = 8


@dataclass(frozen=True)
class Evidence:
    """Why the rows can be trusted."""

    method: str
    exact: bool  # proved, where the other methods pass statistical checks
    sweeps: int  # that each row's own chain runs
    detail: str

    def __str__(self) -> str:
        return f"{self.method}: {self.detail}"


def run_pilot(chains: Chains, hurry: bool) -> Evidence:
    """Raises ConvergenceError past the budget, or sooner in a `hurry` to try the next method."""
    if chains.method == "heat_bath":
        return _certify(chains, _most_sweeps(chains, 1, hurry))
    blocks = 2 * int(np.clip(_CHEAP_VISITS // chains.visits, 1, _MOST_BLOCKS_PER_START))
    return _check(chains, blocks, _most_sweeps(chains, blocks, hurry))


def _most_sweeps(chains: Chains, blocks: int, hurry: bool) -> int:
    most = int(min(_BUDGET / (blocks * chains.sweep_cost), _MOST_SWEEPS))
    if chains.method == "tempering":
        if most < 4 * len(chains.betas):  # the first two lags
            raise ConvergenceError(
                f"a ladder of {len(chains.betas)} temperatures is too long to run"
            )
        return most
    most = max(most, _LEAST_SWEEPS)
    return min(most, _SWEEPS_BEFORE_MOVING_ON[chains.method]) if hurry else most


def _certify(chains: Chains, most_sweeps: int) -> Evidence:
    keys = block_keys(_SEED, 1)
    met = int(couple_from_past(chains.bath, keys, most_sweeps, stop_on_meeting=True)[0][0])
    if not met:
        raise ConvergenceError(f"the bounding chains had not met after {most_sweeps} sweeps")
    detail = f"coupled from the past; in a pilot of {BLOCK} chains the bounds met in {met} sweeps"
    # The margin only saves time: a block whose bounds need longer starts again from earlier.
    return Evidence(chains.method, exact=True, sweeps=met + met // 4 + 2, detail=detail)


def _check(chains: Chains, blocks: int, most_sweeps: int) -> Evidence:
    """Double the lag until two views of the chains, one lag apart, pass `checks`."""
    random = np.random.default_rng(_SEED)
    ladders = chains.random_start([random] * blocks)
    ladders[blocks // 2 :] = ordered_starts(chains.couplings)
    lag = max(_FIRST_LAG, 2 * len(chains.betas))  # a state must have time to cross the ladder
    early = chains.advance(ladders, block_keys(random, blocks), lag)
    while True:
        late = chains.advance(ladders, block_keys(random, blocks), lag)
        share, test = worst_discrepancy(chains.bonds, early, late)
        if share < 1:
            sweeps = _LAGS_PER_ROW * lag
            detail = (
                f"{blocks * BLOCK} pilot chains forgot their past within {lag} sweeps (worst "
                f"statistic at {share:.0%} of its limit); each row ran {sweeps}"
            )
            return Evidence(chains.method, exact=False, sweeps=sweeps, detail=detail)
        if 4 * lag > most_sweeps:  # two lags have run, and the next is twice as long
            raise ConvergenceError(f"{test} after {2 * lag} sweeps")
        early = late
        lag *= 2
