"""A sign that rows were kept only if their sum score was high enough."""

import numpy as np

from pipeline.selection.cells import Cells

_FEWEST_AT_LIMIT = 10  # rows
_TELLING_ROWS = 7  # when this many are expected, none has a chance below 0.001
_MOST_SEARCHED = 2000  # columns, for one-hot groups


def selected_above(cells: Cells) -> int:
    """Return the lowest sum score if its trend would put many rows below it, or else 0."""
    if not _is_cut_off(cells):
        return 0
    least = int(cells.row_sums().min())
    grouped = _one_hot_columns(cells)
    free = np.setdiff1d(np.arange(cells.n), grouped)
    if len(grouped) and not (len(free) and _is_cut_off(cells.take_columns(free))):
        return 0
    return least


def _is_cut_off(cells: Cells) -> bool:
    """Extend the counts of the two lowest sums one step down.

    Counts of independent columns follow the Poisson-binomial law. Positive correlations only bend
    its logarithm upwards, so this errs on the side of expecting too few.
    """
    sums = cells.row_sums()
    least = int(sums.min())
    counts = np.bincount(sums, cells.row_weights, least + 2)
    if not least or counts[least] < _FEWEST_AT_LIMIT or not counts[least + 1]:
        return False
    ups, downs = cells.tallies
    chances = np.zeros(least + 2)  # of the lowest sums, up to a factor
    chances[0] = 1
    for share in ups / np.maximum(ups + downs, 1):
        chances = chances * (1 - share) + np.append(0, chances[:-1]) * share
        chances /= chances.max() or 1
    below, at, above = chances[least - 1 :]
    # A count is taken one standard error in the direction that makes an alarm less likely.
    low = counts[least] - np.sqrt(counts[least])
    high = counts[least + 1] + np.sqrt(counts[least + 1])
    # The count expected below is low² / high, times the law's own bend, below · above / at².
    return bool(low**2 * below * above > _TELLING_ROWS * high * at**2)


def _one_hot_columns(cells: Cells) -> list[int]:
    """Return the columns of the groups in which every row has exactly one yes."""
    if cells.n > _MOST_SEARCHED:
        return []
    ups = cells.m - cells.not_up.minus_counts()
    differing = cells.not_up.mismatches(np.arange(cells.n))[:, : cells.n]
    are_exclusive = (differing == ups[:, None] + ups) & (ups > 0)
    grouped: list[int] = []
    order = np.argsort(-ups)
    for start in order[ups[order] > 0].tolist():
        group = [start]
        fitting = are_exclusive[start].copy()
        while fitting.any():
            group.append(int(order[fitting[order]][0]))
            fitting &= are_exclusive[group[-1]]
        if ups[group].sum() == cells.m:
            grouped += group
    return sorted(set(grouped))
