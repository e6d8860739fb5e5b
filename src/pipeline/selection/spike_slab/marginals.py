"""What each node's regression says of one coupling, when its other couplings are uncertain too."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline, kernel, map_threads, split_work
from pipeline.jit.lanes import Lanes, aligned_empty, at, load, multiply_add, put, splat, store
from pipeline.selection.spike_slab.regressions import Expansion, line_length

_STEPS_PER_LINE = 250  # to set one up, for sharing out the work
# The lines of an elimination's `vectors`: a line of −L, 1 / D, L⁻¹ times the slopes, and results.
_MULTIPLIERS, RECIPROCALS, PULLS, _STEPS, _VARIANCES = range(5)


class Factors(NamedTuple):
    """Independent Gaussians, exp(linear · x − precision · x²/2), on steps x away from the point."""

    firsts: np.ndarray  # (N + 1,): where each node's variables begin, in its expansion's order
    precisions: np.ndarray  # (variables,)
    linears: np.ndarray  # (variables,)


class Marginals(NamedTuple):
    """The moments of each node's likelihood times its factors."""

    steps: np.ndarray  # (variables,): the means
    variances: np.ndarray  # (variables,)


class Elimination(NamedTuple):
    """One thread's workspace, in which a node's precision matrix is factored as L D Lᵀ."""

    upper: np.ndarray  # square: D Lᵀ, and the slopes in one more column
    inverse: np.ndarray  # square: L⁻¹
    vectors: np.ndarray  # five lines


def allocate_elimination(width: int) -> Elimination:
    """Allocate the workspace for nodes with up to `width` variables."""
    side = int(line_length(np.array(width))) + 8  # sums run a little past the last line
    arrays = aligned_empty((2 * side + 5, side))
    arrays.fill(0)
    return Elimination(arrays[:side], arrays[side:-5], arrays[-5:])


def marginalise(expansion: Expansion, factors: Factors) -> Marginals:
    """Integrate out, for each variable, all the others of its node."""
    out = Marginals(*np.empty((2, len(factors.linears))))
    marginalise_again(expansion, factors, np.arange(len(factors.firsts) - 1), out)
    return out


def marginalise_again(
    expansion: Expansion, factors: Factors, nodes: np.ndarray, out: Marginals
) -> None:
    """Overwrite the marginals of some `nodes` in `out`."""
    widths = factors.firsts[nodes + 1] - factors.firsts[nodes]

    def solve_part(part: slice) -> None:
        work = allocate_elimination(widths.max(initial=0))
        _marginalise(expansion, factors, nodes[part], work, out)

    steps = widths @ (_STEPS_PER_LINE + widths**2 / 4)
    map_threads(solve_part, split_work(len(widths), steps))


@kernel
def _marginalise(
    expansion: Expansion, factors: Factors, nodes: np.ndarray, work: Elimination, out: Marginals
) -> None:
    """Overwrite `out` for the `nodes`.

    A node's covariance matrix is Σ_r l_r l_rᵀ / D_r, over the lines l_r of L⁻¹.
    """
    vectors = work.vectors
    for node in nodes:
        own = at(factors.firsts, node)
        width = at(factors.firsts, node + 1) - own
        eliminate(expansion, factors, node, work)
        for c in range(0, width, 8):
            steps = variances = splat(0.0)
            for r in range(c, width):
                line = load(work.inverse, (r, c))
                scaled = line * at(vectors, (RECIPROCALS, r))
                steps = multiply_add(scaled, at(vectors, (PULLS, r)), steps)
                variances = multiply_add(scaled, line, variances)
            store(vectors, (_STEPS, c), steps)
            store(vectors, (_VARIANCES, c), variances)
        for c in range(width):
            put(out.steps, own + c, at(vectors, (_STEPS, c)))
            put(out.variances, own + c, at(vectors, (_VARIANCES, c)))


@helper
def eliminate(expansion: Expansion, factors: Factors, node: int, work: Elimination) -> None:
    """Overwrite `work` by Gaussian elimination of the node's information plus its factors."""
    upper, inverse, vectors = work
    own = at(factors.firsts, node)
    width = at(factors.firsts, node + 1) - own
    corner = at(expansion.corners, node)
    stride = (at(expansion.corners, node + 1) - corner) // width
    for r in range(width):
        for p in range(r):
            put(vectors, (_MULTIPLIERS, p), -at(upper, (p, r)) * at(vectors, (RECIPROCALS, p)))
        store(vectors, (_MULTIPLIERS, r), splat(0.0))
        for c in range(r - r % 8, stride, 8):
            given = load(expansion.blocks, corner + r * stride + c)
            store(upper, (r, c), given + _combine_lines(upper, vectors, 0, r, c))
        pull = at(upper, (r, width)) + at(factors.linears, own + r)
        put(upper, (r, width), pull)
        put(vectors, (PULLS, r), pull)
        # Rounding must not take a pivot below the factor's precision, which bounds it from below.
        pivot = max(at(upper, (r, r)), 0.0) + at(factors.precisions, own + r)
        put(vectors, (RECIPROCALS, r), 1.0 / pivot)
        for c in range(0, r + 1, 8):
            store(inverse, (r, c), _combine_lines(inverse, vectors, c, r, c))
        put(inverse, (r, r), 1.0)


@inline
def _combine_lines(
    matrix: np.ndarray, vectors: np.ndarray, first: int, last: int, column: int
) -> Lanes:
    """Return Σ multiplier_p · matrix[p, column : column + 8] over first ≤ p < last.

    Four sums at once keep the CPU busy. They run up to three lines on, whose multipliers are 0.
    """
    sum_0 = sum_1 = sum_2 = sum_3 = splat(0.0)
    for p in range(first, last, 4):
        sum_0 = multiply_add(load(matrix, (p, column)), at(vectors, (_MULTIPLIERS, p)), sum_0)
        sum_1 = multiply_add(
            load(matrix, (p + 1, column)), at(vectors, (_MULTIPLIERS, p + 1)), sum_1
        )
        sum_2 = multiply_add(
            load(matrix, (p + 2, column)), at(vectors, (_MULTIPLIERS, p + 2)), sum_2
        )
        sum_3 = multiply_add(
            load(matrix, (p + 3, column)), at(vectors, (_MULTIPLIERS, p + 3)), sum_3
        )
    return (sum_0 + sum_1) + (sum_2 + sum_3)
