"""Draws of M rows for one spin of a regular tree and its neighbours.

Only a neighbour's product with the centre matters, so the centre is +1 in every row. Each neighbour
is then −1, or *opposed*, with the same probability `chance`, independently of the others.
"""

import numpy as np
from scipy import special

from pipeline.jit.lanes import round_up
from pipeline.solvers.patterns import truth_table
from pipeline.theory.draws import Draws

# Three points with a normal distribution's first five moments.
_POINTS = np.sqrt(3) * np.array([-1, 0, 1])
_POINT_SHARES = np.array([1, 4, 1]) / 6
ROWS_PER_PATTERN = len(_POINTS)
_STEPS = np.linspace(-2.4, 2.4, 21)  # the control variates' cuts of a count, in standard deviations
_LEAST_EVENTS = 10  # a cut needs this many expected on each side, or its slope is mostly noise


def draw_rows(
    m: int, degree: int, chance: float, data_sets: int, random: np.random.Generator
) -> Draws:
    """Draw each row. The neighbours are the first columns, and the centre is the last."""
    rows = round_up(m, 32)
    is_real = np.arange(rows) < m
    bits = np.zeros((degree + 1, data_sets, rows // 8), np.uint8)
    for column in bits[:degree]:
        is_opposed = random.random((data_sets, rows), np.float32) < chance
        column[:] = np.packbits(is_opposed & is_real, axis=1, bitorder="little")
    opposed = np.bitwise_count(bits[:degree]).sum(axis=2, dtype=np.int64).T
    return Draws(
        bits=bits.reshape(degree + 1, -1),
        stride=rows // 8,
        weights=is_real[None] / m,
        noise=random.standard_normal(data_sets * rows),
        noise_starts=rows * np.arange(data_sets)[:, None],
        controls=_controls(opposed, m, chance),
    )


def draw_patterns(
    m: int, degree: int, chance: float, data_sets: int, random: np.random.Generator
) -> Draws:
    """Draw the counts of the 2^d patterns, at a cost that does not grow with M.

    The rows of a pattern differ only in their noise. Three quadrature points stand in for them,
    matched to that noise's sample mean and variance, which is exact for the linear loss.
    """
    # (patterns, neighbours): 1 where that neighbour is −1.
    patterns = np.arange(1 << degree)[:, None] >> np.arange(degree) & 1
    chances = np.where(patterns, chance, 1 - chance).prod(axis=1)
    # (data sets, 1, patterns)
    counts = random.multinomial(m, chances / chances.sum(), (data_sets, 1))
    sizes = np.maximum(counts, 1)
    means = random.standard_normal(counts.shape) / np.sqrt(sizes)
    deviations = np.sqrt(2 * random.standard_gamma((sizes - 1) / 2) / sizes)
    bits = truth_table(degree, ROWS_PER_PATTERN)
    rows = 8 * bits.shape[1]

    def padded(values: np.ndarray) -> np.ndarray:
        """Flatten and pad (data sets, points, patterns) `values` to (data sets, rows)."""
        return np.pad(values.reshape(data_sets, -1), ((0, 0), (0, rows - values[0].size)))

    return Draws(
        bits=bits,
        stride=0,
        weights=padded(counts / m * _POINT_SHARES[:, None]),
        noise=padded(means + deviations * _POINTS[:, None]).ravel(),
        noise_starts=rows * np.arange(data_sets)[:, None],
        controls=_controls(counts[:, 0] @ patterns, m, chance),
    )


def _controls(opposed: np.ndarray, m: int, chance: float) -> np.ndarray:
    """Return control variates, from the (data sets, neighbours) counts of opposed rows.

    That count nearly determines a neighbour's estimate, and it is binomial. So its sum, and the
    number of neighbours below each of a few cuts, have known means.
    """
    deviation = np.sqrt(m * chance * (1 - chance))
    linear = ((opposed - m * chance) / deviation).sum(axis=1)
    cuts = np.unique(np.floor(np.clip(m * chance + deviation * _STEPS, 0, m - 1)))
    expected = special.betaincc(cuts + 1, m - cuts, chance)
    is_common = opposed.size * np.minimum(expected, 1 - expected) >= _LEAST_EVENTS
    below = sum(counts[:, None] <= cuts[is_common] for counts in opposed.T)
    return np.column_stack((linear, below - opposed.shape[1] * expected[is_common]))
