"""Tightening the bound on a few suspects, when the rows have collapsed to patterns.

ℓ' is then a function of the pattern. It is fitted by least squares on more and more features whose
correlation with a column can be counted: a constant, the margin, and then splits. A split is the
sign of what the fit so far leaves, which can be packed like a column. This is orthogonal matching
pursuit, and as for a line, the remainder's mean size bounds the error of every gradient.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, load, magnitude, put, splat, store, total
from pipeline.solvers.checks.suspects import Suspects
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, Rows
from pipeline.solvers.patterns import MOST_COLUMNS, Patterns, expand_flags
from pipeline.spins.mismatches import count_differences

CONSTANT, LINE = range(2)  # the first two features; the second is the margin
_MOST_FEATURES = 16
_LEAST_NORM = 1e-6  # of what a feature adds to the earlier ones; less would magnify rounding
# Timed, in counts of one packed column: evaluating the rows, and summing one suspect over them.
# A split costs one for each pattern and each suspect, and about four splits are needed.
_ROWS_COST = 600
_SUSPECT_COST = 16
_USUAL_SPLITS = 4


class Features(NamedTuple):
    """F is the most features. A recipe writes a function of the pattern in the raw features."""

    correlations: np.ndarray  # (F, N), of each raw feature · s_target with each suspect
    values: np.ndarray  # (F, patterns): a raw feature, then made orthonormal under the weights
    recipes: np.ndarray  # (F, F), of those
    remainder: np.ndarray  # (patterns,), weight · (ℓ' − the fit)
    fit: np.ndarray  # (F,), its recipe


def allocate_features(width: int) -> Features:
    return Features(
        correlations=np.empty((_MOST_FEATURES, width)),
        values=np.empty((_MOST_FEATURES, 1 << MOST_COLUMNS)),
        recipes=np.empty((_MOST_FEATURES, _MOST_FEATURES)),
        remainder=np.empty(1 << MOST_COLUMNS),
        fit=np.empty(_MOST_FEATURES),
    )


@inline
def narrow_suspects(
    gram: Gram,
    target: int,
    columns: np.ndarray,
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

    The correlations of the first two features must be in place. Returns how many suspects are
    left, and whether that settles it: none is, or one is certain to violate.
    """
    weights = collapsed.weights
    for p in range(len(weights)):
        put(features.remainder, p, at(terms, (SLOPE, p)))
        put(features.values, (CONSTANT, p), 1.0)
        put(features.values, (LINE, p), at(terms, (MARGIN, p)))
    for k in range(_MOST_FEATURES):
        put(features.fit, k, 0.0)

    budget = _ROWS_COST + _SUSPECT_COST * found
    for k in range(_MOST_FEATURES):
        if k > LINE:
            if len(columns) == 0 or budget <= _USUAL_SPLITS << len(columns):
                break
            budget -= found + (1 << len(columns))
            _choose_split(features, k, len(weights))
            expand_flags(gram.bits, target, columns, features.values[k], patterns)
            for s in range(found):
                column = gram.bits[at(suspects.columns, s)]
                mismatches = count_differences(patterns.column, column)
                put(features.correlations, (k, s), 1.0 - 2.0 / gram.m * mismatches)
        reach = _fit_feature(features, k, weights)
        # Without a split this is hardly better than the line that left these suspects.
        if k > LINE or (k == LINE and reach <= tol):
            found, is_certain = _drop_cleared(suspects, found, features, k + 1, lam, reach, tol)
            if is_certain or found == 0:
                return found, True
    return found, False


@inline
def _choose_split(features: Features, k: int, count: int) -> None:
    # Pattern 0 gets +1, because the padding rows have that pattern and must stay clear.
    is_first_low = at(features.remainder, 0) < 0.0
    for p in range(count):
        is_low = at(features.remainder, p) < 0.0
        put(features.values, (k, p), 1.0 if is_low == is_first_low else -1.0)


@inline
def _fit_feature(features: Features, k: int, weights: np.ndarray) -> float:
    """Make feature k orthonormal (Gram–Schmidt), add it to the fit, and return the new reach."""
    _, values, recipes, remainder, fit = features
    vectors = range(0, len(weights), 8)
    for raw in range(k + 1):
        put(recipes, (k, raw), 1.0 if raw == k else 0.0)
    for earlier in range(k):
        products = splat(0.0)
        for p in vectors:
            products += load(weights, p) * load(values, (k, p)) * load(values, (earlier, p))
        overlap = total(products)
        for p in vectors:
            store(values, (k, p), load(values, (k, p)) - overlap * load(values, (earlier, p)))
        for raw in range(earlier + 1):
            put(recipes, (k, raw), at(recipes, (k, raw)) - overlap * at(recipes, (earlier, raw)))

    squares = products = sizes = splat(0.0)
    for p in vectors:
        squares += load(weights, p) * load(values, (k, p)) * load(values, (k, p))
        products += load(remainder, p) * load(values, (k, p))
    norm = np.sqrt(total(squares))
    scale = 1.0 / norm if norm > _LEAST_NORM else 0.0
    factor = scale * total(products)
    for p in vectors:
        store(values, (k, p), scale * load(values, (k, p)))
        store(remainder, p, load(remainder, p) - factor * load(weights, p) * load(values, (k, p)))
        sizes += magnitude(load(remainder, p))
    for raw in range(k + 1):
        put(recipes, (k, raw), scale * at(recipes, (k, raw)))
        put(fit, raw, at(fit, raw) + factor * at(recipes, (k, raw)))
    return total(sizes)


@inline
def _drop_cleared(
    suspects: Suspects,
    found: int,
    features: Features,
    count: int,
    lam: float,
    reach: float,
    tol: float,
) -> tuple[int, bool]:
    """Estimate from `count` features. Returns how many are left, and if one surely violates."""
    kept = 0
    is_certain = False
    for s in range(found):
        column = at(suspects.columns, s)
        gradient = 0.0
        for raw in range(count):
            gradient += at(features.fit, raw) * at(features.correlations, (raw, s))
        excess = abs(gradient) - lam * at(suspects.scales, column)
        if excess > -reach:
            put(suspects.columns, kept, column)
            put(suspects.gradients, kept, gradient)
            for raw in range(count):
                put(features.correlations, (raw, kept), at(features.correlations, (raw, s)))
            kept += 1
            is_certain |= excess > reach + tol
    return kept, is_certain
