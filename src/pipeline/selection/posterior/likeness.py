"""What a table's correlations suggest about each pair, before its own rows are looked at.

Two columns that correlate alike with all the others tend to be joined, and positively. A pair's
likeness is the cosine between their two profiles. It changes sign with the coding of either
column, as their coupling does, so no result depends on which value is called yes.
"""

import numpy as np

from pipeline.selection.cells import Cells
from pipeline.selection.dependence import Dependence
from pipeline.selection.posterior.observed import Observed
from pipeline.selection.posterior.pearson import PearsonResiduals
from pipeline.selection.posterior.prior import UNGROUPED, Groups, Prior
from pipeline.selection.posterior.products import lower_square

_MOST_COLUMNS = 1000  # beyond, a profile is mostly noise, and comparing them all takes N³
_FEWEST_COLUMNS = 12  # fewer have too few pairs to learn from
_MOST_INFLATION = 1.2  # beyond, rows that are alike would carry a pair's own data into its likeness
_LEVELS = 6  # of a likeness's size

# For correlations to count as widespread, their squared scores must exceed chance:
_CLEAR = 4.5  # by so many standard errors,
_LEAST_EXCESS = 0.03  # and by so much on average, since uneven weights can account for less.
_LARGEST_SQUARE = 16  # of one pair's score, so that a few pairs cannot make them so

# For a network to lack triangles, the share of its paths of two edges that a third closes is below:
_LEAST_CLOSED = 0.04  # this,
_ABOVE_CHANCE = 1.5  # or so many times the share of all pairs that are edges.
_TELLING_PATHS = 100  # fewer cannot show it
_DENSE = 0.25  # from this share of edges on, chance closes too many triangles to judge by


def first_prior(cells: Cells, data: Observed, shifts: np.ndarray, dependence: Dependence) -> Prior:
    """The prior before it is learned. The (N, C) `shifts` are of the fit without any edge."""
    n = cells.n
    if n > _MOST_COLUMNS:
        return Prior(UNGROUPED, n, is_sparse=True)
    residuals = PearsonResiduals(data, shifts, np.add(*cells.tallies))
    correlations, kurtoses = residuals.correlations()
    is_pair = np.tri(n, k=-1, dtype=bool)  # each pair once, at [second, first]
    if not _are_widespread(correlations, kurtoses, is_pair, cells.size, dependence):
        return Prior(UNGROUPED, n, is_sparse=True)
    if n < _FEWEST_COLUMNS or dependence.typical > _MOST_INFLATION:
        return Prior(UNGROUPED, n)
    # Centring took a row's worth.
    same_row = residuals.same_row_products()[is_pair] * (cells.size / (cells.size - 1))
    return Prior(_group(_likenesses(correlations, same_row, is_pair), is_pair), n)


def lacks_triangles(edges: np.ndarray, n: int) -> bool:
    """Whether, by (2, edges) ends, two neighbours of one node are joined no more often than chance.

    Likeness then marks second neighbours and not edges, and their noise would pass for tiny ones.
    """
    joined = np.zeros((n, n), bool)
    joined[*edges] = joined[*edges[::-1]] = True
    neighbours = np.packbits(joined, axis=1)
    degrees = np.bincount(edges.ravel(), minlength=n)
    paths = degrees @ (degrees - 1)  # in both directions, as are the closed ones
    closed = 2 * np.bitwise_count(neighbours[edges[0]] & neighbours[edges[1]]).sum()
    density = degrees.sum() / (n * (n - 1))
    least = max(_LEAST_CLOSED, _ABOVE_CHANCE * density)
    return bool(density < _DENSE and paths > _TELLING_PATHS and closed < least * paths)


def _are_widespread(
    correlations: np.ndarray,
    kurtoses: np.ndarray,
    is_pair: np.ndarray,
    rows: float,
    dependence: Dependence,
) -> bool:
    """Whether the pairs' squared scores clearly exceed 1, which is their mean by chance."""
    squares = (rows - 1) * correlations[is_pair] ** 2
    if not dependence.is_independent:
        squares /= dependence.inflations(*np.nonzero(is_pair))
    excess = np.minimum(squares, _LARGEST_SQUARE).sum() - len(squares)
    # A squared score has the variance 2, plus the product of its columns' kurtoses over the rows.
    # Only positive products count: those within the positive kurtoses, and within the negative.
    alike = np.maximum([kurtoses, -kurtoses], 0)
    products = ((alike.sum(axis=1) ** 2).sum() - (alike**2).sum()) / 2
    variance = 2 * len(squares) + products / rows
    return bool(excess >= _CLEAR * np.sqrt(variance) and excess >= _LEAST_EXCESS * len(squares))


def _likenesses(correlations: np.ndarray, same_row: np.ndarray, is_pair: np.ndarray) -> np.ndarray:
    """(pairs,), in the order of `is_pair`, as is `same_row`. The correlations' diagonal is 0."""
    square = lower_square(correlations)
    # Without the rows paired with themselves, a pair's own chance correlation leaves no trace.
    inner = square[is_pair] - same_row
    lengths = square.diagonal()  # squared, of each profile; a pair leaves out its own correlation
    own = correlations[is_pair] ** 2
    of_second = lengths.repeat(np.arange(len(lengths))) - own
    of_first = np.broadcast_to(lengths, is_pair.shape)[is_pair] - own
    return inner / np.sqrt(of_first * of_second + 1e-12)


def _group(likenesses: np.ndarray, is_pair: np.ndarray) -> Groups:
    """By the sign of the likeness, and into levels of its size that hold equally many pairs."""
    sizes = np.abs(likenesses).round(9)  # so that rounding errors cannot break a tie
    parts = np.array_split(np.sort(sizes), _LEVELS)
    labels = 1 + np.int8(_LEVELS) * (likenesses < 0)
    for part in parts[1:]:
        labels += sizes >= part[0]
    labels[sizes == 0] = 0
    members = np.zeros(is_pair.shape, np.int8)
    members[is_pair] = labels

    typical = np.array([part.mean() for part in parts])
    levels = (typical - typical.mean()) / (typical.std() + 1e-6)
    return Groups(
        directions=np.repeat([0.0, 1.0, -1.0], [1, _LEVELS, _LEVELS]),
        levels=np.concatenate(([0], levels, levels)),
        members=members.T.ravel(),
    )
