"""Each node's conditional log-likelihood around a point: its derivatives, and its residuals."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel, map_threads, split_work
from pipeline.jit.functions import exp
from pipeline.jit.lanes import (
    aligned_empty,
    at,
    choose,
    load,
    multiply_add,
    put,
    splat,
    square_root,
    store,
    subtract_where,
    total,
)
from pipeline.selection.posterior.guesses import (
    NO_GUESSES,
    Guesses,
    allocate_guesses,
    begin_guessing,
    guess_gaps,
)
from pipeline.selection.posterior.observed import ROWS_TOGETHER, Observed
from pipeline.selection.posterior.point import Point
from pipeline.selection.posterior.products import CHUNK, SPARE_LINES, add_products, allocate_lines

# The lines of `terms`. With a row's weight w: the local field, the odds of s = −1, w (s − E[s]),
# √(w Var(s)), w P(s = +1) and w P(s = −1).
_FIELD, _ODDS, _RESIDUAL, _DEVIATION, _UP, _DOWN = range(6)

# Vector steps, roughly as measured, for sharing out the work.
_STEPS_PER_NODE = 60  # for eight rows
_STEPS_PER_ENTRY = 12  # for eight rows
_STEPS_PER_GAP = 60  # for one missing predictor


class Expansion(NamedTuple):
    """Each node's log-likelihood to second order in its variables.

    A node with V variables has a block of V lines, each `line_length(V)` long. Line a holds the
    upper triangle of the information matrix in its places a to V − 1, and the slope in place V.
    The other places are 0.
    """

    corners: np.ndarray  # (N + 1,): where each node's block begins
    blocks: np.ndarray  # (corners[N],)
    counts: np.ndarray  # (entries, 4): the rows expected of (node, neighbour) = ++, +−, −+ and −−


def line_length(widths: np.ndarray) -> np.ndarray:
    """Whole vectors, with room for the slope, and for one more column that `marginals` adds."""
    return (widths + 2 + 7) // 8 * 8


_NO_EXPANSION = Expansion(np.empty(0, np.int64), np.empty(0), np.empty((0, 4)))
_NO_RESIDUALS = np.empty((0, 0))


class _Work(NamedTuple):
    """One thread's room. V is the most variables that a node has."""

    values: np.ndarray  # (V + spare, CHUNK): a chunk's covariates, then its centred neighbours
    guesses: Guesses
    terms: np.ndarray  # (6, CHUNK)
    slopes: np.ndarray  # (V,)
    informations: np.ndarray  # (V + spare, V + spare), the lower triangle


def _allocate(data: Observed, point: Point) -> _Work:
    degree = int((point.starts[1:] - point.starts[:-1]).max())
    width = len(data.covariates) + degree
    return _Work(
        allocate_lines(width, CHUNK),
        allocate_guesses(len(data.means), degree) if len(data.gaps) else NO_GUESSES,
        aligned_empty((6, CHUNK)),
        np.empty(width),
        np.zeros((width + SPARE_LINES, width + SPARE_LINES)),
    )


def _steps_per_node(data: Observed, point: Point) -> float:
    """The vector steps of a typical node's predictions, for sharing out the work."""
    degree = len(point.columns) / len(data.means)
    guessing = _STEPS_PER_GAP * degree * len(data.gap_rows) / len(data.means)
    return (_STEPS_PER_NODE + _STEPS_PER_ENTRY * degree) * len(data.weights) / 8 + guessing


def expand(data: Observed, point: Point) -> Expansion:
    """Every node's, at the point."""
    widths = len(data.covariates) + np.diff(point.starts)
    corners = np.concatenate(([0], np.cumsum(widths * line_length(widths))))
    blocks = aligned_empty((int(corners[-1]),))
    blocks.fill(0)
    expansion = Expansion(corners, blocks, np.empty((len(point.columns), 4)))
    expand_again(data, point, expansion, np.ones(len(widths), bool))
    return expansion


def expand_again(data: Observed, point: Point, expansion: Expansion, renews: np.ndarray) -> None:
    """Overwrite an `expansion` on the same entries, at a new point.

    Only the nodes marked in the (N,) `renews` get a new information matrix, which is the dear part.
    """
    n = len(renews)
    products = (expansion.corners[1:] - expansion.corners[:-1]) @ renews / 2
    steps = n * _steps_per_node(data, point) + products * len(data.weights) / 8

    def expand_part(nodes: slice) -> None:
        work = _allocate(data, point)
        _regress(data, point, np.arange(n)[nodes], renews, work, expansion, _NO_RESIDUALS)

    map_threads(expand_part, split_work(n, steps))


def residuals(data: Observed, point: Point, nodes: np.ndarray) -> np.ndarray:
    """(nodes, padded rows): each cell less its expectation, times its weight; 0 if left out."""
    out = np.empty((len(nodes), len(data.weights)))

    def fill_part(part: slice) -> None:
        work = _allocate(data, point)
        _regress(data, point, nodes[part], np.empty(0, bool), work, _NO_EXPANSION, out[part])

    map_threads(fill_part, split_work(len(nodes), len(nodes) * _steps_per_node(data, point)))
    return out


@kernel
def _regress(
    data: Observed,
    point: Point,
    nodes: np.ndarray,
    renews: np.ndarray,
    work: _Work,
    expansion: Expansion,
    residuals: np.ndarray,
) -> None:
    """Overwrite the (nodes, padded rows) `residuals`; or, if that is empty, the nodes' `expansion`.

    One kernel does both, so that the predictions are compiled once.
    """
    for place in range(len(nodes)):
        node = at(nodes, place)
        first_entry = at(point.starts, node)
        width = len(data.covariates) + at(point.starts, node + 1) - first_entry
        if len(data.gaps):
            begin_guessing(data, point, node, work.guesses)
        for first_row in range(0, len(data.weights), CHUNK):
            length = min(CHUNK, len(data.weights) - first_row)
            _fill_values(data, point, node, first_row, length, work.values)
            if len(data.gaps):
                guess_gaps(data, point, node, first_row, work.guesses, work.values)
            _fill_fields(point, node, width, length, work)
            _fill_terms(data, node, first_row, length, work.terms)
            if len(residuals):
                for row in range(0, length, 8):
                    store(residuals, (place, first_row + row), load(work.terms, (_RESIDUAL, row)))
                continue
            _add_counts(data, point, node, first_row, length, work.terms, expansion.counts)
            _add_slopes(width, first_row == 0, length, work)
            if renews[node]:
                _add_informations(width, length, work)
        if not len(residuals):
            _move_to_block(node, width, renews[node], work, expansion)


@inline
def _fill_values(
    data: Observed, point: Point, node: int, first_row: int, length: int, values: np.ndarray
) -> None:
    """Overwrite `values` with the predictors of `length` rows, taking a missing cell as −1."""
    shift_count = len(data.covariates)
    for a in range(shift_count):
        for row in range(0, length, 8):
            store(values, (a, row), load(data.covariates, (a, first_row + row)))
    for entry in range(at(point.starts, node), at(point.starts, node + 1)):
        j = at(point.columns, entry)
        mean = at(data.means, j)
        a = shift_count + entry - at(point.starts, node)
        for row in range(0, length, 8):
            is_down = at(data.not_up, (j, (first_row + row) >> 3))
            store(values, (a, row), choose(is_down, -1.0 - mean, 1.0 - mean))


@inline
def _fill_fields(point: Point, node: int, width: int, length: int, work: _Work) -> None:
    """Overwrite the local fields in `work.terms`. Four sums at once hide each one's wait."""
    values = work.values
    shift_count = point.shifts.shape[1]
    to_entry = at(point.starts, node) - shift_count
    for row in range(0, length, ROWS_TOGETHER):
        first = second = third = fourth = splat(0.0)
        for a in range(width):
            is_shift = a < shift_count
            factor = at(point.shifts, (node, a)) if is_shift else at(point.couplings, to_entry + a)
            first = multiply_add(load(values, (a, row)), factor, first)
            second = multiply_add(load(values, (a, row + 8)), factor, second)
            third = multiply_add(load(values, (a, row + 16)), factor, third)
            fourth = multiply_add(load(values, (a, row + 24)), factor, fourth)
        store(work.terms, (_FIELD, row), first)
        store(work.terms, (_FIELD, row + 8), second)
        store(work.terms, (_FIELD, row + 16), third)
        store(work.terms, (_FIELD, row + 24), fourth)


@inline
def _fill_terms(data: Observed, node: int, first_row: int, length: int, terms: np.ndarray) -> None:
    """Overwrite the other `terms`, from the local fields."""
    for row in range(0, length, 8):  # a loop of its own, whose steps can overlap
        store(terms, (_ODDS, row), exp(-2.0 * load(terms, (_FIELD, row))))
    for row in range(0, length, 8):
        byte = (first_row + row) >> 3
        weight = load(data.weights, first_row + row)
        if len(data.left_out):
            weight = choose(at(data.left_out, (node, byte)), 0.0, weight)
        odds_of_down = load(terms, (_ODDS, row))
        chance_of_up = 1.0 / (1.0 + odds_of_down)
        up = weight * chance_of_up
        down = up * odds_of_down
        store(terms, (_RESIDUAL, row), choose(at(data.not_up, (node, byte)), -2.0 * up, 2.0 * down))
        store(terms, (_DEVIATION, row), 2.0 * square_root(chance_of_up * down))
        store(terms, (_UP, row), up)
        store(terms, (_DOWN, row), down)


@inline
def _add_counts(
    data: Observed,
    point: Point,
    node: int,
    first_row: int,
    length: int,
    terms: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to the node's lines of the (entries, 4) `counts`, which the first chunk overwrites.

    The neighbour is +1 in all rows but those marked `not_up`, and −1 in those less its `gaps`.
    """
    all_up = all_down = splat(0.0)
    for row in range(0, length, 8):
        all_up += load(terms, (_UP, row))
        all_down += load(terms, (_DOWN, row))
    ups = total(all_up)
    downs = total(all_down)
    for entry in range(at(point.starts, node), at(point.starts, node + 1)):
        j = at(point.columns, entry)
        # Each of these four has a minus sign.
        up_not_up, down_not_up = _minus_sums(data.not_up, j, first_row, length, terms)
        up_gaps = down_gaps = 0.0
        if len(data.gaps):
            up_gaps, down_gaps = _minus_sums(data.gaps, j, first_row, length, terms)
        sums = (ups + up_not_up, up_gaps - up_not_up, downs + down_not_up, down_gaps - down_not_up)
        for k in range(4):
            put(counts, (entry, k), sums[k] + (at(counts, (entry, k)) if first_row else 0.0))


@inline
def _minus_sums(
    bits: np.ndarray, column: int, first_row: int, length: int, terms: np.ndarray
) -> tuple[float, float]:
    """Minus the sums of the terms `_UP` and `_DOWN`, over the rows in which a bit is set."""
    up_0 = up_1 = down_0 = down_1 = splat(0.0)
    for row in range(0, length, 16):
        byte = at(bits, (column, (first_row + row) >> 3))
        up_0 = subtract_where(byte, up_0, load(terms, (_UP, row)))
        down_0 = subtract_where(byte, down_0, load(terms, (_DOWN, row)))
        byte = at(bits, (column, (first_row + row + 8) >> 3))
        up_1 = subtract_where(byte, up_1, load(terms, (_UP, row + 8)))
        down_1 = subtract_where(byte, down_1, load(terms, (_DOWN, row + 8)))
    return total(up_0 + up_1), total(down_0 + down_1)


@inline
def _add_slopes(width: int, is_first: bool, length: int, work: _Work) -> None:
    """Add to `work.slopes`, which the first chunk overwrites."""
    values = work.values
    for a in range(width):
        even = odd = splat(0.0)
        for row in range(0, length, 16):
            even = multiply_add(load(values, (a, row)), load(work.terms, (_RESIDUAL, row)), even)
            later = row + 8
            odd = multiply_add(load(values, (a, later)), load(work.terms, (_RESIDUAL, later)), odd)
        put(work.slopes, a, total(even + odd) + (0.0 if is_first else at(work.slopes, a)))


@inline
def _add_informations(width: int, length: int, work: _Work) -> None:
    """Add Σ_rows w Var(s) x_a x_b to `work.informations`. This spoils the values x."""
    values = work.values
    for a in range(width):
        for row in range(0, length, 8):
            store(values, (a, row), load(values, (a, row)) * load(work.terms, (_DEVIATION, row)))
    add_products(values, values, 0, width, 0, length, work.informations)


@inline
def _move_to_block(node: int, width: int, renews: bool, work: _Work, expansion: Expansion) -> None:
    """Copy the sums to the node's block, and leave `work.informations` at 0 for the next node."""
    corner = at(expansion.corners, node)
    stride = (at(expansion.corners, node + 1) - corner) // width
    for a in range(width):
        put(expansion.blocks, corner + a * stride + width, at(work.slopes, a))
    if renews:
        for b in range(width):
            for a in range(b + 1):
                put(expansion.blocks, corner + a * stride + b, at(work.informations, (b, a)))
        for b in range(width + SPARE_LINES):
            for a in range(width + SPARE_LINES):
                put(work.informations, (b, a), 0.0)
