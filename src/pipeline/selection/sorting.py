"""Whether a table is sorted by its own cells."""

import numpy as np

from pipeline.selection.cells import Cells

_MOST_TRIED = 400  # columns, those that switch least often
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, which mixes bits well
_FEW_RETURNS = 0.05  # of the stretches of equal rows
_TELLING_RETURNS = 5  # of a pattern, that chance would bring
_UNLIKE = 0.95  # of the cells in which two rows differ by chance
_SINGLE_SHARE = 0.25  # of the patterns, that occur once


def sorted_runs(cells: Cells) -> np.ndarray:
    """Each row's run: a stretch over which all the keys that the rows are sorted by are constant.

    A key is a column or the number of yeses. The rows are sorted by it if, within each run of the
    keys before it, equal values stand together.
    """
    changes = np.zeros(cells.m - 1, np.int64)  # cells that differ from those of the row above
    hashes = np.zeros(cells.m, np.uint64)  # of each row's pattern
    switches = np.empty(cells.n, np.int64)  # of each column, from one row to the next
    for j in range(cells.n):
        column = _column(cells, j)
        does_switch = column[1:] != column[:-1]
        changes += does_switch
        hashes = hashes * _HASH_FACTOR + column
        switches[j] = np.count_nonzero(does_switch)
    if _is_expanded(cells, changes, hashes):
        return np.r_[0, np.cumsum(changes > 0)]

    boundaries = np.zeros(cells.m - 1, bool)
    waiting = [cells.row_sums(), *(_column(cells, j) for j in np.argsort(switches)[:_MOST_TRIED])]
    while not boundaries.all():
        found = next((k for k, key in enumerate(waiting) if _is_grouped(key, boundaries)), None)
        if found is None:
            break
        key = waiting.pop(found)
        boundaries |= key[1:] != key[:-1]
    return np.r_[0, np.cumsum(boundaries)]


def _is_expanded(cells: Cells, changes: np.ndarray, hashes: np.ndarray) -> bool:
    """Whether equal rows stand together because a table of counts was written out in full.

    In a series of few columns, patterns come back. In one of many they do not, but each is much
    like the last, or lasts for several rows.
    """
    lengths = np.diff(np.flatnonzero(np.r_[True, changes > 0, True]))
    returns = len(lengths) - len(np.unique(hashes))  # stretches whose pattern was seen before
    differing = (1 - cells.means() ** 2) / 2  # the chance for two rows, in each column
    if not returns and len(lengths) ** 2 / 2 * np.prod(1 - differing) > _TELLING_RETURNS:
        return True
    are_unlike = changes.sum() > _UNLIKE * (len(lengths) - 1) * differing.sum()
    are_counts = _SINGLE_SHARE < np.mean(lengths == 1) < 1
    return bool(are_unlike and are_counts and returns < _FEW_RETURNS * len(lengths))


def _column(cells: Cells, j: int) -> np.ndarray:
    """0 for yes, 1 for no and 2 for a missing cell."""
    planes = [spins.bytes[j] for spins in (cells.not_up, cells.gaps) if spins]
    return np.unpackbits(planes, axis=1, count=cells.m, bitorder="little").sum(0, dtype=np.uint8)


def _is_grouped(key: np.ndarray, boundaries: np.ndarray) -> bool:
    """Whether the (M,) `key` has no value twice apart in one run. `boundaries` is (M − 1,)."""
    is_new = boundaries | (key[1:] != key[:-1])
    values = int(key.max()) + 1
    if np.count_nonzero(is_new) + 1 > values * (np.count_nonzero(boundaries) + 1):
        return False  # more stretches than the runs have values
    starts = np.flatnonzero(np.append(True, is_new))
    runs = np.cumsum(np.append(False, boundaries)[starts])
    return len(np.unique(runs * values + key[starts])) == len(starts)
