"""How well estimated neighbourhoods match a model."""

from typing import Any

import numpy as np
from scipy import sparse

from pipeline.models.model import IsingModel

NEGLIGIBLE = 1e-8  # a coefficient counts above this
NODE_METRICS = ("precision", "recall", "rss", "false_positives")
GRAPH_METRICS = tuple(
    f"{name}_{rule}"
    for rule in ("and", "or")
    for name in ("edge_precision", "edge_recall", "exact")
)


def share(part: Any, whole: Any) -> np.ndarray:
    """part / whole, and 1 where there was nothing to get wrong."""
    return np.where(whole > 0, part / np.maximum(whole, 1), 1.0)


def connected_mean(recalls: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The mean over nodes (the first axis) that have a neighbour; 1 if none has."""
    return share(recalls[degrees > 0].sum(axis=0), np.count_nonzero(degrees))


def score(
    model: IsingModel, estimate: sparse.csr_array, nodes: np.ndarray | None = None
) -> dict[str, float]:
    """Means over `nodes` (default: all), whose regressions are the rows of `estimate`.

    The whole-graph metrics need every node, and are NaN otherwise.
    """
    n, truth = model.n, model.couplings
    rows = np.repeat(np.arange(n), np.diff(estimate.indptr))
    counted = np.abs(estimate.data) > NEGLIGIBLE
    rows, columns, values = (
        rows[counted],
        estimate.indices[counted].astype(np.int64),
        estimate.data[counted],
    )
    true_rows = np.repeat(np.arange(n), model.degrees)
    places, correct = _find(true_rows * n + truth.indices, rows * n + columns)
    errors = truth.data.copy()
    errors[places[correct]] -= values[correct]
    hits, false = np.bincount(rows[correct], minlength=n), np.bincount(rows[~correct], minlength=n)
    rss = np.bincount(true_rows, errors**2, n) + np.bincount(
        rows[~correct], values[~correct] ** 2, n
    )

    chosen = slice(None) if nodes is None else nodes
    degrees = model.degrees[chosen]
    scores = {
        "precision": share(hits, hits + false)[chosen].mean(),
        "recall": connected_mean(share(hits[chosen], degrees), degrees),
        "rss": rss[chosen].mean(),
        "false_positives": false[chosen].mean(),
    } | dict.fromkeys(GRAPH_METRICS, np.nan)
    if len(degrees) == n:
        mutual = _find(np.sort(rows * n + columns), columns * n + rows)[1]
        for rule, edges in ("and", mutual / 2), ("or", 1 - mutual / 2):
            found, right, true = edges.sum(), edges[correct].sum(), truth.nnz / 2
            scores[f"edge_precision_{rule}"] = share(right, found)
            scores[f"edge_recall_{rule}"] = share(right, true)
            scores[f"exact_{rule}"] = right == found == true
    return {name: float(value) for name, value in scores.items()}


def _find(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.searchsorted(ordered, keys)
    return places, np.append(ordered, -1)[places] == keys
