"""Eight xoshiro256++ generators side by side (Blackman and Vigna 2021)."""

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import Lanes, load, reinterpret

Stream = tuple[Lanes, Lanes, Lanes, Lanes]
Seed = int | np.random.SeedSequence | np.random.Generator | None

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LANE_NUMBERS = np.arange(8, dtype=np.uint64)


def block_keys(seed: Seed, blocks: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, 2**64, blocks, np.uint64)


@inline
def _mix(x: Lanes) -> Lanes:
    """SplitMix64's output function."""
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


@inline
def open_stream(key: np.uint64, time: int) -> Stream:
    """A stream that depends on the key and the time alone, so that a sweep can be replayed."""
    x = (load(_LANE_NUMBERS, 0) + 32 * time) * _GOLDEN + key
    step = np.uint64(8) * _GOLDEN
    return _mix(x), _mix(x + step), _mix(x + step + step), _mix(x + step + step + step)


@inline
def draw(stream: Stream) -> tuple[Lanes, Stream]:
    """512 random bits, and the stream after them."""
    a, b, c, d = stream
    mixed = a + d
    bits = ((mixed << 23) | (mixed >> 41)) + a
    c, d = c ^ a, d ^ b
    return bits, (a ^ d, b ^ c, c ^ (b << 17), (d << 45) | (d >> 19))


@inline
def uniform(bits: Lanes) -> Lanes:
    """The top 32 bits of each word as a number in (0, 1): they become the mantissa of 1.x."""
    one_point_half_step = np.uint64(0x3FF0000000080000)
    return reinterpret(((bits >> 32) << 20) | one_point_half_step, np.float64) - 1.0
