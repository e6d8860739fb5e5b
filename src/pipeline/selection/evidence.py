"""A probability, an interval and a verdict for the pairs of a table's columns."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.jit.threads import map_threads, thread_count
from pipeline.selection.cells import Cells
from pipeline.selection.columns import Columns, tie
from pipeline.selection.posterior.pairs import PAIRS_FOR_A_THREAD, Likelihoods
from pipeline.selection.posterior.prior import UNGROUPED, Prior
from pipeline.selection.posterior.result import (
    ALL_PAIRS_KEPT,
    DOUBT,
    Posterior,
    Summary,
    summarise,
)
from pipeline.selection.select import Selected

VERDICTS = ("present", "absent", "undecided")
PRESENT, ABSENT, UNDECIDED = range(3)
_WIDEST_ERROR = 2  # times the negligible size; with more, only the prior calls a pair absent
_NO_INFORMATION = 1e-9  # of a pair that no row has shown
# The ends of an interval for the rows in which two copies would differ on average, when they differ
# in none: a Poisson count is then 0 with a chance of 5% (the rule of three) and of 97.5%.
_DIFFERING = (3.0, 0.025)


class Evidence(NamedTuple):
    """Pairs in increasing order, with `first` < `second`. Each array is (pairs,)."""

    first: np.ndarray
    second: np.ndarray
    probability: np.ndarray  # of an edge with the likelier sign
    low: np.ndarray  # the ends of the coupling's interval
    high: np.ndarray
    verdicts: np.ndarray  # places in VERDICTS

    def take(self, pairs: np.ndarray) -> "Evidence":
        return Evidence(*(values[pairs] for values in self))


def weigh_evidence(
    cells: Cells, selected: Selected, negligible: float, unknowable: np.ndarray
) -> Evidence:
    """Every pair, or past 500 columns the edges and the fitted pairs that are not absent.

    The (pairs, 2) `unknowable` are undecided, whatever their rows seem to say.
    """
    n = cells.n
    tasks = _tasks_for_fitted_pairs(selected, negligible)
    of_copies = _of_copies(selected, cells.size)
    if n <= ALL_PAIRS_KEPT:
        evidence = _of_the_prior(n, selected.posterior, negligible)
        _overwrite(evidence, of_copies, n)
        map_threads(lambda task: _overwrite(evidence, task(), n), tasks)
    else:
        parts = [of_copies, *map_threads(lambda task: task(), tasks)]
        evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
        evidence = evidence.take(np.argsort(evidence.first * n + evidence.second))
    if len(unknowable):
        keys = evidence.first * n + evidence.second
        evidence.verdicts[np.isin(keys, unknowable @ [n, 1])] = UNDECIDED
    return evidence


def _tasks_for_fitted_pairs(selected: Selected, negligible: float) -> list[Callable[[], Evidence]]:
    """One for each thread, on every so-manyth pair, since those that take long stand together."""
    posterior = selected.posterior
    if posterior is None:
        return []
    pairs = len(posterior.moments.means)  # which finds the moments, before the tasks need them
    threads = min(thread_count(), 1 + pairs // PAIRS_FOR_A_THREAD)
    of_pairs = partial(_of_fitted_pairs, selected.columns, posterior, negligible)
    return [partial(of_pairs, slice(first, None, threads)) for first in range(threads)]


def _overwrite(every_pair: Evidence, part: Evidence, n: int) -> None:
    """Put the `part` in its places among `every_pair` of `n` columns."""
    nodes = np.arange(n)
    before = nodes * (2 * n - nodes - 1) // 2  # the pairs with a lower first end
    places = (before - nodes - 1)[part.first] + part.second
    for whole, values in zip(every_pair[2:], part[2:], strict=True):  # all but the ends
        whole[places] = values


def _of_the_prior(n: int, posterior: Posterior | None, negligible: float) -> Evidence:
    """All pairs, as if no row had been seen."""
    masses = Prior(UNGROUPED, n).masses if posterior is None else posterior.masses
    silent = Likelihoods(
        points=np.zeros(1),
        slopes=np.zeros(1),
        informations=np.full(1, _NO_INFORMATION),
        counts=np.ones((1, 4)),
        groups=np.zeros(1, np.int64),
    )
    summary = summarise(silent, masses, negligible)
    first, second = np.triu_indices(n, 1)
    values = summary.probability, summary.low, summary.high, UNDECIDED
    return Evidence(first, second, *(np.full(len(first), value) for value in values))


def _of_fitted_pairs(
    columns: Columns, posterior: Posterior, negligible: float, pairs: slice
) -> Evidence:
    """Of some of the posterior's pairs, in no order."""
    keys = posterior.keys[pairs]
    summary = posterior.summary(negligible, pairs)
    verdicts = _verdicts(summary)
    if len(posterior.unsettled):
        verdicts[np.isin(keys, posterior.unsettled)] = UNDECIDED
    first, second = np.divmod(keys, posterior.n)
    evidence = Evidence(first, second, summary.probability, summary.low, summary.high, verdicts)
    if len(columns.stand_ins) <= ALL_PAIRS_KEPT:
        informations = posterior.likelihoods.informations[pairs]
        is_unseen = informations * (_WIDEST_ERROR * negligible) ** 2 < 1
        verdicts[is_unseen & (verdicts == ABSENT)] = UNDECIDED
    else:
        network = posterior.network
        is_edge = np.isin(keys, network.first * posterior.n + network.second)
        evidence = evidence.take(np.flatnonzero((verdicts != ABSENT) | is_edge))
    return _on_all_columns(evidence, columns)


def _on_all_columns(evidence: Evidence, columns: Columns) -> Evidence:
    """From pairs of places in `columns.fitted`."""
    spread = columns.spread(evidence.first, evidence.second)
    if columns.has_copies:
        evidence = evidence.take(spread.origins)
        ends = np.sort([evidence.low * spread.scales, evidence.high * spread.scales], axis=0)
        low, high = ends + 0.0  # which turns −0 into 0
        evidence = evidence._replace(low=low, high=high)
    return evidence._replace(first=spread.first, second=spread.second)


def _of_copies(selected: Selected, rows: float) -> Evidence:
    ties = selected.columns.ties()
    low, high = np.sort(np.outer([tie(rows, count) for count in _DIFFERING], ties.scales), axis=0)
    return Evidence(
        ties.first, ties.second, np.ones(len(low)), low, high, np.full(len(low), PRESENT)
    )


def _verdicts(summary: Summary) -> np.ndarray:
    is_present = (summary.probability >= 1 - DOUBT) & (summary.negligible < 0.5)
    verdicts = np.where(summary.negligible >= 1 - DOUBT, ABSENT, UNDECIDED)
    verdicts[is_present] = PRESENT
    return verdicts
