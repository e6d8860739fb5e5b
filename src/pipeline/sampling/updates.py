"""One site's heat-bath update in 512 chains: each becomes −1 if its uniform number is below P(−1).

A fast approximate comparison, by table or by a single-precision sum, decides nearly every chain and
marks the rest as *tied*. `break_ties` decides those one by one in double precision, so the
approximation never affects a result.

Both fast comparisons return two vectors with a bit for each chain: the chains that become −1, and
the tied ones.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline
from pipeline.jit.lanes import (
    Lanes,
    aligned_empty,
    at,
    below,
    choose,
    load,
    lowest_bit,
    multiply_add,
    reinterpret,
    splat,
    store,
)
from pipeline.sampling.bath import MOST_TABULATED, SETTINGS_PER_GROUP, TABLE_DIGITS, Bath, sigmoid
from pipeline.sampling.streams import STREAM_SUBKEYS, WORDS, subkey
from pipeline.spins import BLOCK

SUM_DIGITS = 32  # random bits that each chain draws at a site without a table

_MANTISSA_BITS = 23  # of a float32
_ONE = np.float32(1).view(np.uint32)
_TWO = np.float32(2).view(np.uint32)
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # adding it leaves the nearest integer in the low bits
_LARGEST_EXPONENT = 60.0  # 2^60 is far past what 23 random bits resolve, and far from overflow
_POWER_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(4, -1, -1))
_POWER_ERROR = 1e-4  # relative: the series is within 6e-5, and rounding adds under 1e-5


class Scratch(NamedTuple):
    """The workspace of an update. Each array is a sequence of vectors of WORDS words."""

    noise: np.ndarray  # the leading binary digits of each chain's uniform number
    inputs: np.ndarray  # one for each neighbour that may pull down, and then the site's inputs
    functions: np.ndarray  # the 16 functions of the first two inputs
    members: np.ndarray  # for each group of the site's table, the chains whose setting is in it
    tied: np.ndarray  # one vector, for break_ties


def allocate_scratch(bath: Bath) -> Scratch:
    def vectors(count: int) -> np.ndarray:
        words = aligned_empty((WORDS * count,), np.uint64)
        words.fill(0)
        return words

    return Scratch(
        noise=vectors(SUM_DIGITS),
        inputs=vectors(int(np.diff(bath.neighbour_starts).max()) + 2),  # even a lone site reads two
        functions=vectors(16),
        members=vectors(2**MOST_TABULATED // SETTINGS_PER_GROUP),
        tied=vectors(1),
    )


@inline
def compare_by_table(
    table: np.ndarray, row: int, input_count: int, scratch: Scratch
) -> tuple[Lanes, Lanes]:
    """Compare each chain's uniform number with P(−1), whose digits start at `row` of `table`.

    Vector d of the noise holds digit d of each chain's number. The first digit in which the two
    numbers differ decides the chain.
    """
    noise = scratch.noise
    inputs = scratch.inputs
    functions = scratch.functions
    _list_functions(load(inputs, 0), load(inputs, WORDS), functions)
    down = splat(np.uint64(0))
    tied = down ^ -1
    if input_count <= 3:  # one group, or two that the third input chooses between
        for place in range(TABLE_DIGITS):
            digit = load(functions, at(table, row + place))
            if input_count == 3:
                if_set = load(functions, at(table, row + TABLE_DIGITS + place))
                digit ^= (digit ^ if_set) & load(inputs, 2 * WORDS)
            down, tied = _compare_digit(down, tied, digit, load(noise, WORDS * place))
        return down, tied

    groups = _list_members(inputs, input_count, scratch.members)
    for place in range(0, TABLE_DIGITS, 4):  # four digits at once fill AVX2's registers
        a = b = c = d = splat(np.uint64(0))
        for group in range(groups):
            chains = load(scratch.members, WORDS * group)
            entry = row + group * TABLE_DIGITS + place
            a |= chains & load(functions, at(table, entry))
            b |= chains & load(functions, at(table, entry + 1))
            c |= chains & load(functions, at(table, entry + 2))
            d |= chains & load(functions, at(table, entry + 3))
        down, tied = _compare_digit(down, tied, a, load(noise, WORDS * place))
        down, tied = _compare_digit(down, tied, b, load(noise, WORDS * (place + 1)))
        down, tied = _compare_digit(down, tied, c, load(noise, WORDS * (place + 2)))
        down, tied = _compare_digit(down, tied, d, load(noise, WORDS * (place + 3)))
    return down, tied


@inline
def _compare_digit(down: Lanes, tied: Lanes, digit: Lanes, noise: Lanes) -> tuple[Lanes, Lanes]:
    """Decide the tied chains whose digits differ: a chain becomes −1 if P(−1) has the digit 1."""
    decided = tied & (digit ^ noise)
    return down | (decided & digit), tied ^ decided


@inline
def _list_functions(first: Lanes, second: Lanes, functions: np.ndarray) -> None:
    """Evaluate the 16 Boolean functions of two inputs in every chain.

    Function f is true where bit number first + 2 · second of f is set.
    """
    both = first & second
    only_first = first ^ both
    only_second = second ^ both
    neither = (first | second) ^ -1
    high = splat(np.uint64(0)), only_second, both, second  # for each value of f's two high bits
    for quarter in range(4):
        start = 4 * WORDS * quarter
        store(functions, start, high[quarter])
        store(functions, start + WORDS, high[quarter] | neither)
        store(functions, start + 2 * WORDS, high[quarter] | only_first)
        store(functions, start + 3 * WORDS, high[quarter] | neither | only_first)


@inline
def _list_members(inputs: np.ndarray, input_count: int, members: np.ndarray) -> int:
    """Split the chains in two by each input after the second. Returns the number of groups."""
    store(members, 0, splat(np.uint64(0)) ^ -1)
    groups = 1
    for place in range(2, input_count):
        is_set = load(inputs, WORDS * place)
        for group in range(groups):
            chains = load(members, WORDS * group)
            store(members, WORDS * (groups + group), chains & is_set)
            store(members, WORDS * group, chains ^ (chains & is_set))
        groups *= 2
    return groups


@helper
def compare_by_sum(bath: Bath, site: int, beta: float, scratch: Scratch) -> tuple[Lanes, Lanes]:
    """Compare each chain's uniform number with P(−1), from a sum of weights in single precision.

    A vector of bits is read as 16 lanes of 32 bits, and bit b of every lane is handled at once.
    Vector b of the noise holds the leading 32 digits of the numbers of those 16 chains.
    """
    first_input = at(bath.input_starts, site)
    input_count = at(bath.input_starts, site + 1) - first_input
    offset = at(bath.offsets, site)
    largest_sum = abs(offset)
    for place in range(input_count):
        largest_sum += at(bath.weights, first_input + place)
    # Each addition, and a few conversions, round by at most 2⁻²⁴ of the largest sum.
    slack = math.exp(_POWER_ERROR + beta * largest_sum * (input_count + 4) * 2.0**-24)
    to_exponent = -beta / math.log(2) / 2  # from the sums below, which are twice the log-odds

    down = maybe_down = splat(np.uint32(0))
    for bit in range(0, 32, 4):
        a = b = c = d = splat(np.float32(2 * offset))
        for place in range(input_count):
            bits = reinterpret(load(scratch.inputs, WORDS * place), np.uint32) >> bit
            weight = at(bath.weights, first_input + place)
            # The float 2 has only its bit 30 set, so a bit that is moved there is worth 0 or 2.
            a = multiply_add(reinterpret((bits << 30) & _TWO, np.float32), weight, a)
            b = multiply_add(reinterpret((bits << 29) & _TWO, np.float32), weight, b)
            c = multiply_add(reinterpret((bits << 28) & _TWO, np.float32), weight, c)
            d = multiply_add(reinterpret((bits << 27) & _TWO, np.float32), weight, d)
        for own_bit in range(bit, bit + 4):
            odds_of_up = _rough_power_of_two(a * to_exponent)
            a, b, c = b, c, d  # the next bit's turn
            digits = reinterpret(load(scratch.noise, WORDS * own_bit), np.uint32)
            # The number u is between `low` and `high`, and u < P(−1) if u · odds + u − 1 < 0.
            low = reinterpret((digits >> (32 - _MANTISSA_BITS)) | _ONE, np.float32) - 1.0
            high = low + 2.0**-_MANTISSA_BITS
            down = _push_sign(down, multiply_add(high * slack, odds_of_up, high - 1.0))
            maybe_down = _push_sign(
                maybe_down, multiply_add(low * (1 / slack), odds_of_up, low - 1.0)
            )
    return reinterpret(down, np.uint64), reinterpret(down ^ maybe_down, np.uint64)


@inline
def _rough_power_of_two(x: Lanes) -> Lanes:
    """Return 2^x for float32 lanes, with a relative error below _POWER_ERROR."""
    x = choose(below(x, _LARGEST_EXPONENT), x, _LARGEST_EXPONENT)
    x = choose(below(-_LARGEST_EXPONENT, x), x, -_LARGEST_EXPONENT)
    shifted = x + _ROUNDER
    rest = x - (shifted - _ROUNDER)
    series = splat(np.float32(_POWER_SERIES[0]))
    for term in range(1, len(_POWER_SERIES)):
        series = multiply_add(series, rest, _POWER_SERIES[term])
    # Adding to the exponent field multiplies by a power of two.
    exponent = reinterpret(shifted, np.uint32) << _MANTISSA_BITS
    return reinterpret(reinterpret(series, np.uint32) + exponent, np.float32)


@inline
def _push_sign(bits: Lanes, values: Lanes) -> Lanes:
    """Shift each value's sign bit in at the top of its lane. After 32 calls, the first is bit 0."""
    return (bits >> 1) | (reinterpret(values, np.uint32) & np.uint32(2**31))


@helper
def break_ties(
    bath: Bath, site: int, beta: float, has_table: bool, key: np.uint64, scratch: Scratch
) -> Lanes:
    """Decide the chains in `scratch.tied` exactly, and return those that become −1.

    A chain's uniform number is extended by 53 digits from its own subkey of the sweep's `key`. They
    do not come from the stream, because a replayed sweep must give each chain the same number,
    whichever chains are tied.
    """
    first_input = at(bath.input_starts, site)
    input_count = at(bath.input_starts, site + 1) - first_input
    words = below(0, load(scratch.tied, 0))
    while words:
        word = lowest_bit(words)
        words &= words - 1
        waiting = np.int64(at(scratch.tied, word))
        while waiting:
            bit = lowest_bit(waiting)
            waiting &= waiting - 1
            chain = 64 * word + bit
            log_odds = at(bath.offsets, site)
            for place in range(input_count):
                is_set = _bit_of(scratch.inputs, place, chain)
                log_odds += at(bath.weights, first_input + place) * is_set
            further = subkey(key, np.uint64(STREAM_SUBKEYS + BLOCK * site + chain))
            number = _whole_number(scratch.noise, chain, has_table, (further >> 11) * 2.0**-53)
            scratch.tied[word] ^= np.uint64(number >= sigmoid(beta * log_odds)) << bit
    return load(scratch.tied, 0)


@inline
def _bit_of(vectors: np.ndarray, place: int, chain: int) -> np.int64:
    return np.int64(at(vectors, WORDS * place + (chain >> 6))) >> (chain & 63) & 1


@inline
def _whole_number(noise: np.ndarray, chain: int, has_table: bool, further: float) -> float:
    """Return a chain's uniform number: its digits in `noise`, followed by those of `further`."""
    if not has_table:  # the chain's lane of 32 bits is half of a word
        word = at(noise, WORDS * (chain & 31) + (chain >> 6))
        return (np.uint32(word >> (chain & 32)) + further) / 2**SUM_DIGITS
    digits = np.int64(0)
    for place in range(TABLE_DIGITS):
        digits = 2 * digits + _bit_of(noise, place, chain)
    return (digits + further) / 2**TABLE_DIGITS
