"""A probability, an interval and a verdict for the pairs of a table's columns."""

from typing import NamedTuple

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.columns import tie
from pipeline.selection.posterior.pairs import Likelihoods
from pipeline.selection.posterior.prior import UNGROUPED, Prior
from pipeline.selection.posterior.result import ALL_PAIRS_KEPT, DOUBT, Posterior, Summary, summarise
from pipeline.selection.select import Selected

VERDICTS = ("present", "absent", "undecided")
PRESENT, ABSENT, UNDECIDED = range(3)
_WIDEST_ERROR = 2  # times the negligible size; with more, only the prior calls a pair absent
_DIFFERING = (3.0, 0.025)  # rows, the 95% interval for a rate when none was seen


class Evidence(NamedTuple):
    """Pairs in increasing order, with `first` < `second`."""

    first: np.ndarray
    second: np.ndarray
    probability: np.ndarray
    low: np.ndarray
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
    parts = []  # of which later ones overrule earlier ones
    if n <= ALL_PAIRS_KEPT:
        parts.append(_of_the_prior(n, selected.posterior, negligible))
    if selected.posterior is not None:
        parts.append(_of_fitted_pairs(selected, selected.posterior, negligible, n))
    parts.append(_of_copies(selected, cells.size))

    merged = Evidence(*(np.concatenate(values)[::-1] for values in zip(*parts, strict=True)))
    keys, latest = np.unique(merged.first * n + merged.second, return_index=True)
    evidence = merged.take(latest)
    evidence.verdicts[np.isin(keys, unknowable @ [n, 1])] = UNDECIDED
    return evidence


def _of_the_prior(n: int, posterior: Posterior | None, negligible: float) -> Evidence:
    """All pairs, as if no row had been seen."""
    masses = Prior(UNGROUPED, n).masses if posterior is None else posterior.masses
    silent = Likelihoods(
        np.zeros(1), np.zeros(1), np.full(1, 1e-9), np.ones((1, 4)), np.zeros(1, np.int64)
    )
    summary = summarise(silent, masses, negligible)
    first, second = np.triu_indices(n, 1)
    values = summary.probability, summary.low, summary.high, np.array([UNDECIDED])
    return Evidence(first, second, *(value.repeat(len(first)) for value in values))


def _of_fitted_pairs(
    selected: Selected, posterior: Posterior, negligible: float, n: int
) -> Evidence:
    summary = posterior.summary(negligible)
    verdicts = _verdicts(summary)
    verdicts[np.isin(posterior.keys, posterior.unsettled)] = UNDECIDED
    if n <= ALL_PAIRS_KEPT:
        is_unseen = posterior.likelihoods.informations * (_WIDEST_ERROR * negligible) ** 2 < 1
        verdicts[is_unseen & (verdicts == ABSENT)] = UNDECIDED
        kept = np.arange(len(verdicts))
    else:
        network = posterior.network
        is_edge = np.isin(posterior.keys, network.first * posterior.n + network.second)
        kept = np.flatnonzero((verdicts != ABSENT) | is_edge)
    spread = selected.columns.spread(*(ends[kept] for ends in posterior.ends))
    origins = kept[spread.origins]
    ends = summary.low[origins] * spread.scales, summary.high[origins] * spread.scales
    return Evidence(
        spread.first,
        spread.second,
        summary.probability[origins],
        np.minimum(*ends) + 0.0,  # which turns −0 into 0
        np.maximum(*ends) + 0.0,
        verdicts[origins],
    )


def _of_copies(selected: Selected, rows: float) -> Evidence:
    ties = selected.columns.ties()
    low, high = np.sort(np.outer([tie(rows, count) for count in _DIFFERING], ties.scales), axis=0)
    return Evidence(
        ties.first, ties.second, np.ones(len(low)), low, high, np.full(len(low), PRESENT)
    )


def _verdicts(summary: Summary) -> np.ndarray:
    is_present = (summary.probability >= 1 - DOUBT) & (summary.negligible < 0.5)
    return np.select([is_present, summary.negligible >= 1 - DOUBT], [PRESENT, ABSENT], UNDECIDED)
