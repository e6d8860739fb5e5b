"""What each node's regression says of one coupling, when its other couplings are uncertain too."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline, kernel, map_threads, split_work
from pipeline.jit.lanes import Lanes, aligned_empty, at, load, multiply_add, put, splat, store
from pipeline.selection.posterior.regressions import Expansion, line_length

_STEPS_PER_LINE = 250  # to set one up, for sharing out the work
# The lines of a thread's `vectors`.
_FACTORS, _RECIPROCALS, _STEPS, _VARIANCES = range(4)


class Beliefs(NamedTuple):
    """Independent Gaussians, exp(linear · x − precision · x²/2), on steps x away from the point."""

    firsts: np.ndarray  # (N + 1,): where each node's variables begin, in its expansion's order
    precisions: np.ndarray  # (variables,)
    linears: np.ndarray  # (variables,)


class Marginals(NamedTuple):
    """Of each node's likelihood times its beliefs."""

    steps: np.ndarray  # (variables,): the means
    variances: np.ndarray  # (variables,)
    sum_variances: np.ndarray  # (N,): of the sum of a node's variables times their loadings


def marginalise(expansion: Expansion, beliefs: Beliefs, loadings: np.ndarray) -> Marginals:
    """`loadings` is (variables,), and matters only to `sum_variances`."""
    widths = beliefs.firsts[1:] - beliefs.firsts[:-1]
    out = Marginals(np.empty(len(loadings)), np.empty(len(loadings)), np.empty(len(widths)))
    side = int(line_length(widths.max())) + 8  # sums run a little past the last line

    def solve_part(nodes: slice) -> None:
        room = aligned_empty((2 * side + 4, side))
        room.fill(0)
        squares = room[:side], room[side:-4]
        _marginalise(
            expansion, beliefs, loadings, nodes.start, nodes.stop, *squares, room[-4:], out
        )

    steps = widths @ (_STEPS_PER_LINE + widths**2 / 4)
    map_threads(solve_part, split_work(len(widths), steps))
    return out


@kernel
def _marginalise(
    expansion: Expansion,
    beliefs: Beliefs,
    loadings: np.ndarray,
    first: int,
    last: int,
    upper: np.ndarray,
    inverse: np.ndarray,
    vectors: np.ndarray,
    out: Marginals,
) -> None:
    """Overwrite `out` for the nodes `first` to `last`, by Gaussian elimination.

    A node's precision matrix is A = L D Lᵀ, so its covariance is Σ_r l_r l_rᵀ / D_r over the lines
    l_r of L⁻¹. The other arrays are room, with finite values: the square `upper` for D Lᵀ, the
    square `inverse` for L⁻¹, and four `vectors`. Two more columns of `upper` go through the same
    elimination: the slopes, which give the means, and the loadings.
    """
    for node in range(first, last):
        own = at(beliefs.firsts, node)
        width = at(beliefs.firsts, node + 1) - own
        corner = at(expansion.corners, node)
        stride = (at(expansion.corners, node + 1) - corner) // width
        for c in range(0, width, 8):
            store(vectors, (_STEPS, c), splat(0.0))
            store(vectors, (_VARIANCES, c), splat(0.0))
        sum_variance = 0.0
        for r in range(width):
            for p in range(r):  # line r of −L
                put(vectors, (_FACTORS, p), -at(upper, (p, r)) * at(vectors, (_RECIPROCALS, p)))
            store(vectors, (_FACTORS, r), splat(0.0))
            for c in range(r - r % 8, stride, 8):
                given = load(expansion.blocks, corner + r * stride + c)
                store(upper, (r, c), given + _combine_lines(upper, vectors, 0, r, c))
            pull = at(upper, (r, width)) + at(beliefs.linears, own + r)
            loading = at(upper, (r, width + 1)) + at(loadings, own + r)
            put(upper, (r, width), pull)
            put(upper, (r, width + 1), loading)
            # Rounding must not take a pivot below the belief, which bounds it from below.
            reciprocal = 1.0 / (max(at(upper, (r, r)), 0.0) + at(beliefs.precisions, own + r))
            put(vectors, (_RECIPROCALS, r), reciprocal)
            sum_variance += loading * loading * reciprocal

            for c in range(0, r + 1, 8):
                store(inverse, (r, c), _combine_lines(inverse, vectors, c, r, c))
            put(inverse, (r, r), 1.0)
            for c in range(0, r + 1, 8):
                line = load(inverse, (r, c))
                scaled = line * reciprocal
                store(vectors, (_STEPS, c), load(vectors, (_STEPS, c)) + scaled * pull)
                store(vectors, (_VARIANCES, c), load(vectors, (_VARIANCES, c)) + scaled * line)
        put(out.sum_variances, node, sum_variance)
        for c in range(width):
            put(out.steps, own + c, at(vectors, (_STEPS, c)))
            put(out.variances, own + c, at(vectors, (_VARIANCES, c)))


@inline
def _combine_lines(
    matrix: np.ndarray, vectors: np.ndarray, first: int, last: int, column: int
) -> Lanes:
    """Σ factor_p · matrix[p, column : column + 8] over first ≤ p < last.

    Four sums at once hide each one's wait. They run up to three lines on, whose factors are 0.
    """
    sum_0 = sum_1 = sum_2 = sum_3 = splat(0.0)
    for p in range(first, last, 4):
        sum_0 = multiply_add(load(matrix, (p, column)), at(vectors, (_FACTORS, p)), sum_0)
        sum_1 = multiply_add(load(matrix, (p + 1, column)), at(vectors, (_FACTORS, p + 1)), sum_1)
        sum_2 = multiply_add(load(matrix, (p + 2, column)), at(vectors, (_FACTORS, p + 2)), sum_2)
        sum_3 = multiply_add(load(matrix, (p + 3, column)), at(vectors, (_FACTORS, p + 3)), sum_3)
    return (sum_0 + sum_1) + (sum_2 + sum_3)
