"""Sums over the rows of packed columns."""

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.jit.lanes import at, choose, load, popcount, splat, store, total

TILE = 16  # columns in one vector of 32-bit words


@inline
def _four_from(first: int, count: int) -> tuple[int, int, int, int]:
    """Four positions to work on together. Past the end, the last one is simply done again."""
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@helper
def count_mismatches(
    words: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[a, j] = the number of rows in which `columns[a]` and column j differ."""
    for first in range(0, len(columns), 4):
        a, b, c, d = _four_from(first, len(columns))
        ja, jb, jc, jd = at(columns, a), at(columns, b), at(columns, c), at(columns, d)
        for tile in range(tiles.shape[0]):
            sum_a = sum_b = sum_c = sum_d = splat(np.uint32(0))
            if a == d:  # a lone column is common enough to deserve a loop of its own
                for word in range(tiles.shape[1]):
                    sum_a += popcount(load(tiles, (tile, word, 0)) ^ at(words, (ja, word)))
                store(out, (a, TILE * tile), sum_a)
                continue
            for word in range(tiles.shape[1]):
                others = load(tiles, (tile, word, 0))
                sum_a += popcount(others ^ at(words, (ja, word)))
                sum_b += popcount(others ^ at(words, (jb, word)))
                sum_c += popcount(others ^ at(words, (jc, word)))
                sum_d += popcount(others ^ at(words, (jd, word)))
            store(out, (a, TILE * tile), sum_a)
            store(out, (b, TILE * tile), sum_b)
            store(out, (c, TILE * tile), sum_c)
            store(out, (d, TILE * tile), sum_d)


@kernel
def fill_mismatches(
    words: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    count_mismatches(words, tiles, columns, out)


@helper
def signed_sums(
    bits: np.ndarray, start: int, columns: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """out[a] = Σ values[row] · spin[row, columns[a]], over the rows from byte `start` on."""
    for first in range(0, len(columns), 4):
        a, b, c, d = _four_from(first, len(columns))
        ja, jb, jc, jd = at(columns, a), at(columns, b), at(columns, c), at(columns, d)
        every = sum_a = sum_b = sum_c = sum_d = splat(0.0)
        for byte in range(start, start + len(values) // 8):
            value = load(values, 8 * (byte - start))
            every += value
            sum_a = choose(at(bits, (ja, byte)), sum_a + value, sum_a)
            sum_b = choose(at(bits, (jb, byte)), sum_b + value, sum_b)
            sum_c = choose(at(bits, (jc, byte)), sum_c + value, sum_c)
            sum_d = choose(at(bits, (jd, byte)), sum_d + value, sum_d)
        out[a] = total(every - 2.0 * sum_a)
        out[b] = total(every - 2.0 * sum_b)
        out[c] = total(every - 2.0 * sum_c)
        out[d] = total(every - 2.0 * sum_d)


@helper
def add_columns(
    bits: np.ndarray, start: int, columns: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """out[row] = Σ factors[a] · spin[row, columns[a]], for a multiple of 32 rows."""
    all_up = 0.0
    for a in range(len(columns)):
        all_up += factors[a]
    for row in range(0, len(out), 32):
        byte = start + row // 8
        first = second = third = fourth = splat(all_up)
        for a in range(len(columns)):
            j, twice = at(columns, a), 2.0 * at(factors, a)
            first = choose(at(bits, (j, byte)), first - twice, first)
            second = choose(at(bits, (j, byte + 1)), second - twice, second)
            third = choose(at(bits, (j, byte + 2)), third - twice, third)
            fourth = choose(at(bits, (j, byte + 3)), fourth - twice, fourth)
        store(out, row, first)
        store(out, row + 8, second)
        store(out, row + 16, third)
        store(out, row + 24, fourth)
