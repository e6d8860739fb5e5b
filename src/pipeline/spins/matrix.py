"""`Spins`, a binary matrix at one bit per cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from pipeline.jit import map_threads, split_work
from pipeline.jit.lanes import aligned_empty, round_up
from pipeline.spins.correlations import fill_combination
from pipeline.spins.mismatches import BATCH, TILE, fill_all_mismatches, fill_mismatches, fill_tiles
from pipeline.spins.packing import NOT_BITS, NOT_SIGNS, pack_rows, unpack_rows

BLOCK = 512  # rows in one vector of bits
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Spins:
    """M rows of N spins. A set bit is −1, so that the product of two spins is their XOR.

    `words[j]` is column j, as uint32 words of 32 rows. The rows are padded to a multiple of BLOCK
    and the columns to a multiple of BATCH, with bits of 0. There is at least one column of padding,
    so column N is the constant +1 that a field multiplies.
    """

    words: np.ndarray
    m: int
    n: int

    @classmethod
    def all_up(cls, m: int, n: int) -> "Spins":
        words = aligned_empty((round_up(n + 1, BATCH), round_up(m, BLOCK) // 32), np.uint32)
        words.fill(0)
        return cls(words, m, n)

    @classmethod
    def pack(cls, values: np.ndarray) -> "Spins":
        """Pack an (M, N) int8 or bool array, in which a positive cell is +1 and any other −1."""
        spins = cls.all_up(*values.shape)
        spins._fill(values)
        return spins

    @classmethod
    def pack_numbers(cls, values: np.ndarray) -> tuple["Spins", int] | None:
        """Pack an array that is all ±1 or all 0/1, and also return its low value, −1 or 0.

        Returns None for any other array.
        """
        spins = cls.all_up(*values.shape)
        flags = spins._fill(values)
        if flags == NOT_SIGNS | NOT_BITS:
            return None
        return spins, 0 if flags & NOT_SIGNS else -1

    @classmethod
    def pack_sparse(cls, matrix: Any) -> "Spins":
        """Pack a scipy CSC matrix without duplicates. Stored cells are +1, and the rest −1."""
        m, n = matrix.shape
        spins = cls.from_bytes(np.broadcast_to(np.uint8(255), (n, -(-m // 8))), m)
        rows = matrix.indices
        columns = np.repeat(np.arange(n), np.diff(matrix.indptr))
        np.bitwise_xor.at(spins.bytes, (columns, rows >> 3), (1 << (rows & 7)).astype(np.uint8))
        return spins

    def _fill(self, values: np.ndarray) -> int:
        """Pack `values` into `words`, and return the flags of `pack_rows` for all of them."""
        step = max(1, _CELLS_AT_ONCE // (32 * self.n))  # in words

        def pack_part(part: slice) -> int:
            flags = 0
            for first in range(part.start, part.stop, step):
                chunk = values[32 * first : 32 * min(first + step, part.stop)]
                if chunk.dtype.char in "b?":
                    cells = np.ascontiguousarray(chunk)
                else:
                    with np.errstate(invalid="ignore"):
                        cells = chunk.astype(np.int8, order="C")
                    if not np.array_equal(cells, chunk):
                        flags = NOT_SIGNS | NOT_BITS
                flags |= pack_rows(cells, first, self.words)
            return flags

        parts = split_work(-(-self.m // 32), values.nbytes / 8)
        return reduce(or_, map_threads(pack_part, parts))

    @classmethod
    def from_bytes(cls, packed: np.ndarray, m: int) -> "Spins":
        """Build from (N, ⌈M/8⌉ or more) bytes, with the first row in the lowest bit."""
        spins = cls.all_up(m, len(packed))
        whole, spare = divmod(m, 8)
        spins.bytes[: spins.n, :whole] = packed[:, :whole]
        if spare:
            spins.bytes[: spins.n, whole] = packed[:, whole] & ((1 << spare) - 1)
        return spins

    @classmethod
    def from_blocks(cls, blocks: np.ndarray, m: int) -> "Spins":
        """Build from the samplers' layout, which is (blocks, N, 8) words of 64 bits."""
        by_column = np.ascontiguousarray(blocks.transpose(1, 0, 2))
        return cls.from_bytes(by_column.reshape(len(by_column), -1).view(np.uint8), m)

    def to_bytes(self) -> np.ndarray:
        return self.bytes[: self.n, : -(-self.m // 8)]

    def to_blocks(self) -> np.ndarray:
        by_column = self.words[: self.n].view(np.uint64).reshape(self.n, -1, 8)
        return by_column.transpose(1, 0, 2).copy()

    def unpack(self) -> np.ndarray:
        """Return the (M, N) int8 array of ±1."""
        values = np.empty((self.m, self.n), np.int8)

        map_threads(
            lambda part: unpack_rows(self.words, part.start, part.stop, values),
            split_work(-(-self.m // 32), values.size / 16),
        )
        return values

    def select(self, columns: np.ndarray) -> "Spins":
        return Spins.from_bytes(self.bytes[columns], self.m)

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield the rows of `unpack` in chunks, so that the whole array is never in memory."""
        step = max(1, _CELLS_AT_ONCE // (32 * max(1, self.n)))  # in words
        for first in range(0, -(-self.m // 32), step):
            rows = np.empty((min(32 * step, self.m - 32 * first), self.n), np.int8)
            words = np.ascontiguousarray(self.words[: self.n, first : first + step])
            unpack_rows(words, 0, -(-len(rows) // 32), rows)
            yield rows

    def take_rows(self, rows: np.ndarray) -> "Spins":
        """Return the rows at these positions, which may be in any order and may repeat."""
        taken = Spins.all_up(len(rows), self.n)
        step = max(BATCH, _CELLS_AT_ONCE // max(self.m, len(rows)))
        for first in range(0, self.n, step):
            columns = np.arange(first, min(first + step, self.n))
            part = Spins.pack(self.select(columns).unpack()[rows])
            taken.words[columns] = part.words[: part.n]
        return taken

    @property
    def bytes(self) -> np.ndarray:
        return self.words.view(np.uint8)

    @cached_property
    def tiles(self) -> np.ndarray:
        """The same bytes with 64 columns side by side, to compare a column with 64 at once."""
        tiles = aligned_empty((-(-len(self.words) // TILE), -(-self.m // 8), TILE), np.uint8)
        fill_tiles(self.bytes, tiles)
        return tiles

    def empty_counts(self, count: int) -> np.ndarray:
        """Allocate an array for the mismatches of `count` columns with every column of `tiles`."""
        # Rows get an extra vector, since rows a power of two apart evict each other from the cache.
        return aligned_empty((count, TILE * len(self.tiles) + 16), np.uint32)

    def mismatches(self, columns: np.ndarray) -> np.ndarray:
        """Count the rows in which each of `columns` differs from each column: (columns, N + 1)."""
        counts = self.empty_counts(len(columns))
        columns = columns.astype(np.int64)
        map_threads(
            lambda part: fill_mismatches(self.bytes, self.tiles, columns[part], counts[part]),
            split_work(len(columns), len(columns) * self.tiles.size / TILE),
        )
        return counts[:, : self.n + 1]

    def all_mismatches(self) -> np.ndarray:
        """Return `mismatches` for all pairs of columns, with the padding of `empty_counts`.

        By symmetry, only half of the pairs are counted.
        """
        counts = self.empty_counts(len(self.words))
        every = np.arange(len(counts))

        def count_part(part: slice) -> None:
            fill_all_mismatches(
                self.bytes, self.tiles, every[BATCH * part.start : BATCH * part.stop], counts
            )

        map_threads(
            count_part, split_work(len(every) // BATCH, len(every) * self.tiles.size / TILE)
        )
        return counts

    def minus_counts(self) -> np.ndarray:
        return np.bitwise_count(self.words[: self.n].view(np.uint64)).sum(axis=1, dtype=np.int64)

    def minus_counts_by_row(self) -> np.ndarray:
        """Return the number of spins that are −1 in each row, as an (M,) array."""
        sums = np.empty(round_up(self.m, 32))
        fill_combination(self.bytes, 0, np.arange(self.n), np.ones(self.n), sums)
        return (self.n - sums[: self.m].astype(np.int64)) // 2

    def means(self) -> np.ndarray:
        return 1 - 2 / self.m * self.minus_counts()

    def second_moments(self, columns: np.ndarray) -> np.ndarray:
        """Return the mean product of each of `columns` with each column."""
        return 1 - 2 / self.m * self.mismatches(columns)[:, : self.n]
