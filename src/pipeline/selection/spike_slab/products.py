"""Inner products of many lines with each other, for Hessians and correlations.

BLAS would start threads of its own, which ignore `n_jobs` and keep spinning beside ours.
"""

import numpy as np

from pipeline.jit import helper, inline, kernel, map_threads, split_work
from pipeline.jit.lanes import (
    Lanes,
    aligned_empty,
    at,
    load,
    multiply_add,
    put,
    round_up,
    splat,
    total,
)

CHUNK = 256  # numbers of a line that are worked on together; 2 kB
SPARE_LINES = 2  # that `add_products` reads past the last, and writes past it on both axes
_TILE = 12  # lines whose chunks stay in the first-level cache, while the others stream past


def allocate_lines(count: int, length: int) -> np.ndarray:
    """Allocate zeros for `add_products`, with its spare lines and at least `length` in each."""
    # An odd number of cache lines to a line spreads the lines over the whole cache.
    lines = aligned_empty((count + SPARE_LINES, round_up(length, 16) + 8))
    lines.fill(0)
    return lines


def lower_square(matrix: np.ndarray) -> np.ndarray:
    """Return the square of a symmetric matrix. Only its lower triangle is valid."""
    n = len(matrix)
    lines = allocate_lines(n, n)
    lines[:n, :n] = matrix
    out = np.zeros((n + SPARE_LINES, n + SPARE_LINES))

    def multiply_part(twos: slice) -> None:
        add_whole_products(lines, lines, 2 * twos.start, min(2 * twos.stop, n), out)

    map_threads(multiply_part, split_work(-(-n // 2), n**3 / 16)[::-1])  # the longest first
    return out[:n, :n]


@helper
def add_products(
    left: np.ndarray,
    right: np.ndarray,
    first: int,
    last: int,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Add left[a, start:stop] · right[b, start:stop] to out[a, b], for b ≤ a in first ≤ a < last.

    `first` is even, and `stop − start` a multiple of 8. Above the diagonal, `out` gets rubbish.
    The sums of 2 × 3 products are formed together, since they fit the registers of any x86 CPU.
    """
    for tile in range(0, last, _TILE):
        for a in range(max(first, tile), last, 2):
            for b in range(tile, min(tile + _TILE, a + 2, last), 3):
                top_0 = top_1 = top_2 = low_0 = low_1 = low_2 = splat(0.0)
                for k in range(start, stop, 8):
                    top = load(left, (a, k))
                    low = load(left, (a + 1, k))
                    other = load(right, (b, k))
                    top_0 = multiply_add(top, other, top_0)
                    low_0 = multiply_add(low, other, low_0)
                    other = load(right, (b + 1, k))
                    top_1 = multiply_add(top, other, top_1)
                    low_1 = multiply_add(low, other, low_1)
                    other = load(right, (b + 2, k))
                    top_2 = multiply_add(top, other, top_2)
                    low_2 = multiply_add(low, other, low_2)
                _add_three(out, a, b, top_0, top_1, top_2)
                _add_three(out, a + 1, b, low_0, low_1, low_2)


@inline
def _add_three(out: np.ndarray, a: int, b: int, first: Lanes, second: Lanes, third: Lanes) -> None:
    """Add each vector's total to out[a], from place b on."""
    put(out, (a, b), at(out, (a, b)) + total(first))
    put(out, (a, b + 1), at(out, (a, b + 1)) + total(second))
    put(out, (a, b + 2), at(out, (a, b + 2)) + total(third))


@kernel
def add_whole_products(
    left: np.ndarray, right: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """Call `add_products` over the whole length of lines from `allocate_lines`."""
    length = left.shape[1]
    for start in range(0, length, CHUNK):
        add_products(left, right, first, last, start, min(start + CHUNK, length), out)
