"""On k columns, any number of rows collapses to the counts of 2^k sign patterns."""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import aligned_empty, at, load, lowest_bit, popcount, splat, store, total

MOST_COLUMNS = 12


def truth_table(columns: int, repeats: int = 1) -> np.ndarray:
    """Packed rows, where row p has bit a of p in column a. One more column, the last, is all +1."""
    patterns = np.tile(np.arange(1 << columns), repeats)
    bits = np.zeros((columns + 1, -(-len(patterns) // 32) * 32), np.uint8)
    bits[:columns, : len(patterns)] = patterns >> np.arange(columns)[:, None] & 1
    return np.packbits(bits, axis=1, bitorder="little")


_TABLE = truth_table(MOST_COLUMNS)
_COLUMNS = np.arange(MOST_COLUMNS)


class Patterns(NamedTuple):
    table: np.ndarray
    columns: np.ndarray
    shares: np.ndarray
    product: np.ndarray
    flags: np.ndarray
    waiting: np.ndarray


def allocate_patterns(words: int) -> Patterns:
    shares = aligned_empty((1 << MOST_COLUMNS,))
    vectors = aligned_empty((MOST_COLUMNS + 1 + words // 16, 16), np.uint32)
    flags, product = np.empty(len(shares), np.uint8), vectors[MOST_COLUMNS + 1 :].ravel()
    return Patterns(_TABLE, _COLUMNS, shares, product, flags, vectors)


@inline
def count_patterns(
    words: np.ndarray, m: int, target: int, columns: np.ndarray, patterns: Patterns
) -> int:
    """Fill in the share of each pattern of the products s_target · s_column; return how many.

    A Gray code reaches the mean product of every subset with one XOR each, and the shares are the
    Walsh–Hadamard transform of those means. It is done in whole numbers, so it is exact.
    """
    shares, product = patterns.shares, patterns.product
    count = 1 << len(columns)
    for word in range(len(product)):
        product[word] = 0
    shares[0] = m
    for step in range(1, count):
        column = at(columns, lowest_bit(step))
        negative = splat(np.uint32(0))
        for word in range(0, len(product), 16):
            bits = load(product, word) ^ load(words, (column, word)) ^ load(words, (target, word))
            store(product, word, bits)
            negative += popcount(bits)
        shares[step ^ (step >> 1)] = m - 2.0 * total(negative)
    for a in range(len(columns)):
        for pair in range(count // 2):
            low = pair + (pair >> a << a)
            even, odd = at(shares, low), at(shares, low + (1 << a))
            shares[low], shares[low + (1 << a)] = even + odd, even - odd
    padded, scale = max(count, 32), 1.0 / (count * m)
    for pattern in range(padded):
        shares[pattern] = shares[pattern] * scale if pattern < count else 0.0
    return padded


@inline
def expand_signs(
    words: np.ndarray, target: int, columns: np.ndarray, patterns: Patterns, out: np.ndarray
) -> None:
    """The packed column that is s_target, negated in the rows whose pattern is flagged.

    The flags are the leaves of a tree that picks a branch by one column at each level. They are
    merged as a binary counter carries, so only one vector per level waits.
    """
    for word in range(0, len(out), 16):
        own = load(words, (target, word))
        for pattern in range(1 << len(columns)):
            picked, level = splat(np.uint32(0)) - at(patterns.flags, pattern), 0
            while pattern >> level & 1:
                waiting = load(patterns.waiting, (level, 0))
                picked = waiting ^ (
                    (waiting ^ picked) & (own ^ load(words, (columns[level], word)))
                )
                level += 1
            store(patterns.waiting, (level, 0), picked)
        store(out, word, own ^ load(patterns.waiting, (len(columns), 0)))
