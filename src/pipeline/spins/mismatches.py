"""Counting the rows in which two packed columns differ, which gives their correlation.

`bits` is (columns, bytes of 8 rows). `tiles` holds the same bytes as (columns / 64, bytes, 64), so
that one vector has eight rows of 64 columns.
"""

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.jit.lanes import (
    VECTOR_BYTES,
    Lanes,
    at,
    differing_bits,
    load,
    popcount,
    put,
    reinterpret,
    splat,
    store,
    total,
    widen,
)

TILE = VECTOR_BYTES  # columns in a tile
BATCH = 16  # this many columns are compared with a tile while it is in the cache
_RUN = 31  # the mismatches of this many bytes, at most 8 each, fit in a one-byte counter


@kernel
def fill_tiles(bits: np.ndarray, tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        width = min(TILE, len(bits) - TILE * tile)
        for byte in range(tiles.shape[1]):
            store(tiles, (tile, byte, 0), splat(np.uint8(0)))
            for place in range(width):
                put(tiles, (tile, byte, place), at(bits, (TILE * tile + place, byte)))


@inline
def _add_run(out: np.ndarray, a: int, tile: int, counts: Lanes, is_first: bool) -> None:
    for quarter, wide in enumerate(widen(counts)):
        place = (a, TILE * tile + 16 * quarter)
        store(out, place, wide if is_first else wide + load(out, place))


@inline
def _count_one(
    bits: np.ndarray, tiles: np.ndarray, tile: int, columns: np.ndarray, a: int, out: np.ndarray
) -> None:
    column = at(columns, a)
    for start in range(0, tiles.shape[1], _RUN):
        counts = splat(np.uint8(0))
        for byte in range(start, min(start + _RUN, tiles.shape[1])):
            counts += differing_bits(load(tiles, (tile, byte, 0)), at(bits, (column, byte)))
        _add_run(out, a, tile, counts, start == 0)


@inline
def _count_four(
    bits: np.ndarray, tiles: np.ndarray, tile: int, columns: np.ndarray, a: int, out: np.ndarray
) -> None:
    """Count four columns together, which shares each load. That pays even if only three remain."""
    last = min(a + 3, len(columns) - 1)
    chosen = (at(columns, a), at(columns, a + 1), at(columns, a + 2), at(columns, last))
    for start in range(0, tiles.shape[1], _RUN):
        first = second = third = fourth = splat(np.uint8(0))
        for byte in range(start, min(start + _RUN, tiles.shape[1])):
            others = load(tiles, (tile, byte, 0))
            first += differing_bits(others, at(bits, (chosen[0], byte)))
            second += differing_bits(others, at(bits, (chosen[1], byte)))
            third += differing_bits(others, at(bits, (chosen[2], byte)))
            fourth += differing_bits(others, at(bits, (chosen[3], byte)))
        _add_run(out, a, tile, first, start == 0)
        _add_run(out, a + 1, tile, second, start == 0)
        _add_run(out, a + 2, tile, third, start == 0)
        if last == a + 3:
            _add_run(out, last, tile, fourth, start == 0)


@helper
def count_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Set out[a, j] to the number of rows in which `columns[a]` and column j of `tiles` differ."""
    in_fours = (len(columns) + 1) // 4 * 4
    for tile in range(len(tiles) if len(columns) else 0):
        for a in range(0, in_fours, 4):
            _count_four(bits, tiles, tile, columns, a, out)
        for a in range(in_fours, len(columns)):
            _count_one(bits, tiles, tile, columns, a, out)


@kernel
def fill_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(columns), BATCH):
        count_mismatches(bits, tiles, columns[first : first + BATCH], out[first:])


@kernel
def fill_all_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Set out[i, j] and out[j, i], for each i of `columns` and each j up to the end of i's tile.

    The columns must be consecutive, from one multiple of BATCH to another.
    """
    for first in range(0, len(columns), BATCH):
        start = columns[first]
        own_tile = start // TILE
        count_mismatches(bits, tiles[: own_tile + 1], columns[first : first + BATCH], out[start:])
        for j in range(TILE * own_tile):
            for i in range(BATCH):
                put(out, (j, start + i), at(out, (start + i, j)))


@inline
def count_differences(left: np.ndarray, right: np.ndarray) -> int:
    """Return the mismatches of two packed columns, each a whole number of vectors long."""
    counts = splat(np.uint64(0))
    for byte in range(0, len(left), TILE):
        counts += popcount(reinterpret(load(left, byte) ^ load(right, byte), np.uint64))
    return total(reinterpret(counts, np.int64))
