"""The pilot runs, which find a method for a model and the sweeps that it needs, or give up.

A pilot is a generator. Before each round of work it yields a `_Request`, so that the pilots of
several methods can take turns and be stopped. When it passes, it returns a `Plan`.
"""

import heapq
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.errors import ConvergenceError
from pipeline.sampling.chains import COST_PER_VISIT, Chains
from pipeline.sampling.checks import ordered_starts, split_by_start, worst_discrepancy
from pipeline.sampling.heat_bath import couple_from_past
from pipeline.sampling.strata import Modes, Strata
from pipeline.sampling.streams import block_keys
from pipeline.spins import BLOCK

_SEED = 2021  # fixed, so that the method depends on the model alone

# The limits on one method's pilot. They are set so that a refusal takes well under a minute.
_BUDGET = 3e8  # in the units of Chains.sweep_cost
_SHARED_BUDGET = 6e7  # while tempering, which is the most general method, is still to be tried
_LEAST_SWEEPS = 128  # which even a model too large for the budget gets, except from tempering
_MOST_SWEEPS = 2**16
_SWEEPS_FOR_A_PROOF = 512  # after which the checked methods are tried

_TOO_LARGE = "even its first round would take too long"

_FIRST_LAG = 8  # sweeps
_LAGS_PER_ROW = 4  # a margin: a memory too faint to detect after one lag is then far fainter
_CHEAP_VISITS = 1000  # a model with fewer visits a sweep gets more chains, for a sharper check
_MOST_BLOCKS_PER_START = 8

_STRATIFIED_BLOCKS = 8  # so that a mode that only one ordered start finds has a block of chains
_ANNEALED_BLOCKS = 4  # for each mode
_FIRST_STAGES = 64
_WEIGHT_ERROR = 0.02  # the relative standard error that a mode's weight may have


@dataclass(frozen=True)
class Evidence:
    """Why the rows can be trusted."""

    method: str
    exact: bool  # proved, where the other methods pass statistical checks
    sweeps: int  # that each row's own chain runs
    detail: str

    def __str__(self) -> str:
        return f"{self.method}: {self.detail}"


class Plan(NamedTuple):
    """How rows are drawn."""

    chains: Chains
    evidence: Evidence
    strata: Strata | None = None  # where the chains start, if not at random


class _Request(NamedTuple):
    work: float  # of the pilot's next round; infinite if it gives up
    failure: str  # what to report if it is not granted


_Pilot = Generator[_Request, None, Plan]


def run_pilots(
    couplings: sparse.csr_array, fields: np.ndarray, method: str, most_work: float
) -> tuple[Plan, float]:
    """The plan of the first method to pass, and the work that all the pilots took.

    The next round always goes to the pilot that will have done the least work after it, so that no
    method takes more than the one that passes. Only heat_bath goes first, since it gives a proof.
    `most_work` can only cut the same sequence of rounds short. Raises ConvergenceError if no method
    passes.
    """
    names = list(COST_PER_VISIT) if method == "auto" else [method]
    failures = dict.fromkeys(names, _TOO_LARGE)
    pilots: dict[str, tuple[_Pilot, float]] = {}
    # For each pilot: its work after its next round, its place among equals, and that round's work.
    waiting = [(0.0, place, 0.0) for place in range(len(names))]
    total = 0.0
    while waiting:
        spent, place, work = heapq.heappop(waiting)
        total += work
        if total > most_work:
            break
        name = names[place]
        if name not in pilots:
            pilots[name] = _start(Chains(couplings, fields, name), is_alone=method != "auto")
        pilot, budget = pilots[name]
        try:
            work, failures[name] = next(pilot)
        except StopIteration as passed:
            return passed.value, total
        if spent + work <= budget:
            heapq.heappush(waiting, (0.0 if name == "heat_bath" else spent + work, place, work))
    reasons = "; ".join(map(": ".join, failures.items()))
    raise ConvergenceError(
        f"cannot vouch for equilibrium samples of this model ({reasons}). "
        "Weaker couplings or fewer spins mix faster."
    )


def _start(chains: Chains, is_alone: bool) -> tuple[_Pilot, float]:
    """The method's pilot, and the most work that it may take."""

    def affordable_sweeps(blocks: int, budget: float) -> int:
        least = 0 if chains.method == "tempering" else _LEAST_SWEEPS
        return int(np.clip(budget / (blocks * chains.sweep_cost), least, _MOST_SWEEPS))

    if chains.method == "heat_bath":
        sweeps = affordable_sweeps(1, _BUDGET)
        sweeps = sweeps if is_alone else min(sweeps, _SWEEPS_FOR_A_PROOF)
        return _certify(chains, sweeps), sweeps * chains.sweep_cost
    if chains.method == "stratified":
        blocks, pilot = _STRATIFIED_BLOCKS, _stratify(chains)
    else:
        blocks = 2 * int(np.clip(_CHEAP_VISITS // chains.visits, 1, _MOST_BLOCKS_PER_START))
        pilot = _check(chains, blocks)
    budget = _BUDGET if is_alone or chains.method == "tempering" else _SHARED_BUDGET
    return pilot, affordable_sweeps(blocks, budget) * blocks * chains.sweep_cost


def _certify(chains: Chains, most_sweeps: int) -> _Pilot:
    yield _Request(most_sweeps * chains.sweep_cost, _TOO_LARGE)
    keys = block_keys(_SEED, 1)
    met = int(couple_from_past(chains.bath, keys, most_sweeps, stop_on_meeting=True)[0][0])
    if not met:
        yield _Request(np.inf, f"the bounding chains had not met after {most_sweeps} sweeps")
    detail = f"coupled from the past; in a pilot of {BLOCK} chains the bounds met in {met} sweeps"
    # The margin only saves time: a block whose bounds need longer starts again from earlier.
    sweeps = met + met // 4 + 2
    return Plan(chains, Evidence(chains.method, exact=True, sweeps=sweeps, detail=detail))


class _Views:
    """Chains that are seen twice, one lag apart. Each further look doubles the lag.

    The first half of them begin at random, and the second half in order.
    """

    def __init__(self, chains: Chains, blocks: int) -> None:
        self.chains = chains
        self.blocks = blocks
        self.random = np.random.default_rng(_SEED)
        self.lag = 0

    def look(self, failure: str) -> Generator[_Request, None, None]:
        """Ask for the work, and then set `early` and `late`, as (blocks, N, WORDS) words."""
        chains = self.chains
        # A state must have time to cross the ladder.
        lag = 2 * self.lag or max(_FIRST_LAG, 2 * len(chains.betas))
        work = 2 * (lag - self.lag) * self.blocks * chains.sweep_cost
        yield _Request(work, f"{failure} after {lag} sweeps" if self.lag else _TOO_LARGE)
        if not self.lag:
            self._ladders = chains.random_start([self.random] * self.blocks)
            self._ladders[self.blocks // 2 :] = ordered_starts(chains.couplings)
            self.late = self._advance(lag)
        self.lag = lag
        self.early, self.late = self.late, self._advance(lag)

    def _advance(self, sweeps: int) -> np.ndarray:
        return self.chains.advance(self._ladders, block_keys(self.random, self.blocks), sweeps)

    def evidence(self, forgotten: str, share: float, more: str = "") -> Evidence:
        sweeps = _LAGS_PER_ROW * self.lag
        detail = (
            f"{self.blocks * BLOCK} pilot chains forgot {forgotten} within {self.lag} sweeps "
            f"(worst statistic at {share:.0%} of its limit); {more}each row ran {sweeps}"
        )
        return Evidence(self.chains.method, exact=False, sweeps=sweeps, detail=detail)


def _check(chains: Chains, blocks: int) -> _Pilot:
    """Double the lag until the two views pass `checks`."""
    views = _Views(chains, blocks)
    share, test = np.inf, ""
    while share >= 1:
        yield from views.look(test)
        share, test = worst_discrepancy(chains.bonds, views.early, views.late)
    return Plan(chains, views.evidence("their past", share))


def _stratify(chains: Chains) -> _Pilot:
    """Double the lag until the chains in each mode pass `checks`, and then weigh the modes."""
    views = _Views(chains, _STRATIFIED_BLOCKS)
    share, test = np.inf, ""
    while share >= 1:
        yield from views.look(test)
        modes = Modes(split_by_start(views.late[views.blocks // 2 :]))
        if len(modes) == 1:
            yield _Request(np.inf, "the ordered starts all led to one mode")
        share, test = _worst_within(modes, views)

    stages = max(_FIRST_STAGES, _LAGS_PER_ROW * views.lag)
    failure = f"its {len(modes)} modes would take too long to weigh"
    while True:
        # Each stage is a sweep and a sum over the bonds.
        yield _Request(2 * stages * len(modes) * _ANNEALED_BLOCKS * chains.visits, failure)
        strata = Strata(chains, modes, _ANNEALED_BLOCKS, stages, views.random)
        if strata.error < _WEIGHT_ERROR:
            break
        failure = f"a mode's weight had an error of {strata.error:.0%} after {stages} stages"
        stages *= 2
    weighed = f"annealing weighed the {len(modes)} modes to within {strata.error:.1%}; "
    return Plan(chains, views.evidence("all but their mode", share, weighed), strata)


def _worst_within(modes: Modes, views: _Views) -> tuple[float, str]:
    """`worst_discrepancy` among the chains that stayed in each mode."""
    early, late = modes.classify(views.early), modes.classify(views.late)
    worst = 0.0, ""
    for mode in range(len(modes)):
        stayed = (early == mode) & (late == mode)
        if stayed.sum() < BLOCK / 2:
            return np.inf, "too few chains stayed in a mode"
        worst = max(worst, worst_discrepancy(views.chains.bonds, views.early, views.late, stayed))
        if worst[0] >= 1:
            break
    return worst
