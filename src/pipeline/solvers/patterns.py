"""Collapsing rows to patterns: on k columns, any number of rows reduces to 2^k counts.

Bit a of a row's pattern is set if columns[a] differs from the target in that row.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import (
    VECTOR_BYTES,
    aligned_empty,
    at,
    load,
    lowest_bit,
    popcount,
    put,
    reinterpret,
    splat,
    store,
    total,
)
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import NodeRows

MOST_COLUMNS = 12
_LEAST_ROWS_PER_PATTERN = 4  # with fewer, counting costs more than it saves
_CHUNK = 32 * VECTOR_BYTES  # so that the vectors which wait in `expand_flags` stay in the cache


def truth_table(columns: int, repeats: int = 1) -> np.ndarray:
    """Return packed rows in which row p holds bit a of p in column a, `repeats` times over.

    One more column, the last, is all +1.
    """
    patterns = np.tile(np.arange(1 << columns), repeats)
    bits = np.zeros((columns + 1, -(-len(patterns) // 32) * 32), np.uint8)
    bits[:columns, : len(patterns)] = patterns >> np.arange(columns)[:, None] & 1
    return np.packbits(bits, axis=1, bitorder="little")


_TABLE = truth_table(MOST_COLUMNS)
_COLUMNS = np.arange(MOST_COLUMNS)


class Patterns(NamedTuple):
    table: np.ndarray  # the `truth_table`, which stands in for the data
    columns: np.ndarray  # 0, 1, 2, …: the working set's columns in that table
    weights: np.ndarray  # (2^k,) each pattern's proportion of the rows
    column: np.ndarray  # (bytes,) scratch: one packed column
    waiting: np.ndarray  # (k, chunk) scratch for `expand_flags`


def allocate_patterns(length: int) -> Patterns:
    """Allocate `Patterns` for packed columns of `length` bytes."""
    return Patterns(
        table=_TABLE,
        columns=_COLUMNS,
        weights=np.empty(1 << MOST_COLUMNS),
        column=aligned_empty((length,), np.uint8),
        waiting=aligned_empty((MOST_COLUMNS, _CHUNK), np.uint8),
    )


@inline
def can_collapse(gram: Gram, size: int) -> bool:
    return size <= MOST_COLUMNS and _LEAST_ROWS_PER_PATTERN << size <= gram.m


@inline
def collapse(rows: NodeRows, gram: Gram, columns: np.ndarray, patterns: Patterns) -> NodeRows:
    """Return the same regression with one weighted row for each pattern, on `patterns.columns`.

    A Gray code visits the product of every subset of the columns with one XOR each. The weights are
    the Walsh–Hadamard transform of those products' sums, which is exact since they are integers.
    """
    weights = patterns.weights
    product = patterns.column
    count = 1 << len(columns)
    for byte in range(0, len(product), VECTOR_BYTES):
        store(product, byte, splat(np.uint8(0)))
    weights[0] = gram.m
    for step in range(1, count):
        column = at(columns, lowest_bit(step))
        negative = splat(np.uint64(0))
        for byte in range(0, len(product), VECTOR_BYTES):
            differs = load(gram.bits, (column, byte)) ^ load(gram.bits, (rows.target, byte))
            bits = load(product, byte) ^ differs
            store(product, byte, bits)
            negative += popcount(reinterpret(bits, np.uint64))
        put(weights, step ^ (step >> 1), gram.m - 2.0 * np.int64(total(negative)))
    for a in range(len(columns)):
        for pair in range(count // 2):
            low = pair + (pair >> a << a)  # `pair` with a clear bit put in at position a
            even = at(weights, low)
            odd = at(weights, low + (1 << a))
            put(weights, low, even + odd)
            put(weights, low + (1 << a), even - odd)
    weights = weights[: max(count, 32)]
    for pattern in range(len(weights)):
        weights[pattern] = weights[pattern] / (count * gram.m) if pattern < count else 0.0
    return NodeRows(patterns.table, 0, MOST_COLUMNS, weights, rows.loss, 0.0, weights, 0.0)


@helper
def expand_flags(
    bits: np.ndarray, target: int, columns: np.ndarray, signs: np.ndarray, patterns: Patterns
) -> None:
    """Set `patterns.column` to the packed column s_target · signs[the row's pattern].

    The signs are the leaves of a decision tree that tests one column at each level. Subtrees are
    merged in the order in which a binary counter carries, so only one is pending at each level.
    """
    waiting = patterns.waiting
    for start in range(0, len(patterns.column), _CHUNK):
        chunk = range(0, min(_CHUNK, len(patterns.column) - start), VECTOR_BYTES)
        for pair in range(1 << len(columns) >> 1):
            if_same = splat(np.uint8(255 * (at(signs, 2 * pair) < 0.0)))
            change = if_same ^ np.uint8(255 * (at(signs, 2 * pair + 1) < 0.0))
            merges = lowest_bit(~pair)
            for byte in chunk:
                own = load(bits, (target, start + byte))
                branch = if_same ^ (change & (own ^ load(bits, (at(columns, 0), start + byte))))
                for level in range(merges):
                    differs = own ^ load(bits, (at(columns, level + 1), start + byte))
                    other = load(waiting, (level, byte))
                    branch = other ^ ((other ^ branch) & differs)
                store(waiting, (merges, byte), branch)
        for byte in chunk:
            root = load(waiting, (len(columns) - 1, byte))
            store(patterns.column, start + byte, root ^ load(bits, (target, start + byte)))
