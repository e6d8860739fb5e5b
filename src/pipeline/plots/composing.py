"""From fits or models, and what users say of their nodes, to what a figure of them shows."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.advice import counted, quoted
from pipeline.errors import require
from pipeline.estimators.annotations import node_labels, node_places
from pipeline.estimators.centrality import grouping
from pipeline.estimators.fitted import FittedNetwork
from pipeline.models import IsingModel
from pipeline.plots import placing
from pipeline.plots.names import one_line
from pipeline.plots.scenes import Edges, NetworkScene

MOST_DRAWN = 200  # nodes
_MOST_EDGES = 1000
_MOST_UNDECIDED = 150


class _Drawable(NamedTuple):
    """What a figure needs of a fit or a model."""

    names: Sequence[Hashable]
    labels: Sequence[str]
    couplings: sparse.csr_array  # (N, N), symmetric
    undecided: np.ndarray = np.empty((0, 2), int)  # (pairs, 2) positions, the lower first
    dashed: str = ""  # what the key calls those

    @classmethod
    def of(cls, fit: Any) -> "_Drawable":
        if isinstance(fit, IsingModel):
            return cls(fit.names, [str(name) for name in fit.names], fit.couplings)
        if isinstance(fit, FittedNetwork):
            return cls(fit.names, fit.labels, fit.couplings)._with_verdicts(fit.edges)
        require(
            hasattr(fit, "couplings_") and hasattr(fit, "_coding"),
            f"expected an IsingModel, or a fitted IsingSelector or IsingLasso; got {fit!r:.60}",
        )
        plain = cls(fit._coding.names, fit._coding.labels(), fit.couplings_)
        return plain._with_verdicts(fit.edges_) if hasattr(fit, "edges_") else plain

    def _with_verdicts(self, edges: pd.DataFrame) -> "_Drawable":
        if "verdict" not in edges or (edges["verdict"] == "present").all():
            return self
        ends = edges.loc[edges["verdict"] != "present", ["source", "target"]]
        index = pd.Index(self.names, tupleize_cols=False)
        return self._replace(
            undecided=np.column_stack([index.get_indexer(ends[end]) for end in ends]),
            dashed="undecided" + " or negligible" * bool((edges["verdict"] == "absent").any()),
        )


def compose(fit: Any, groups: Any = None, layout: Any = None, labels: Any = None) -> NetworkScene:
    """The arguments are `plot_network`'s."""
    networks = _networks(fit)
    first = next(iter(networks.values()))
    pooled = reduce(add, (abs(network.couplings) for network in networks.values()))
    nodes, places = _place(first.names, pooled, layout)
    edges = {title: _edges(network, nodes) for title, network in networks.items()}

    titles = None
    members = np.full(len(nodes), -1)
    if groups is not None:
        shown = grouping(groups, first.names, pooled)[nodes].remove_unused_categories()
        titles = [one_line(title) for title in shown.categories]
        members = shown.codes
    descriptions = [None] * len(first.names) if labels is None else node_labels(labels, first.names)

    remarks = []
    if len(nodes) < len(first.names):
        remarks.append(f"Shows {len(nodes)} of {len(first.names):,} nodes.")
    if left_out := max(count for _, count in edges.values()):
        order = ", undecided ones first" * bool(first.dashed)
        remarks.append(f"Leaves out {counted(left_out, 'edge')}, from the weakest up{order}.")
    return NetworkScene(
        panels={title: kept for title, (kept, _) in edges.items()},
        places=places,
        numbers=nodes + 1,
        names=[one_line(first.labels[node]) for node in nodes],
        descriptions=[descriptions[node] for node in nodes],
        groups=titles,
        members=members,
        dashed=max(network.dashed for network in networks.values()),
        remarks=remarks,
    )


def layout_table(scene: NetworkScene, names: Sequence[Hashable]) -> pd.DataFrame:
    """`names` are those of all nodes, drawn or not."""
    drawn = pd.Index(names, tupleize_cols=False)[scene.numbers - 1]
    return pd.DataFrame({"node": drawn, "x": scene.places[:, 0], "y": scene.places[:, 1]})


def node_names(fit: Any) -> Sequence[Hashable]:
    return next(iter(_networks(fit).values())).names


def strongest_nodes(couplings: sparse.csr_array, among: np.ndarray | None = None) -> np.ndarray:
    """The nodes that a figure has room for: the ends of the strongest edges, in order."""
    nodes = np.arange(couplings.shape[0]) if among is None else among
    largest = abs(couplings).max(axis=1).toarray().ravel()[nodes]
    return np.sort(nodes[np.argsort(-largest, kind="stable")[:MOST_DRAWN]])


def _networks(fit: Any) -> dict[str, _Drawable]:
    fits = fit if isinstance(fit, Mapping) else {"": fit}
    networks = {str(title): _Drawable.of(own) for title, own in fits.items()}
    require(
        len({tuple(network.names) for network in networks.values()}) == 1,
        "networks that are drawn together need the same nodes, in the same order",
    )
    return networks


def _place(
    names: Sequence[Hashable], pooled: sparse.csr_array, layout: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes to draw, and their (nodes, 2) places. `pooled` is the sum of the networks' |J|."""
    if layout is None or (isinstance(layout, str) and layout == "circle"):
        nodes = strongest_nodes(pooled)
        sizes = pooled[nodes][:, nodes].toarray()
        return nodes, placing.circle(len(nodes)) if layout else placing.arrange(sizes)
    places = node_places(layout, names)
    is_placed = np.isfinite(places).all(axis=1)
    lacking = [names[node] for node in np.flatnonzero(~is_placed).tolist()]
    require(
        not lacking or (len(names) > MOST_DRAWN and is_placed.any()),
        f"the layout has no place for {quoted(lacking)}",
    )
    nodes = strongest_nodes(pooled, np.flatnonzero(is_placed))
    shared = [names[node] for node in nodes[pd.DataFrame(places[nodes]).duplicated(keep=False)]]
    require(not shared, f"in the layout, {quoted(shared)} lie on each other")
    return nodes, places[nodes]


def _edges(network: _Drawable, nodes: np.ndarray) -> tuple[Edges, int]:
    """Those to draw among the `nodes`, and how many are left out."""
    matrix = np.triu(network.couplings[nodes][:, nodes].toarray())
    ends = np.argwhere(matrix)
    couplings = matrix[*ends.T]
    to_key = (len(network.names), 1)  # which makes one number of a pair
    is_undecided = np.isin(nodes[ends] @ to_key, network.undecided @ to_key)
    order = np.argsort(np.abs(couplings), kind="stable")
    undecided = order[is_undecided[order]][-_MOST_UNDECIDED:]
    kept = np.append(undecided, order[~is_undecided[order]])[-_MOST_EDGES:]
    return Edges(ends[kept], couplings[kept], is_undecided[kept]), len(ends) - len(kept)
