"""A tighter screening bound for a few KKT candidates, when the rows are collapsed to patterns.

The loss's slope ℓ' is then a function of the pattern. It is fitted by least squares on a growing
set of features whose correlation with a column can be found by counting bits: a constant, the
margin, and then *splits*. A split is the sign of the current fit's residual, which can be packed
like a column. This is orthogonal matching pursuit. As in `linear_bound`, the mean absolute residual
bounds the error of every gradient.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.jit.lanes import at, load, magnitude, put, splat, store, total
from pipeline.solvers.checks.kkt_candidates import KKTCandidates
from pipeline.solvers.gram import Gram
from pipeline.solvers.objective import MARGIN, SLOPE, NodeRows
from pipeline.solvers.patterns import MOST_COLUMNS, Patterns, expand_flags
from pipeline.spins.mismatches import count_differences

CONSTANT, LINE = range(2)  # the first two features; the second is the margin
_MOST_FEATURES = 16
_LEAST_NORM = 1e-6  # an orthogonalised feature with a smaller norm would magnify rounding
# These measured costs are in units of counting the bits of one packed column. The first is that of
# evaluating the loss on all rows, and the second that of one candidate's exact gradient. A split
# costs one unit for each pattern and each candidate, and about four splits are needed.
_ROWS_COST = 600
_CANDIDATE_COST = 16
_USUAL_SPLITS = 4


class Features(NamedTuple):
    """The state of the matching pursuit, for at most F features.

    A *raw* feature is the constant, the margin or a split, before it is orthogonalised.
    """

    correlations: np.ndarray  # (F, N) each raw feature · s_target, correlated with each candidate
    values: np.ndarray  # (F, patterns) the features, made orthonormal under the weights
    loadings: np.ndarray  # (F, F) each orthonormal feature as a combination of the raw ones
    remainder: np.ndarray  # (patterns,) weight · (ℓ' − the fit)
    fit: np.ndarray  # (F,) the fit as a combination of the raw features


def allocate_features(width: int) -> Features:
    return Features(
        correlations=np.empty((_MOST_FEATURES, width)),
        values=np.empty((_MOST_FEATURES, 1 << MOST_COLUMNS)),
        loadings=np.empty((_MOST_FEATURES, _MOST_FEATURES)),
        remainder=np.empty(1 << MOST_COLUMNS),
        fit=np.empty(_MOST_FEATURES),
    )


@inline
def narrow_candidates(
    gram: Gram,
    target: int,
    columns: np.ndarray,
    collapsed: NodeRows,
    terms: np.ndarray,
    patterns: Patterns,
    features: Features,
    candidates: KKTCandidates,
    found: int,
    lam: float,
    tol: float,
) -> tuple[int, bool]:
    """Refine the candidates' gradients by splits, while that is cheaper than reading the rows.

    The correlations of the first two features must already be filled in. Returns the number of
    candidates that remain, and whether the check is decided: either none remains, or one is certain
    to violate the KKT conditions.
    """
    weights = collapsed.weights
    for p in range(len(weights)):
        put(features.remainder, p, at(terms, (SLOPE, p)))
        put(features.values, (CONSTANT, p), 1.0)
        put(features.values, (LINE, p), at(terms, (MARGIN, p)))
    for k in range(_MOST_FEATURES):
        put(features.fit, k, 0.0)

    budget = _ROWS_COST + _CANDIDATE_COST * found
    for k in range(_MOST_FEATURES):
        if k > LINE:
            if len(columns) == 0 or budget <= _USUAL_SPLITS << len(columns):
                break
            budget -= found + (1 << len(columns))
            _choose_split(features, k, len(weights))
            expand_flags(gram.bits, target, columns, features.values[k], patterns)
            for s in range(found):
                column = gram.bits[at(candidates.columns, s)]
                mismatches = count_differences(patterns.column, column)
                put(features.correlations, (k, s), 1.0 - 2.0 / gram.m * mismatches)
        bound = _fit_feature(features, k, weights)
        # Without a split, the bound is hardly tighter than the linear one that left these
        # candidates.
        if k > LINE or (k == LINE and bound <= tol):
            found, is_certain = _drop_ruled_out(candidates, found, features, k + 1, lam, bound, tol)
            if is_certain or found == 0:
                return found, True
    return found, False


@inline
def _choose_split(features: Features, k: int, count: int) -> None:
    # Pattern 0 gets +1, because the padding rows have that pattern and their bits must stay 0.
    is_first_low = at(features.remainder, 0) < 0.0
    for p in range(count):
        is_low = at(features.remainder, p) < 0.0
        put(features.values, (k, p), 1.0 if is_low == is_first_low else -1.0)


@inline
def _fit_feature(features: Features, k: int, weights: np.ndarray) -> float:
    """Make feature k orthonormal (Gram–Schmidt), add it to the fit, and return the new bound."""
    _, values, loadings, remainder, fit = features
    vectors = range(0, len(weights), 8)
    for raw in range(k + 1):
        put(loadings, (k, raw), 1.0 if raw == k else 0.0)
    for earlier in range(k):
        products = splat(0.0)
        for p in vectors:
            products += load(weights, p) * load(values, (k, p)) * load(values, (earlier, p))
        overlap = total(products)
        for p in vectors:
            store(values, (k, p), load(values, (k, p)) - overlap * load(values, (earlier, p)))
        for raw in range(earlier + 1):
            put(loadings, (k, raw), at(loadings, (k, raw)) - overlap * at(loadings, (earlier, raw)))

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
        put(loadings, (k, raw), scale * at(loadings, (k, raw)))
        put(fit, raw, at(fit, raw) + factor * at(loadings, (k, raw)))
    return total(sizes)


@inline
def _drop_ruled_out(
    candidates: KKTCandidates,
    found: int,
    features: Features,
    count: int,
    lam: float,
    bound: float,
    tol: float,
) -> tuple[int, bool]:
    """Estimate the gradients from `count` features, and drop the candidates that are ruled out.

    Returns the number that remain, and whether one of them is certain to violate.
    """
    kept = 0
    is_certain = False
    for s in range(found):
        column = at(candidates.columns, s)
        gradient = 0.0
        for raw in range(count):
            gradient += at(features.fit, raw) * at(features.correlations, (raw, s))
        excess = abs(gradient) - lam * at(candidates.scales, column)
        if excess > -bound:
            put(candidates.columns, kept, column)
            put(candidates.gradients, kept, gradient)
            for raw in range(count):
                put(features.correlations, (raw, kept), at(features.correlations, (raw, s)))
            kept += 1
            is_certain |= excess > bound + tol
    return kept, is_certain
