"""The predictors of one node's regression, as real numbers, a chunk of rows at a time."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.functions import exp
from pipeline.jit.lanes import Lanes, at, choose, load, put, round_up, splat, store
from pipeline.selection.cells import Cells
from pipeline.spins import Spins

ROWS_TOGETHER = 32  # rows are padded to a multiple of this: four vectors
_GUESSING_PASSES = 3  # each carries a row's observed cells across one more missing neighbour
_NEGLIGIBLE_PULL = 0.002  # a weaker coupling is passed over when a missing cell is guessed


class Observed(NamedTuple):
    """A table as kernels take it. Its bits are (N or more, bytes), with eight rows to a byte."""

    not_up: np.ndarray  # bits, set where a cell is −1 or missing
    gaps: np.ndarray  # bits, set where a cell is missing; empty if none is
    left_out: np.ndarray  # bits, set where a node's regression skips the row; empty if none does
    weights: np.ndarray  # (padded rows,), and 0 in the padding
    means: np.ndarray  # (N,), of the observed cells
    covariates: np.ndarray  # (C, padded rows); the first is all ones, for the field

    @classmethod
    def of(cls, cells: Cells, forced: Spins | None) -> "Observed":
        no_bits = np.empty((0, 0), np.uint8)
        gaps = no_bits if cells.gaps is None else cells.gaps.bytes
        left_out = gaps
        if forced is not None:
            left_out = forced.bytes | gaps if len(gaps) else forced.bytes
        weights = np.zeros(round_up(cells.m, ROWS_TOGETHER))
        weights[: cells.m] = cells.row_weights
        given = np.empty((cells.m, 0)) if cells.covariates is None else cells.covariates
        covariates = np.ones((1 + given.shape[1], len(weights)))
        covariates[1:, : cells.m] = given.T
        return cls(cells.not_up.bytes, gaps, left_out, weights, cells.means(), covariates)


class Point(NamedTuple):
    """Parameters at which the likelihood is evaluated.

    Node i's local field is Σ_c shifts[i, c] · covariate_c + Σ_j J_ij (s_j − mean_j). Centring
    keeps the shifts nearly still while the couplings move. The guide is a second network on the
    same entries, which guesses the missing cells.
    """

    starts: np.ndarray  # (N + 1,): node i's entries are starts[i] to starts[i + 1]
    columns: np.ndarray  # (entries,): the neighbour
    couplings: np.ndarray  # (entries,)
    shifts: np.ndarray  # (N, C)
    guide_couplings: np.ndarray  # (entries,)
    guide_shifts: np.ndarray  # (N, C)
    pulls: np.ndarray  # (entries,): tanh of the guide's coupling


class Design(NamedTuple):
    """One thread's room for a chunk of one node's rows."""

    values: np.ndarray  # (variables, rows of a chunk): the covariates, then the centred neighbours
    places: np.ndarray  # (N,): a column's line of `values` while gaps are guessed; otherwise −1
    guesses: np.ndarray  # (variables, 8): the expected values of eight rows' missing cells


@inline
def fill_design(
    data: Observed, point: Point, node: int, first_row: int, length: int, design: Design
) -> None:
    """Overwrite `design.values` with the predictors of `length` rows."""
    shift_count = len(data.covariates)
    for place in range(shift_count):
        for row in range(0, length, 8):
            store(design.values, (place, row), load(data.covariates, (place, first_row + row)))
    first = at(point.starts, node)
    last = at(point.starts, node + 1)
    for entry in range(first, last):
        j = at(point.columns, entry)
        mean = at(data.means, j)
        place = shift_count + entry - first
        put(design.places, j, place)
        for row in range(0, length, 8):
            is_down = at(data.not_up, (j, (first_row + row) >> 3))
            store(design.values, (place, row), choose(is_down, -1.0 - mean, 1.0 - mean))
    if len(data.gaps):
        for row in range(0, length, 8):
            _guess_gaps(data, point, node, (first_row + row) >> 3, row, design)
    for entry in range(first, last):
        put(design.places, (at(point.columns, entry)), -1)


@inline
def _guess_gaps(
    data: Observed, point: Point, node: int, byte: int, row: int, design: Design
) -> None:
    """In eight rows, replace each missing neighbour by what the rest of its row says of it.

    They begin at `row` of the design, and are the bits of `byte`. The node itself is kept out of
    the guess. Its regression then is the probability of its value given the observed cells, exactly
    so where a row has one gap. A guess varies less than a real cell, and that is how missing cells
    lower the information about a coupling.
    """
    values = design.values
    entries = range(at(point.starts, node), at(point.starts, node + 1))
    with_one = with_several = 0  # masks of the rows with so many missing neighbours, or more
    for entry in entries:
        j = at(point.columns, entry)
        missing = at(data.gaps, (j, byte))
        with_several |= with_one & missing
        with_one |= missing
        index = (at(design.places, j), row)
        store(values, index, choose(missing, 0.0, load(values, index)))  # its mean, to begin with
    changing = with_one
    for passes_left in range(_GUESSING_PASSES - 1 if with_several else 0, -1, -1):
        for entry in entries:
            j = at(point.columns, entry)
            if at(data.gaps, (j, byte)) & changing:
                field = _field_without(data, point, j, node, byte, row, design)
                guess = 2.0 / (1.0 + exp(-2.0 * field)) - 1.0  # tanh
                store(design.guesses, (at(design.places, j), 0), guess)
        changing = with_several  # the first guess of a row's only gap is final
        for entry in entries:
            j = at(point.columns, entry)
            missing = at(data.gaps, (j, byte))
            if missing:
                guess = load(design.guesses, (at(design.places, j), 0))
                coupling = at(point.guide_couplings, entry)
                if passes_left == 0 and abs(coupling) > _NEGLIGIBLE_PULL:
                    guess = _pull(point, entry, guess) / coupling  # so that J times it is the pull
                index = (at(design.places, j), row)
                centred = guess - at(data.means, j)
                store(values, index, choose(missing, centred, load(values, index)))


@inline
def _field_without(
    data: Observed, point: Point, j: int, node: int, byte: int, row: int, design: Design
) -> Lanes:
    """Column j's local field in eight rows, in the guide without `node`."""
    field = splat(0.0)
    for place in range(len(data.covariates)):
        field += at(point.guide_shifts, (j, place)) * load(design.values, (place, row))
    for entry in range(at(point.starts, j), at(point.starts, j + 1)):
        coupling = at(point.guide_couplings, entry)
        if abs(coupling) < _NEGLIGIBLE_PULL:
            continue
        k = at(point.columns, entry)
        mean = at(data.means, k)
        if at(design.places, k) >= 0:
            value = load(design.values, (at(design.places, k), row)) + mean
        elif k != node:
            known = choose(at(data.not_up, (k, byte)), -1.0, 1.0)
            value = choose(at(data.gaps, (k, byte)), mean, known)
        else:
            value = splat(0.0)
        field += _pull(point, entry, value) - coupling * mean
    return field


@inline
def _pull(point: Point, entry: int, expected: Lanes) -> Lanes:
    """What a neighbour adds to a field, by its expected value m.

    That is atanh(tanh J · m), here as the cubic that is right at 0 and at ±1.
    """
    slope = at(point.pulls, entry)
    return expected * (slope + (at(point.guide_couplings, entry) - slope) * expected * expected)
