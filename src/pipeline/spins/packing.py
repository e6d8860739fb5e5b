"""Conversion between (M, N) int8 cells and `Spins.words`, in which each word holds 32 rows."""

import numpy as np

from pipeline.jit import kernel
from pipeline.jit.lanes import VECTOR_BYTES, at, below, choose, load, put, splat, store, widen

# These flags in the result of `pack_rows` say what it found.
NOT_SIGNS = 1  # a cell other than ±1
NOT_BITS = 2  # a cell other than 0 and 1
_VALID_PADDING = np.ones(VECTOR_BYTES, np.uint8)


def pack_rows(cells: np.ndarray, first: int, words: np.ndarray) -> int:
    """Pack contiguous cells into words[:, first:], with a bit set for each that is not positive.

    Returns the flags NOT_SIGNS and NOT_BITS, where they apply.
    """
    flat = cells.reshape(-1).view(np.uint8)
    flat.flags.writeable = False  # or numba would compile once more for read-only arrays
    tail = np.concatenate((flat[-VECTOR_BYTES:], _VALID_PADDING))
    m, n = cells.shape
    return _pack(flat, tail, m, n, first, words, np.empty(VECTOR_BYTES, np.uint32))


@kernel
def _pack(
    flat: np.ndarray,
    tail: np.ndarray,
    m: int,
    n: int,
    first: int,
    words: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Pack the (M, N) cells, given as `flat` bytes.

    A vector load may run past the end of a row, which does no harm. To keep it from running past
    the end of the array, the last cells are read from `tail`, a padded copy.
    """
    tail_start = len(flat) + VECTOR_BYTES - len(tail)
    not_signs = not_bits = splat(np.uint8(0))
    for word in range((m + 31) // 32):
        for start in range(0, n, VECTOR_BYTES):
            a = b = c = d = splat(np.uint32(0))  # the words of 16 columns each
            for shift in range(0, 32, 8):
                eight = splat(np.uint8(0))
                for row in range(32 * word + shift, min(m, 32 * word + shift + 8)):
                    place = row * n + start
                    if place < tail_start:
                        cells = load(flat, place)
                    else:
                        cells = load(tail, place - tail_start)
                    not_signs |= (cells + 1) & ~2
                    not_bits |= cells & ~1
                    is_positive = below(cells - 1, 127)  # as unsigned bytes
                    eight |= choose(is_positive, 0, splat(np.uint8(1 << (row & 7))))
                wide = widen(eight)
                a |= wide[0] << shift
                b |= wide[1] << shift
                c |= wide[2] << shift
                d |= wide[3] << shift
            for quarter, sixteen in enumerate((a, b, c, d)):
                store(scratch, 16 * quarter, sixteen)
            for j in range(min(VECTOR_BYTES, n - start)):
                put(words, (start + j, first + word), at(scratch, j))
    return NOT_SIGNS * (below(0, not_signs) != 0) + NOT_BITS * (below(0, not_bits) != 0)


def unpack_rows(words: np.ndarray, first: int, last: int, cells: np.ndarray) -> None:
    """Fill `cells` with ±1, in the rows of the words from `first` up to `last`."""
    _unpack(words, first, last, cells, np.empty(cells.shape[1], np.uint32))


@kernel
def _unpack(
    words: np.ndarray, first: int, last: int, cells: np.ndarray, scratch: np.ndarray
) -> None:
    m, n = cells.shape
    for word in range(first, last):
        for j in range(n):
            scratch[j] = words[j, word]
        for row in range(32 * word, min(m, 32 * word + 32)):
            bit = np.uint32(1 << (row & 31))
            out = cells[row]
            for j in range(n):
                out[j] = -1 if np.uint32(scratch[j] & bit) else 1
