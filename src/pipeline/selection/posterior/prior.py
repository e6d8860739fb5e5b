"""The prior on one coupling, and learning its seven parameters from all pairs together.

A coupling is 0, or has a size from a gamma distribution with either sign. The constants were
chosen on the tables that docs/method.md names as having guided the design.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import at, load, multiply_add, put, splat, total
from pipeline.selection.posterior.components import (
    COMPONENTS,
    FIRST_EDGE,
    NO_EDGE,
    SIZES,
    SMALLEST_SIZE,
    WIDTHS,
)

# A share of the edges may have any size, so that one unlike the rest gets in on clear evidence.
_UNLIKE_SHARE = 0.02
_UNLIKE_MEAN = 0.4  # of their exponential distribution
_UNLIKE = WIDTHS * np.exp(-SIZES / _UNLIKE_MEAN) / (WIDTHS @ np.exp(-SIZES / _UNLIKE_MEAN))
_TURNED_SHARE = 0.04  # of the edges may have the sign that is not expected
_SHARPEST = 150  # shape, at which the gamma distribution is as narrow as a bin
_TAPER = np.exp(-((SIZES / 2.5) ** 4))  # under separation, nothing else holds a coupling back
_BIN_FACTORS = WIDTHS / SIZES * _TAPER  # from a density of log sizes to a bin's mass
_LOG_SIZES = np.log(SIZES)
_LEAST_MASS = 1e-100  # so that masses can be divided by, and have logarithms


class Parameters(NamedTuple):
    """An edge "agrees" if it has the sign of its pair's likeness (see `likeness.py`)."""

    log_odds: float  # of an edge
    log_size: float  # the mean of |J|
    log_shape: float  # of the gamma distribution
    agreement: float  # log odds that an edge agrees
    contrary_size: float  # log of a contrary edge's mean size over an agreeing one's
    odds_by_likeness: float  # the rise in an agreeing edge's log odds, and a contrary one's fall
    size_by_likeness: float  # the same for the log of their mean sizes


# Each parameter has a Student prior. The last four are centred on 0.
_USUAL_DEGREE = 4.0
_SPARSE_DEGREE = 1.0  # where correlations are not widespread
_USUAL_SIZE = 0.12
_USUAL_SHAPE = 1.3
_SPREADS = np.array(Parameters(2.0, 0.7, 0.5, 3.0, 0.3, 1.0, 0.2))
_FREEDOM = np.array(Parameters(30, 30, 4, 30, 30, 30, 30))  # equal sizes are rare, but happen
# Past these the masses no longer change, and the parameters would only drift.
_LOWEST = np.array([-np.inf, np.log(SMALLEST_SIZE), -1.5, *[-np.inf] * 4])
_IMAGINED_PER_COLUMN = 0.05  # pairs without an edge, where correlations are widespread

# The steps of learning.
_NUDGE = 1e-5  # for derivatives by differences
_NUDGES = _NUDGE * np.eye(len(_SPREADS) + 1, len(_SPREADS), k=-1)  # none, and then each parameter
_LONGEST_STEP = 1.0  # of one parameter
_FRACTIONS = np.array([1, 0.4, 0.1, 0.01])  # of a step, of which the best is taken
_FIRST_PACE = 0.7  # the share of a step that is tried
_SLOWEST_PACE = 0.05
_SLOWING = 0.5  # the pace's factor after a step that overshot
_QUICKENING = 1.1  # and after any other
_STALE_FACTOR = 2  # times its edges, by which a pool's may grow
_STALE_SHARE = 0.01  # of its pairs, by which they may grow besides


class Groups(NamedTuple):
    """Pairs of one group share a prior. Group 0 is of those about which nothing is known."""

    directions: np.ndarray  # (groups,): the sign of their likeness, or 0 if it is unknown
    levels: np.ndarray  # (groups,): its size, standardised
    members: np.ndarray | None  # (N · N,): the group of the pair with each key; None if all are 0

    def of(self, keys: np.ndarray) -> np.ndarray:
        return np.zeros_like(keys) if self.members is None else self.members[keys].astype(np.int64)

    def sizes(self, n: int) -> np.ndarray:
        """(groups,): the pairs in each."""
        sizes = np.zeros(len(self.levels))
        if self.members is not None:  # which has 0 for a key that is of no pair
            sizes[:] = [np.count_nonzero(self.members == group) for group in range(len(sizes))]
        sizes[0] = n * (n - 1) / 2 - sizes[1:].sum()
        return sizes


UNGROUPED = Groups(np.zeros(1), np.zeros(1), None)


class Pool(NamedTuple):
    """Many pairs, as the prior learns from them: through each group's mean posterior alone."""

    shares: np.ndarray  # (groups, components), summed over the pairs
    masses: np.ndarray  # (groups, components), of the prior under which those were found

    def shares_under(self, masses: np.ndarray) -> np.ndarray:
        """Brought up to date with another prior, but for a factor in each group."""
        return self.shares * (masses / self.masses)

    def is_stale(self, masses: np.ndarray) -> bool:
        """Whether a prior expects so many more edges among them that they must be seen again."""
        before = self.shares[:, FIRST_EDGE:].sum()
        now = self.shares_under(masses)[:, FIRST_EDGE:].sum()
        return now > _STALE_FACTOR * before + _STALE_SHARE * self.shares.sum()


class _Lines(NamedTuple):
    """Posteriors to learn from: a line for each candidate, and one for each group of a pool."""

    shares: np.ndarray  # (lines, components)
    groups: np.ndarray  # (lines,)
    pairs: np.ndarray  # (lines,): how many have that posterior

    def means(self, values: np.ndarray) -> np.ndarray:
        """(sets, lines): each posterior's mean of the (sets, groups, components) `values`."""
        means = np.empty((len(values), len(self.shares)))
        _fill_means(self.shares, self.groups, values, means)
        return means


@dataclass
class Prior:
    """For a table of `n` columns. `is_sparse` if they show no widespread correlation.

    Their noise could then pass for very many tiny edges, so as many pairs again are imagined
    without an edge.

    Attributes
    ----------
    values : (7,), the present `Parameters`.
    masses : (groups, components), each line of which sums to 1. Learning makes a new array.
    """

    groups: Groups
    n: int
    is_sparse: bool = False

    def __post_init__(self) -> None:
        imagined_per_column = (self.n - 1) / 2 if self.is_sparse else _IMAGINED_PER_COLUMN
        self._imagined = max(1, self.n * imagined_per_column)
        degree = _SPARSE_DEGREE if self.is_sparse else _USUAL_DEGREE
        odds = degree / max(self.n, 4 * _USUAL_DEGREE)  # at most 1 to 4, among few columns
        self._centre = np.zeros(len(_SPREADS))
        self._centre[:3] = np.log([odds, _USUAL_SIZE, _USUAL_SHAPE])
        self._last_step = np.zeros(len(_SPREADS))
        self._pace = _FIRST_PACE
        self._move_to(self._centre)

    def ungrouped(self) -> "Prior":
        """The same for all pairs, with the sizes that were learned so far."""
        prior = Prior(UNGROUPED, self.n, self.is_sparse)
        learned = Parameters(*self.values)
        shape = min(learned.log_shape, np.log(_SHARPEST))
        start = Parameters(*prior.values)._replace(log_size=learned.log_size, log_shape=shape)
        prior._move_to(np.array(start))
        return prior

    def _move_to(self, values: np.ndarray) -> None:
        self.values = values
        nudged = _masses(values + _NUDGES, self.groups)
        self.masses = nudged[0]
        # (parameters, groups, components): the derivatives of the masses' logarithms.
        self._slopes = (nudged[1:] - self.masses) / (_NUDGE * self.masses)

    def learn(self, shares: np.ndarray, groups: np.ndarray, pool: Pool) -> float:
        """One step towards the most probable parameters. Returns its length in standard errors.

        The candidates have the (pairs, components) `shares` and the (pairs,) `groups`. The other
        pairs are in `pool`.
        """
        pooled = pool.shares_under(self.masses)
        pooled /= pooled.sum(axis=1, keepdims=True) + 1e-300
        evidence = _Lines(
            shares=np.concatenate((shares, pooled)),
            groups=np.concatenate((groups, np.arange(len(pooled)))),
            pairs=np.concatenate((np.ones(len(shares)), pool.shares.sum(axis=1))),
        )
        step, gradient = self._scoring_step(evidence)
        # The pairs' likelihoods lag behind the prior, which would make full steps swing.
        has_overshot = gradient @ self._last_step < 0
        self._pace *= _SLOWING if has_overshot else _QUICKENING
        self._pace = min(max(self._pace, _SLOWEST_PACE), 1.0)
        self._last_step = step

        fractions = self._pace * _FRACTIONS
        trials = np.maximum(self.values + fractions[:, None] * step, _LOWEST)
        best = self._log_posteriors(trials, evidence).argmax()
        self._move_to(trials[best])
        return float(fractions[best] * np.sqrt(max(gradient @ step, 0)))

    def _scoring_step(self, evidence: _Lines) -> tuple[np.ndarray, np.ndarray]:
        """Fisher scoring's step in the parameters, and their log posterior's gradient."""
        scores = evidence.means(self._slopes)  # (parameters, lines)
        offsets = self.values - self._centre
        precisions = (_FREEDOM + 1) / (_FREEDOM * _SPREADS**2 + offsets**2)
        imagined_per_group = self._imagined / len(self.masses)
        imagined_score = imagined_per_group * self._slopes[:, :, NO_EDGE].sum(axis=1)
        gradient = scores @ evidence.pairs - precisions * offsets + imagined_score
        information = (scores * evidence.pairs) @ scores.T + np.diag(precisions)
        information[0, 0] -= imagined_score[0] * self.masses[:, NO_EDGE].sum() / len(self.masses)
        step = np.linalg.solve(information, gradient)
        return step / max(1, np.abs(step).max() / _LONGEST_STEP), gradient

    def _log_posteriors(self, trials: np.ndarray, evidence: _Lines) -> np.ndarray:
        """Of each line of the (trials, parameters) `trials`, up to a constant."""
        # A pair's marginal likelihood changes by the posterior mean of the masses' change.
        changes = _masses(trials, self.groups) / self.masses
        of_pairs = np.log(evidence.means(changes) + 1e-300) @ evidence.pairs
        imagined_per_group = self._imagined / len(self.masses)
        of_imagined = imagined_per_group * np.log(changes[:, :, NO_EDGE]).sum(axis=1)
        distances = ((trials - self._centre) / _SPREADS) ** 2
        return of_pairs + of_imagined - np.log1p(distances / _FREEDOM) @ (_FREEDOM + 1) / 2


@kernel
def _fill_means(
    shares: np.ndarray, groups: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out` with `_Lines.means`."""
    for line in range(len(shares)):
        group = at(groups, line)
        for which in range(len(values)):
            mean = splat(0.0)
            for k in range(0, COMPONENTS, 8):
                mean = multiply_add(load(shares, (line, k)), load(values, (which, group, k)), mean)
            put(out, (which, line), total(mean))


def _masses(values: np.ndarray, groups: Groups) -> np.ndarray:
    """(sets, groups, components), from (sets, parameters) `values`."""
    masses = np.empty((len(values), len(groups.levels), COMPONENTS))
    _fill_masses(values, groups.directions, groups.levels, masses)
    return masses


@kernel
def _fill_masses(
    values: np.ndarray, directions: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out` with `_masses`. `directions` and `levels` are those of `Groups`."""
    for which in range(len(values)):
        given = Parameters(
            log_odds=at(values, (which, 0)),
            log_size=at(values, (which, 1)),
            log_shape=at(values, (which, 2)),
            agreement=at(values, (which, 3)),
            contrary_size=at(values, (which, 4)),
            odds_by_likeness=at(values, (which, 5)),
            size_by_likeness=at(values, (which, 6)),
        )
        shape = 1 / (np.exp(-given.log_shape) + 1 / _SHARPEST)
        for group in range(len(levels)):
            direction = at(directions, group)
            level = at(levels, group)
            positive = _odds(given, direction, level)
            negative = _odds(given, -direction, level)
            no_edge = 1 / (1 + positive + negative)
            put(out, (which, group, NO_EDGE), no_edge)
            put(out, (which, group, NO_EDGE + 1), _LEAST_MASS * no_edge)
            turned = _TURNED_SHARE * (negative - positive)
            for is_negative in range(2):
                agrees = -direction if is_negative else direction
                mass = no_edge * (negative - turned if is_negative else positive + turned)
                log_mean = given.log_size + given.size_by_likeness * agrees * level
                log_mean += given.contrary_size if agrees < 0 else 0.0
                mean = np.exp(log_mean)
                first = FIRST_EDGE + is_negative
                whole = 0.0
                for size in range(len(SIZES)):  # the gamma distribution, scaled to 1 at its mean
                    exponent = at(_LOG_SIZES, size) - log_mean + 1 - at(SIZES, size) / mean
                    gamma = np.exp(shape * exponent) * at(_BIN_FACTORS, size) + _LEAST_MASS
                    put(out, (which, group, first + 2 * size), gamma)
                    whole += gamma
                for size in range(len(SIZES)):
                    index = (which, group, first + 2 * size)
                    usual = (1 - _UNLIKE_SHARE) / whole * at(out, index)
                    put(out, index, mass * (usual + _UNLIKE_SHARE * at(_UNLIKE, size)))


@inline
def _odds(given: Parameters, agrees: float, level: float) -> float:
    """Of an edge with one sign. `agrees` is that sign times the direction of its likeness."""
    either_sign = np.exp(given.log_odds + given.odds_by_likeness * agrees * level)
    return either_sign / (1 + np.exp(-given.agreement * agrees))
