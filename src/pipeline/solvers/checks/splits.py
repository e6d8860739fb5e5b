"""Tightening the bound on a few suspects, when the rows have collapsed to patterns.

ℓ' is then a function of the pattern. It is fitted by least squares on more and more features whose
correlation with a column can be counted: a constant, the margin, and then splits. A split is the
sign of what the fit so far leaves, which can be packed like a column. This is orthogonal matching
pursuit, and as for a line, the remainder's mean size bounds the error of every gradient.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import aligned_empty, at, load, magnitude, put, splat, store, total
from pipeline.solvers.checks.suspects import Suspects
from pipeline.solvers.gram import Gram, correlation
from pipeline.solvers.objective import MARGIN, SLOPE, Rows
from pipeline.solvers.patterns import MOST_COLUMNS, Patterns, expand_flags
from pipeline.spins.mismatches import count_differences

_MOST_FEATURES = 16
_LEAST_NORM = 1e-6  # of what a feature adds to the earlier ones; less would magnify rounding
# Timed, in counts of one packed column: evaluating the rows, and summing one suspect over them.
# A split costs one for each pattern and each suspect, and about four splits are needed.
_ROWS_COST = 600
_SUSPECT_COST = 16
_USUAL_SPLITS = 4


class Features(NamedTuple):
    values: np.ndarray  # (features, patterns), orthonormal under the patterns' shares
    correlations: np.ndarray  # (features, N), of each feature · s_target with each suspect
    remainder: np.ndarray  # (patterns,), share · (ℓ' − the fit)


def allocate_features(width: int) -> Features:
    block = aligned_empty((_MOST_FEATURES + 1, 1 << MOST_COLUMNS))
    return Features(block[1:], np.empty((_MOST_FEATURES, width)), block[0])


@inline
def narrow_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    collapsed: Rows,
    terms: np.ndarray,
    patterns: Patterns,
    features: Features,
    suspects: Suspects,
    found: int,
    lam: float,
    tol: float,
) -> tuple[int, bool]:
    """Estimate the suspects' gradients ever better, while that is cheaper than reading the rows.

    Returns how many suspects are left, and whether that settles it: none is, or one is certain.
    """
    shares = collapsed.weights
    for p in range(len(shares)):
        put(features.remainder, p, at(terms, (SLOPE, p)))
    for s in range(found):
        put(suspects.gradients, s, 0.0)
    budget = _ROWS_COST + _SUSPECT_COST * found
    for k in range(_MOST_FEATURES):
        listed = suspects.columns[:found]
        if k < 2:
            _add_line_feature(gram, target, columns, beta, terms, len(shares), listed, features, k)
        elif len(columns) and budget > _USUAL_SPLITS << len(columns):
            budget -= found + (1 << len(columns))
            _add_split(gram, target, columns, patterns, len(shares), listed, features, k)
        else:
            break
        reach = _fit_feature(features, k, shares, listed, suspects.gradients)
        found, is_certain = _drop_cleared(suspects, found, lam, reach, tol)
        if is_certain or found == 0:
            return found, True
    return found, False


@inline
def _add_line_feature(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    beta: np.ndarray,
    terms: np.ndarray,
    count: int,
    listed: np.ndarray,
    features: Features,
    k: int,
) -> None:
    """Feature 0 is the constant, and feature 1 the margin."""
    for p in range(count):
        put(features.values, (k, p), at(terms, (MARGIN, p)) if k else 1.0)
    for j in listed:
        value = 0.0 if k else correlation(gram, target, j)
        for a in range(len(columns) if k else 0):
            if at(beta, a) != 0.0:
                value += at(beta, a) * correlation(gram, at(columns, a), j)
        put(features.correlations, (k, j), value)


@inline
def _add_split(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    patterns: Patterns,
    count: int,
    listed: np.ndarray,
    features: Features,
    k: int,
) -> None:
    # Pattern 0 gets +1, because the padding rows have that pattern and must stay clear.
    is_first_low = at(features.remainder, 0) < 0.0
    for p in range(count):
        is_low = at(features.remainder, p) < 0.0
        put(features.values, (k, p), 1.0 if is_low == is_first_low else -1.0)
    expand_flags(gram.bits, target, columns, features.values[k], patterns)
    for j in listed:
        mismatches = count_differences(patterns.column, gram.bits[j])
        put(features.correlations, (k, j), 1.0 - 2.0 / gram.m * mismatches)


@inline
def _fit_feature(
    features: Features, k: int, shares: np.ndarray, listed: np.ndarray, gradients: np.ndarray
) -> float:
    """Make feature k orthonormal (Gram–Schmidt), add it to the fit, and return the new reach."""
    values, correlations, remainder = features
    vectors = range(0, len(shares), 8)
    for earlier in range(k):
        products = splat(0.0)
        for p in vectors:
            products += load(shares, p) * load(values, (k, p)) * load(values, (earlier, p))
        overlap = total(products)
        for p in vectors:
            store(values, (k, p), load(values, (k, p)) - overlap * load(values, (earlier, p)))
        for j in listed:
            correlations[k, j] -= overlap * at(correlations, (earlier, j))

    squares = products = sizes = splat(0.0)
    for p in vectors:
        squares += load(shares, p) * load(values, (k, p)) * load(values, (k, p))
        products += load(remainder, p) * load(values, (k, p))
    norm = np.sqrt(total(squares))
    scale = 1.0 / norm if norm > _LEAST_NORM else 0.0
    factor = scale * total(products)
    for p in vectors:
        store(values, (k, p), scale * load(values, (k, p)))
        store(remainder, p, load(remainder, p) - factor * load(shares, p) * load(values, (k, p)))
        sizes += magnitude(load(remainder, p))
    for s, j in enumerate(listed):
        correlations[k, j] *= scale
        gradients[s] += factor * at(correlations, (k, j))
    return total(sizes)


@inline
def _drop_cleared(
    suspects: Suspects, found: int, lam: float, reach: float, tol: float
) -> tuple[int, bool]:
    """Returns how many are left, and whether one of them is certain to violate."""
    kept = 0
    is_certain = False
    for s in range(found):
        column = at(suspects.columns, s)
        gradient = at(suspects.gradients, s)
        excess = abs(gradient) - lam * at(suspects.scales, column)
        put(suspects.columns, kept, column)
        put(suspects.gradients, kept, gradient)
        kept += excess > -reach
        is_certain |= excess > reach + tol
    return kept, is_certain
