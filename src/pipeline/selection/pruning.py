"""A search for the most probable graph among candidate edges, on a quadratic model of the loss.

Each node keeps its Hessian swept on the edges that are in (Goodnight 1979), so that the evidence
for any candidate, in or out, can be read off, and a change costs one rank-one update at each end.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.selection.likelihood import Expansion, expand
from pipeline.selection.network import Network
from pipeline.selection.prior import Prior, log_bayes_factor
from pipeline.selection.refit import eliminate_field
from pipeline.solvers import Sample

_STAGES = 12
_MOST_PASSES = 40


class Evidence(NamedTuple):
    """For each candidate, given the other edges that are in."""

    included: np.ndarray
    scores: np.ndarray  # the log-likelihood of its coupling J is score · J − precision · J²/2
    precisions: np.ndarray


class _Layout(NamedTuple):
    starts: np.ndarray
    edges: np.ndarray
    owners: np.ndarray  # each entry's node
    entries: np.ndarray  # each edge's two entries


def prune(sample: Sample, candidates: Network, included: np.ndarray, prior: Prior) -> Evidence:
    """Change `included` until every edge's posterior odds agree with whether it is in."""
    rows, edges = candidates.as_rows()
    owners = np.repeat(np.arange(sample.n), rows.sizes)
    layout = _Layout(rows.starts, edges, owners, np.argsort(edges, kind="stable").reshape(-1, 2))
    evidence = Evidence(included.copy(), *np.empty((2, len(included))))
    local = expand(sample, rows, hessians=True)
    _search(local, layout, rows.values, sample.node_sizes, prior, prior.ridge, evidence)
    return evidence


@kernel
def _search(
    local: Expansion,
    layout: _Layout,
    values: np.ndarray,
    sizes: np.ndarray,
    prior: Prior,
    ridge: float,
    evidence: Evidence,
) -> None:
    for node in range(len(sizes)):
        eliminate_field(local, layout.starts, node, sizes[node])
        _fill_targets(local, layout.starts, node, values, ridge)
    for entry, edge in enumerate(layout.edges):
        if evidence.included[edge]:
            _sweep(local, layout, entry)
    for stage in range(1, _MOST_PASSES):
        # The weakest edges go first, so that those which stood in for them can recover.
        settled = stage >= _STAGES
        changes = 0
        for edge in range(len(evidence.included)):
            odds, z_squared = _weigh(local, layout, edge, prior, ridge, evidence)
            if evidence.included[edge]:
                change = odds < 1.0 and (settled or z_squared < 0.1 * stage * stage)
            else:
                change = settled and odds > 1.1  # the margin prevents cycles
            if change:
                _sweep(local, layout, layout.entries[edge, 0])
                _sweep(local, layout, layout.entries[edge, 1])
                evidence.included[edge] = not evidence.included[edge]
                changes += 1
        if settled and not changes:
            break


@inline
def _fill_targets(
    local: Expansion, starts: np.ndarray, node: int, values: np.ndarray, ridge: float
) -> None:
    """Put u of ½ J'HJ − u'J where the field's row and column were, and the ridge into H."""
    size, matrix = starts[node + 1] - starts[node] + 1, local.hessians[local.corners[node] :]
    for a in range(1, size):
        target = -local.gradients[starts[node] + node + a]
        for b in range(1, size):
            target += matrix[a * size + b] * values[starts[node] + b - 1]
        matrix[a] = matrix[a * size] = target
        matrix[a * size + a] += ridge


@inline
def _locate(local: Expansion, layout: _Layout, entry: int) -> tuple[int, int, int]:
    node = layout.owners[entry]
    begin = layout.starts[node]
    return local.corners[node], layout.starts[node + 1] - begin + 1, entry - begin + 1


@helper
def _sweep(local: Expansion, layout: _Layout, entry: int) -> None:
    """Move one variable in or out. The diagonal is negative for those that are in."""
    corner, size, a = _locate(local, layout, entry)
    pivot_row = local.hessians[corner + a * size :]
    pivot = pivot_row[a]
    for b in range(size):
        if b != a:
            row = local.hessians[corner + b * size :]
            ratio = row[a] / pivot
            for c in range(size):
                row[c] -= ratio * pivot_row[c]
            row[a] = ratio if pivot > 0.0 else -ratio
    for c in range(size):
        pivot_row[c] /= abs(pivot)
    pivot_row[a] = -1.0 / pivot


@inline
def _weigh(
    local: Expansion, layout: _Layout, edge: int, prior: Prior, ridge: float, evidence: Evidence
) -> tuple[float, float]:
    """An edge's posterior odds, and its squared Wald statistic.

    The two ends see the same rows, so their evidence is averaged and not added. Rows in which the
    other end was imputed carry none.
    """
    score = precision = 0.0
    for end in range(2):
        entry = layout.entries[edge, end]
        corner, size, a = _locate(local, layout, entry)
        diagonal, target = local.hessians[corner + a * size + a], local.hessians[corner + a]
        if diagonal < 0.0:
            diagonal, target = -1.0 / diagonal, -target / diagonal
        score += 0.5 * local.overlaps[entry] * target
        precision += 0.5 * local.overlaps[entry] * max(diagonal - ridge, 0.0)
    evidence.scores[edge], evidence.precisions[edge] = score, precision
    odds = 0.0
    for k in range(len(prior.means)):
        factor = log_bayes_factor(score, precision, prior.means[k], prior.variances[k])
        odds += np.exp(prior.log_odds[k] + factor)
    return odds, score * score / (precision + ridge)
