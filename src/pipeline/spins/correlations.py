"""Products of packed columns with real vectors.

`bits` is (columns, bytes of 8 rows), where a set bit is −1. The rows from byte `start` on are used.
"""

import numpy as np

from pipeline.jit import helper, kernel
from pipeline.jit.lanes import at, load, splat, store, subtract_where, total


@helper
def signed_sums(
    bits: np.ndarray, start: int, columns: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Set out[a] = Σ values[row] · spin[row, columns[a]], over a multiple of 8 rows."""
    all_up = splat(0.0)
    for row in range(0, len(values), 8):
        all_up += load(values, row)
    last = len(columns) - 1
    # Four columns share each load. If fewer remain, the last one is repeated.
    for a in range(0, len(columns), 4):
        b = min(a + 1, last)
        c = min(a + 2, last)
        d = min(a + 3, last)
        sum_a = sum_b = sum_c = sum_d = splat(0.0)  # minus the values where the spin is −1
        for byte in range(start, start + len(values) // 8):
            value = load(values, 8 * (byte - start))
            sum_a = subtract_where(at(bits, (at(columns, a), byte)), sum_a, value)
            sum_b = subtract_where(at(bits, (at(columns, b), byte)), sum_b, value)
            sum_c = subtract_where(at(bits, (at(columns, c), byte)), sum_c, value)
            sum_d = subtract_where(at(bits, (at(columns, d), byte)), sum_d, value)
        out[a] = total(all_up + 2.0 * sum_a)
        out[b] = total(all_up + 2.0 * sum_b)
        out[c] = total(all_up + 2.0 * sum_c)
        out[d] = total(all_up + 2.0 * sum_d)


@helper
def add_columns(
    bits: np.ndarray, start: int, columns: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """Set out[row] = Σ factors[a] · spin[row, columns[a]], for a multiple of 32 rows."""
    all_up = 0.0
    for a in range(len(columns)):
        all_up += factors[a]
    for row in range(0, len(out), 32):
        byte = start + row // 8
        # The sums are halved, since a spin of −1 takes off twice its factor.
        first = second = third = fourth = splat(0.5 * all_up)
        for a in range(len(columns)):
            column = at(columns, a)
            factor = at(factors, a)
            first = subtract_where(at(bits, (column, byte)), first, factor)
            second = subtract_where(at(bits, (column, byte + 1)), second, factor)
            third = subtract_where(at(bits, (column, byte + 2)), third, factor)
            fourth = subtract_where(at(bits, (column, byte + 3)), fourth, factor)
        store(out, row, 2.0 * first)
        store(out, row + 8, 2.0 * second)
        store(out, row + 16, 2.0 * third)
        store(out, row + 24, 2.0 * fourth)


@kernel
def fill_signed_sums(
    bits: np.ndarray, columns: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Call `signed_sums` from Python, starting at the first row."""
    signed_sums(bits, 0, columns, values, out)


@kernel
def fill_combination(
    bits: np.ndarray, start: int, columns: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """Call `add_columns` from Python."""
    add_columns(bits, start, columns, factors, out)
