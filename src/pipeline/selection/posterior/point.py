"""The parameters at which the regressions are evaluated."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel, map_threads, split_work
from pipeline.jit.lanes import at, put
from pipeline.selection.posterior.observed import Observed, bit

_NEGLIGIBLE_PULL = 0.002  # a weaker coupling is passed over when a missing cell is guessed
_STEPS_PER_PULL = 8  # for sharing out the work


class Guide(NamedTuple):
    """A second network on a point's entries, which guesses the missing cells.

    A neighbour with the expected value m adds its pull, atanh(tanh J · m), to a field. That is
    taken as the cubic that is right at 0 and at ±1: tanh J · m + (J − tanh J) · m³.
    """

    linears: np.ndarray  # (entries,): tanh J
    cubics: np.ndarray  # (entries,): J − tanh J
    fields: np.ndarray  # (missing cells,): each one's local field, with other gaps at their means


NO_GUIDE = Guide(np.empty(0), np.empty(0), np.empty(0))


class Point(NamedTuple):
    """Node i's local field is Σ_c shifts[i, c] · covariate_c + Σ_j J_ij (s_j − mean_j).

    Centring keeps the shifts nearly still while the couplings move.
    """

    starts: np.ndarray  # (N + 1,): node i's entries are starts[i] to starts[i + 1]
    columns: np.ndarray  # (entries,): the neighbour
    couplings: np.ndarray  # (entries,)
    shifts: np.ndarray  # (N, C)
    guide: Guide = NO_GUIDE  # which a table with gaps must have

    def guided_by(self, data: Observed, couplings: np.ndarray, shifts: np.ndarray) -> "Point":
        """With the guide that has these (entries,) couplings and (N, C) shifts."""
        couplings = np.where(np.abs(couplings) < _NEGLIGIBLE_PULL, 0, couplings)
        linears = np.tanh(couplings)
        guide = Guide(linears, couplings - linears, np.empty(len(data.gap_rows)))
        point = self._replace(guide=guide)
        steps = _STEPS_PER_PULL * np.diff(data.gap_starts) @ np.diff(self.starts)
        map_threads(
            lambda columns: _fill_fields(data, point, shifts, columns.start, columns.stop),
            split_work(len(shifts), steps),
        )
        return point


@kernel
def _fill_fields(data: Observed, point: Point, shifts: np.ndarray, first: int, last: int) -> None:
    """Overwrite the guide's fields for the columns `first` to `last`. `shifts` are its own."""
    for j in range(first, last):
        for gap in range(at(data.gap_starts, j), at(data.gap_starts, j + 1)):
            row = at(data.gap_rows, gap)
            field = 0.0
            for place in range(len(data.covariates)):
                field += at(shifts, (j, place)) * at(data.covariates, (place, row))
            for entry in range(at(point.starts, j), at(point.starts, j + 1)):
                k = at(point.columns, entry)
                mean = at(data.means, k)
                # A missing cell's `not_up` bit is set too, so this takes it from −1 to its mean.
                value = 1 - 2 * bit(data.not_up, k, row) + bit(data.gaps, k, row) * (1 + mean)
                field += pull(point.guide, entry, value) - coupling(point.guide, entry) * mean
            put(point.guide.fields, gap, field)


@inline
def pull(guide: Guide, entry: int, expected: float) -> float:
    return expected * (at(guide.linears, entry) + at(guide.cubics, entry) * expected * expected)


@inline
def coupling(guide: Guide, entry: int) -> float:
    return at(guide.linears, entry) + at(guide.cubics, entry)
