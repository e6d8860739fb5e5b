"""The page about a fit, with its figures."""

from collections.abc import Iterator
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.data.storage import write_table
from pipeline.estimators.annotations import node_labels
from pipeline.estimators.fitted import FittedNetwork
from pipeline.plots.charts import VERDICT_COLOURS
from pipeline.plots.drawing import draw_network
from pipeline.plots.names import short_labels
from pipeline.plots.network_data import layout_table, network_data, strongest_nodes
from pipeline.plots.style import styled
from pipeline.reports import figures
from pipeline.reports.analysis import Analysis
from pipeline.reports.methods import methods_paragraph, references
from pipeline.reports.page import render

_MOST_LISTED = 1000  # rows of a table on the page


def write_network_figures(fit: Analysis, draft: Path) -> None:
    """Write the network with its layout, and every chart that does not need the model."""
    options = fit.options
    data = network_data(fit.network, options.node_groups, options.layout, options.labels)
    write_table(layout_table(data, fit.network.names), draft / "layout.csv", fit.settings)
    figures.write_figure(draw_network(data), draft / "network", fit.settings, figures.FOR_PRINT)
    with styled(fit.network.labels):
        for name, figure in _charts(fit):
            figures.write_figure(figure, draft / name, fit.settings)


def write_page(fit: Analysis, draft: Path) -> None:
    """Write the report, which embeds the figures that are in the `draft` folder."""
    network = fit.network
    edges, nodes = _labelled(fit, network.labels)
    if fit.options.labels is not None:
        nodes["label"] = [label or "" for label in node_labels(fit.options.labels, network.names)]
    methods = methods_paragraph(fit)
    page = render(
        "fit.html",
        name=fit.name,
        fit=fit,
        pictures=figures.embedded_figures(draft),
        verdicts=_count_verdicts(network),
        edges=edges.head(_MOST_LISTED),
        nodes=nodes.loc[nodes["strength"].nlargest(_MOST_LISTED).index.sort_values()],
        most_rows=figures.MOST_ROWS,
        in_matrix=len(strongest_nodes(network.couplings)),
        methods=methods,
        references=references(methods),
    )
    (draft / "report.html").write_text(page, "utf-8")


def _labelled(fit: Analysis, labels: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The edges, the strongest first, and the nodes, with `labels` in place of their names."""
    network = fit.findings.selected.network
    index = pd.Index(labels)
    edges = fit.network.edges.assign(source=index[network.first], target=index[network.second])
    return edges.sort_values("coupling", key=abs, ascending=False), fit.nodes.assign(node=labels)


def _charts(fit: Analysis) -> Iterator[tuple[str, Figure]]:
    """Each chart that this fit has, with the name of its file."""
    network = fit.network
    edges, nodes = _labelled(fit, short_labels(network.labels))
    shown = strongest_nodes(network.couplings)
    couplings = network.couplings[shown][:, shown].toarray()
    verdicts = _verdict_matrix(network, shown)
    yield "matrix", figures.couplings_figure(couplings, verdicts, nodes["node"][shown].tolist())

    central = nodes.nlargest(figures.MOST_ROWS, "strength")
    if len(edges):
        yield "centrality", figures.centrality_figure(central)
    if len(edges) and fit.has_uncertainty:
        yield "intervals", figures.intervals_figure(edges)
        probabilities = network.compare_nodes(nodes=fit.nodes["node"][central.index]).to_numpy()
        labels = central["node"].tolist()
        yield "node_comparisons", figures.node_comparisons_figure(probabilities, labels)
    if fit.case_drop:
        yield "case_drop", figures.case_drop_figure(fit.case_drop)


def _is_unseen(network: FittedNetwork) -> np.ndarray:
    """(N,): the nodes of whose pairs nothing is known. A wide table's `pairs` omits them."""
    selected = network.findings.selected
    return (selected.columns.stand_ins < 0) | (selected.posterior is None)


def _verdict_matrix(network: FittedNetwork, nodes: np.ndarray) -> np.ndarray | None:
    """(K, K): above the diagonal, each pair's verdict as a position in `VERDICT_COLOURS`."""
    pairs = network.findings.evidence
    if pairs is None or network.pairs is None:
        return None
    order = pd.Index(VERDICT_COLOURS)
    is_unseen = _is_unseen(network)[nodes]
    matrix = np.where(is_unseen[:, None] | is_unseen, *order.get_indexer(["undecided", "absent"]))
    rows = pd.Index(nodes).get_indexer(pairs.first)
    columns = pd.Index(nodes).get_indexer(pairs.second)
    is_shown = (rows >= 0) & (columns >= 0)
    verdicts = network.pairs["verdict"][is_shown]
    matrix[rows[is_shown], columns[is_shown]] = order.get_indexer(verdicts)
    return matrix


def _count_verdicts(network: FittedNetwork) -> dict[str, int] | None:
    judge, pairs = network.findings.judge, network.findings.evidence
    if judge is None or pairs is None or network.pairs is None:
        return None
    is_seen = ~_is_unseen(network)
    verdicts = network.pairs["verdict"]
    total = comb(len(is_seen), 2)
    omitted = comb(is_seen.sum(), 2) - int(np.sum(is_seen[pairs.first] & is_seen[pairs.second]))
    present = int((verdicts == "present").sum())
    absent = int((verdicts == "absent").sum()) + omitted - judge.unlisted_undecided()
    return {
        "total": total,
        "present": present,
        "absent": absent,
        "undecided": total - present - absent,
    }
