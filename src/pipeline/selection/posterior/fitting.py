"""The rounds of the default method.

Each round screens the pairs outside the regressions and lets the best of them enter. It then
updates the candidates' posteriors and the prior in turn. The last round is the one in which nothing
was left to change, and it updates until the posteriors have settled.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.errors import ConvergenceError
from pipeline.progress import progress_bar
from pipeline.selection.cells import Cells
from pipeline.selection.dependence import Dependence, Rows
from pipeline.selection.posterior.candidates import Candidates
from pipeline.selection.posterior.components import FIRST_EDGE, NO_EDGE
from pipeline.selection.posterior.likeness import first_prior, lacks_triangles
from pipeline.selection.posterior.observed import Observed
from pipeline.selection.posterior.pairs import Likelihoods, Moments, logit, moments
from pipeline.selection.posterior.prior import UNGROUPED, Pool
from pipeline.selection.posterior.propagation import Propagation
from pipeline.selection.posterior.regressions import residuals
from pipeline.selection.posterior.result import Posterior
from pipeline.selection.posterior.scores import Ranking
from pipeline.selection.posterior.screening import Screen, Screened, summed_shares
from pipeline.selection.residuals import Residuals
from pipeline.spins import Spins

# All these trade time for accuracy, and were chosen on the tables that guided the design.
_ALL_PAIRS_ENTER = 32  # columns, up to which screening would save nothing
_UNSETTLES = logit(0.3)  # the log odds of an entering pair that call for another round
_LEAVES = logit(0.002)  # those below which a candidate leaves the regressions
_STEADY_INFLATION = 0.05  # a change in an inflation's logarithm that calls for no other round

_MOST_ROUNDS = 12
_ROUNDS_WITH_LEAVING = 3  # later, pairs could leave and enter in turn for ever
_ROUNDS_WITH_MEASURING = 5  # of the rows' dependence

_WARM_UP = 2  # updates before new candidates' messages mean anything
_FIRST_UPDATES = 6  # before likeness is judged, and again after
_ROUND_UPDATES = 20
_MOST_UPDATES = 400  # in the last round

# The largest misfit of a site, in standard errors.
_ROUGHLY = 0.3  # between rounds
_SETTLED = 0.02  # at the end
_HARMLESS = 0.15  # if the updates run out; a pair with more is unsettled
_PRIOR_LEEWAY = 3  # times as much, that the prior may still move
# Up to so many unsettled pairs, or such a share, are left undecided. More are an error.
_FEW_UNSETTLED = 20
_UNSETTLED_SHARE = 0.02
_NO_KEYS = np.empty(0, np.int64)
_ADVICE = "leave out columns that nearly repeat others, or use method ebic"


def infer(cells: Cells, forced: Spins | None) -> Posterior:
    """For columns that all vary. `forced` marks cells that their own node must leave out."""
    with progress_bar("weighing the evidence") as bar:
        return _Fitting(cells, forced, bar.update).run()


class _Update(NamedTuple):
    """What the last update found for each candidate."""

    likelihoods: Likelihoods
    posterior: Moments
    misfits: np.ndarray  # (pairs,): the size of its site's offset, in standard errors


class _Fitting:
    """The state that the rounds pass on.

    Attributes
    ----------
    propagation : the regressions on the present candidates.
    latest : their last update.
    prior : as learned so far.
    dependence : what the rows are worth.
    pool : all the other pairs, as the prior learns from them.
    outside : those of them that the result would list.
    """

    latest: _Update

    def __init__(self, cells: Cells, forced: Spins | None, advance: Callable[[], object]) -> None:
        """Begins with the network without edges. `advance` is told of each step."""
        self.cells = cells
        self.forced = forced
        self.advance = advance
        self.n = cells.n
        self.screens = self.n > _ALL_PAIRS_ENTER
        self.data = Observed.of(cells, forced)
        self.rows = Rows(cells)
        self.propagation = _without_edges(self.data)
        self._lone_informations = self.propagation.node_informations()
        self.dependence = self._measure_dependence(is_fitted=False)
        self.prior = first_prior(cells, self.data, self.propagation.shifts, self.dependence)
        self.outside: list[Screened] = []

    def run(self) -> Posterior:
        self._first_round()
        for number in range(1, _MOST_ROUNDS):
            if number <= _ROUNDS_WITH_MEASURING:
                self.dependence = self._measure_dependence(is_fitted=True)
            if self.dependence.is_series and self.cells.is_series is None:
                # The edges so far have soaked up the series' slow swings, so start again.
                as_series = replace(self.cells, is_series=True)
                return _Fitting(as_series, self.forced, self.advance).run()
            is_last = self._revise_candidates(number)
            if is_last:
                self._update_until(_SETTLED, _MOST_UPDATES)
                return self._result()
            self._update_until(_ROUGHLY, _ROUND_UPDATES)
        raise ConvergenceError(f"new edges still turned up after {_MOST_ROUNDS} rounds; {_ADVICE}")

    def _first_round(self) -> None:
        if self.screens:
            entering = self._screen(0).keys
        else:
            entering = np.ravel_multi_index(np.triu_indices(self.n, 1), (self.n, self.n))
        self._regress_on(self.propagation.candidates, entering)
        # The pairs still outside may owe their scores to those that just entered, so for now
        # they count as having no edge.
        shares = np.zeros_like(self.prior.masses)
        inside = np.bincount(self.propagation.groups, minlength=len(shares))
        shares[:, NO_EDGE] = self.prior.groups.sizes(self.n) - inside
        self.pool = Pool(shares, self.prior.masses)

        self._update_until(_ROUGHLY, _FIRST_UPDATES)
        edges = self.propagation.ends[:, self.latest.posterior.log_odds > 0]
        if self.prior.groups is not UNGROUPED and lacks_triangles(edges, self.n):
            self.prior = self.prior.ungrouped()
            self.pool = Pool(shares.sum(axis=0, keepdims=True), self.prior.masses)
            self._regress_on(self.propagation.candidates)
        self._update_until(_ROUGHLY, _FIRST_UPDATES)

    def _revise_candidates(self, number: int) -> bool:
        """Let pairs enter and leave. Says whether so little changed that this round is the last."""
        is_last = self._inflations_are_steady() and not self.pool.is_stale(self.prior.masses)
        staying = self.propagation.candidates
        if not self.screens:
            self._regress_on(staying)
            return is_last
        entering = self._screen(number)
        is_last &= number > 1 and not np.any(entering.log_odds > _UNSETTLES)
        if number <= _ROUNDS_WITH_LEAVING and not is_last:
            leaves = self.latest.posterior.log_odds < _LEAVES
            leaving = self.latest.likelihoods.take(np.flatnonzero(leaves))
            self.pool.shares[:] += summed_shares(leaving, self.prior.masses)
            staying = staying.take(np.flatnonzero(~leaves))
        self._regress_on(staying, entering.keys)
        return is_last

    def _screen(self, number: int) -> Screened:
        """Renew `pool` and `outside`, and return the pairs that are to enter."""
        # The end that its neighbours predict less well has more to say about a new pair.
        unexplained = self.propagation.node_informations() / self._lone_informations
        ranking = Ranking.of(self.data, np.argsort(-unexplained, kind="stable"))
        point = self.propagation.point()
        screen = Screen(self.data, point, ranking, self.prior, self.dependence, number)
        entering, self.outside, self.pool = screen.run(self.advance)
        return entering

    def _regress_on(self, staying: Candidates, entering: np.ndarray = _NO_KEYS) -> None:
        """Set up the regressions anew, with the present inflations and groups."""
        candidates = staying.joined_by(entering)
        inflations = self.dependence.inflations(*np.divmod(candidates.keys, self.n))
        groups = self.prior.groups.of(candidates.keys)
        shifts = self.propagation.shifts
        self.propagation = Propagation(self.data, candidates, shifts, inflations, groups)
        for _ in range(_WARM_UP if len(entering) else 0):
            self.propagation.follow(self.propagation.regress())

    def _update_until(self, tolerance: float, most: int) -> None:
        """Update the candidates and the prior, until no site is off by `tolerance`."""
        propagation = self.propagation
        is_learning = True
        for _ in range(most):
            self.advance()
            likelihoods = propagation.regress()
            posterior = moments(likelihoods, self.prior.masses, with_shares=True)
            misfits = propagation.candidates.match(likelihoods, posterior)
            self.latest = _Update(likelihoods, posterior, misfits)
            has_moved = propagation.follow(likelihoods)
            if is_learning and not self.pool.is_stale(self.prior.masses):
                step = self.prior.learn(posterior.shares, propagation.groups, self.pool)
                has_moved |= step > _PRIOR_LEEWAY * tolerance
                # Once all is nearly still, further small steps would only keep the sites moving.
                is_learning = step > _ROUGHLY or misfits.max(initial=0) > _ROUGHLY
            if not has_moved and np.all(misfits < tolerance):
                return

    def _measure_dependence(self, is_fitted: bool) -> Dependence:
        of_columns = partial(residuals, self.data, self.propagation.point())
        return self.rows.dependence(Residuals(of_columns, self.cells.m, self.n), is_fitted)

    def _inflations_are_steady(self) -> bool:
        changes = self.dependence.inflations(*self.propagation.ends) / self.propagation.inflations
        return bool(np.abs(np.log(changes)).max(initial=0) < _STEADY_INFLATION)

    def _result(self) -> Posterior:
        propagation = self.propagation
        likelihoods, posterior, misfits = self.latest
        keys = propagation.candidates.keys
        unsettled = keys[~(misfits < _HARMLESS)]
        if len(unsettled) > max(_FEW_UNSETTLED, _UNSETTLED_SHARE * len(keys)):
            raise ConvergenceError(
                f"the evidence for {len(unsettled):,} pairs did not settle; {_ADVICE}"
            )
        positive = posterior.shares[:, FIRST_EDGE::2].sum(axis=1)
        negative = posterior.shares[:, FIRST_EDGE + 1 :: 2].sum(axis=1)
        edges = np.flatnonzero(np.maximum(positive, negative) > 0.5)
        held = propagation.restricted(edges, posterior)
        if not held.settle():
            raise ConvergenceError(f"the couplings of the selected edges did not settle; {_ADVICE}")
        return Posterior(
            network=held.network(),
            covariate_effects=held.shifts[:, 1:],
            keys=np.concatenate([keys, *(part.keys for part in self.outside)]),
            likelihoods=Likelihoods.stack(
                [likelihoods, *(part.likelihoods for part in self.outside)]
            ),
            masses=self.prior.masses,
            unsettled=unsettled,
            strength_covariances=propagation.covariances_at_nodes(positive - negative),
            influence_covariances=propagation.covariances_at_nodes(np.ones(len(keys))),
            dependence=self.dependence,
        )


def _without_edges(data: Observed) -> Propagation:
    """Each node's regression on the covariates alone, at its optimum."""
    shifts = np.zeros((len(data.means), len(data.covariates)))
    shifts[:, 0] = np.arctanh(data.means)
    propagation = Propagation(data, Candidates.entering(_NO_KEYS), shifts, np.empty(0), _NO_KEYS)
    if len(data.covariates) > 1:
        propagation.settle()
    return propagation
