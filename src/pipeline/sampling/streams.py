"""Random bits for kernels.

A *key* is a random 64-bit word. `subkey` makes any number of keys from one, in any order, so that a
sweep can be replayed. A *stream* is eight of Doty-Humphrey's SFC64 generators side by side: NumPy's
`SFC64`, which needs no multiplication and so is fast in vectors of any width.
"""

from typing import Any

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import Lanes, fence, load, reinterpret, splat

Stream = tuple[Lanes, Lanes, Lanes, Lanes]  # SFC64's a, b, c and counter
Seed = int | np.random.SeedSequence | np.random.Generator | None

WORDS = 8  # the 64-bit words in a vector, which holds one bit for each chain of a block
STREAM_SUBKEYS = 3 * WORDS  # a stream starts from the subkeys numbered from 0 up to this

# SplitMix64's constants (Steele, Lea and Flood 2014).
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_LANE_NUMBERS = np.arange(WORDS, dtype=np.uint64)
_ONE_AND_HALF_A_STEP = np.float64(1 + 2.0**-33).view(np.uint64)


def block_keys(seed: Seed, blocks: int) -> np.ndarray:
    """Return one random key for each block. A larger number of blocks starts with the same keys."""
    return np.random.default_rng(seed).integers(0, 2**64, blocks, np.uint64)


@inline
def subkey(key: np.uint64, number: Any) -> Any:
    """Return SplitMix64's output at position `number`, a uint64 or a vector of them, from `key`."""
    x = number * _STEP + key
    x = (x ^ (x >> 30)) * _FIRST_MULTIPLIER
    x = (x ^ (x >> 27)) * _SECOND_MULTIPLIER
    return x ^ (x >> 31)


@inline
def open_stream(key: np.uint64) -> Stream:
    """Seed a stream from `key`. Subkeys are already well mixed, so no warm-up is needed."""
    lanes = load(_LANE_NUMBERS, 0)
    a = subkey(key, lanes)
    b = subkey(key, lanes + WORDS)
    c = subkey(key, lanes + 2 * WORDS)
    return a, b, c, splat(np.uint64(1))


@inline
def draw(stream: Stream) -> tuple[Lanes, Stream]:
    """Return 512 random bits, and the advanced stream."""
    a, b, c, counter = stream
    bits = a + counter + b
    nine_c = c + fence(c << 3)  # LLVM would multiply, which NEON does one word at a time
    return bits, (b ^ (b >> 11), nine_c, ((c << 24) | (c >> 40)) + bits, counter + 1)


@inline
def uniform(bits: Lanes) -> Lanes:
    """Turn the top 32 bits of each word into a number in (0, 1), through the mantissa of 1.x."""
    return reinterpret(((bits >> 32) << 20) | _ONE_AND_HALF_A_STEP, np.float64) - 1.0
