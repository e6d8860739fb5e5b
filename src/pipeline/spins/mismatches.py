"""Counting the rows in which two packed columns differ, which gives their correlation.

`bits` is (columns, bytes of 8 rows). `tiles` holds the same bytes as (columns / 64, bytes, 64), so
that one vector has eight rows of 64 columns.
"""

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.jit.lanes import (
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

TILE = 64  # bytes in a vector, and so columns in a tile
_BATCH = 16  # columns that meet a tile while it is in the cache
_RUN = 31  # bytes whose mismatches, at most 8 each, can be counted in one byte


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


@helper
def _count_against_tile(
    bits: np.ndarray, tiles: np.ndarray, tile: int, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[a, j], for the columns j of one tile."""
    length = tiles.shape[1]
    in_fours = len(columns) // 4 * 4
    for a in range(0, in_fours, 4):  # four columns share the work on each vector
        for start in range(0, length, _RUN):
            first = second = third = fourth = splat(np.uint8(0))
            for byte in range(start, min(start + _RUN, length)):
                others = load(tiles, (tile, byte, 0))
                first += differing_bits(others, at(bits, (at(columns, a), byte)))
                second += differing_bits(others, at(bits, (at(columns, a + 1), byte)))
                third += differing_bits(others, at(bits, (at(columns, a + 2), byte)))
                fourth += differing_bits(others, at(bits, (at(columns, a + 3), byte)))
            _add_run(out, a, tile, first, start == 0)
            _add_run(out, a + 1, tile, second, start == 0)
            _add_run(out, a + 2, tile, third, start == 0)
            _add_run(out, a + 3, tile, fourth, start == 0)
    for a in range(in_fours, len(columns)):
        for start in range(0, length, _RUN):
            counts = splat(np.uint8(0))
            for byte in range(start, min(start + _RUN, length)):
                others = load(tiles, (tile, byte, 0))
                counts += differing_bits(others, at(bits, (at(columns, a), byte)))
            _add_run(out, a, tile, counts, start == 0)


@inline
def count_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[a, j] = the number of rows in which `columns[a]` and column j differ."""
    for tile in range(len(tiles)):
        _count_against_tile(bits, tiles, tile, columns, out)


@kernel
def fill_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(columns), _BATCH):
        count_mismatches(bits, tiles, columns[first : first + _BATCH], out[first:])


@kernel
def fill_all_mismatches(
    bits: np.ndarray, tiles: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] and out[j, i], for each i of `columns` and each j up to the end of its tile.

    The columns are consecutive, from one multiple of 16 to another.
    """
    for first in range(0, len(columns), _BATCH):
        start = columns[first]
        own_tile = start // TILE
        for tile in range(own_tile + 1):
            _count_against_tile(bits, tiles, tile, columns[first : first + _BATCH], out[start:])
            if tile < own_tile:
                for j in range(TILE * tile, TILE * (tile + 1)):
                    for i in range(_BATCH):
                        put(out, (j, start + i), at(out, (start + i, j)))


@inline
def count_differences(left: np.ndarray, right: np.ndarray) -> int:
    """The mismatches of two columns of bytes, each a whole number of vectors long."""
    counts = splat(np.uint64(0))
    for byte in range(0, len(left), TILE):
        counts += popcount(reinterpret(load(left, byte) ^ load(right, byte), np.uint64))
    return total(reinterpret(counts, np.int64))
