"""exp, log and log1p on vectors, accurate to a few units in the last place."""

import math

import numpy as np

from pipeline.jit.compiling import inline
from pipeline.jit.lanes import Lanes, below, choose, multiply_add, reinterpret

# log 2 in two parts, the first so short that its multiples are exact (Cody and Waite, 1980).
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_LARGEST_EXPONENT = 600.0
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_MANTISSA = np.uint64(2**52 - 1)
_ONE = np.float64(1.0).view(np.uint64)
_TWO_TO_52 = np.float64(2.0**52).view(np.uint64)
_EXPONENT_BIAS = 1023
# Taylor series, long enough for double precision on the ranges that the arguments are brought to.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inline
def least(left: Lanes, right: Lanes) -> Lanes:
    return choose(below(left, right), left, right)


@inline
def most(left: Lanes, right: Lanes) -> Lanes:
    return choose(below(left, right), right, left)


@inline
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return most(low, least(high, x))


@inline
def _polynomial(terms: tuple[float, ...], x: Lanes) -> Lanes:
    """Evaluate a polynomial with an even number of coefficients, the highest power first.

    Taking the coefficients in pairs halves the chain of dependent instructions.
    """
    square = x * x
    value = multiply_add(x, terms[0], terms[1])
    for term in range(2, len(terms), 2):
        value = multiply_add(value, square, multiply_add(x, terms[term], terms[term + 1]))
    return value


@inline
def exp(x: Lanes) -> Lanes:
    """Return e^x, with x limited to ±600 so that sums of results stay finite and normal."""
    x = most(least(_LARGEST_EXPONENT, x), -_LARGEST_EXPONENT)  # unlike `clip`, it keeps a NaN
    shifted = multiply_add(x, 1 / math.log(2), _ROUNDER)
    doublings = shifted - _ROUNDER
    rest = multiply_add(doublings, -_LN2_LOW, multiply_add(doublings, -_LN2_HIGH, x))
    series = _polynomial(_EXP_SERIES, rest)
    # Adding to the exponent field multiplies by a power of two.
    exponent = reinterpret(shifted, np.uint64) << 52
    return reinterpret(reinterpret(series, np.uint64) + exponent, np.float64)


@inline
def log1p_up_to_1(x: Lanes) -> Lanes:
    """Return log(1 + x) for 0 ≤ x ≤ 1.

    It uses log y = 2 atanh((y − 1)/(y + 1)), for whichever of 1 + x and (1 + x)/2 is closer to 1.
    """
    halved = below(math.sqrt(2) - 1, x)
    ratio = choose(halved, x - 1.0, x) / (x + choose(halved, 3.0, 2.0))
    series = _polynomial(_ATANH_SERIES, ratio * ratio)
    return multiply_add(series, ratio, choose(halved, math.log(2), 0.0))


@inline
def log(x: Lanes) -> Lanes:
    """Return log x for a positive, normal x, as its exponent · log 2 + the log of its mantissa."""
    bits = reinterpret(x, np.uint64)
    mantissa = reinterpret((bits & _MANTISSA) | _ONE, np.float64)
    # Putting a small integer in the low bits of 2⁵² adds it, which converts it to a float.
    exponent = reinterpret((bits >> 52) | _TWO_TO_52, np.float64) - (2.0**52 + _EXPONENT_BIAS)
    return multiply_add(exponent, math.log(2), log1p_up_to_1(mantissa - 1.0))
