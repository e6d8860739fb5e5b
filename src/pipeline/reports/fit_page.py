"""The page about a fit, with its figures."""

from collections.abc import Iterator
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.estimators.annotations import node_labels
from pipeline.estimators.centrality import compare_nodes
from pipeline.estimators.result import NetworkResult
from pipeline.io.storage import write_table
from pipeline.plots.charts import VERDICT_COLOURS
from pipeline.plots.drawing import draw_network
from pipeline.plots.names import short_labels
from pipeline.plots.network_data import layout_table, network_data, strongest_nodes
from pipeline.plots.style import styled
from pipeline.reports import figures
from pipeline.reports.fit_report import FitReport
from pipeline.reports.methods import methods_paragraph, references
from pipeline.reports.page import render

_MOST_LISTED = 1000  # rows of a table on the page


def write_network_figures(fit: FitReport, draft: Path) -> None:
    """Write the network with its layout, and every chart that does not need the model."""
    options = fit.options
    data = network_data(fit.result, options.node_groups, options.layout, options.labels)
    write_table(layout_table(data, fit.result.names), draft / "layout.csv", fit.settings)
    figures.write_figure(draw_network(data), draft / "network", fit.settings, figures.FOR_PRINT)
    with styled(fit.result.labels):
        for name, figure in _charts(fit):
            figures.write_figure(figure, draft / name, fit.settings)


def write_page(fit: FitReport, draft: Path) -> None:
    """Write the report, which embeds the figures that are in the `draft` folder."""
    result = fit.result
    edges, nodes = _labelled(fit, result.labels)
    if fit.options.labels is not None:
        nodes["label"] = [label or "" for label in node_labels(fit.options.labels, result.names)]
    methods = methods_paragraph(fit)
    page = render(
        "fit.html",
        name=fit.name,
        fit=fit,
        pictures=figures.embedded_figures(draft),
        verdicts=_count_verdicts(result),
        edges=edges.head(_MOST_LISTED),
        nodes=nodes.loc[nodes["strength"].nlargest(_MOST_LISTED).index.sort_values()],
        most_rows=figures.MOST_ROWS,
        in_matrix=len(strongest_nodes(result.couplings)),
        methods=methods,
        references=references(methods),
    )
    (draft / "report.html").write_text(page, "utf-8")


def _labelled(fit: FitReport, labels: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The edges, the strongest first, and the nodes, with `labels` in place of their names."""
    pairs = fit.result.network
    index = pd.Index(labels)
    edges = fit.result.edges.assign(source=index[pairs.first], target=index[pairs.second])
    return edges.sort_values("coupling", key=abs, ascending=False), fit.nodes.assign(node=labels)


def _charts(fit: FitReport) -> Iterator[tuple[str, Figure]]:
    """Each chart that this fit has, with the name of its file."""
    result = fit.result
    edges, nodes = _labelled(fit, short_labels(result.labels))
    shown = strongest_nodes(result.couplings)
    couplings = result.couplings[shown][:, shown].toarray()
    verdicts = _verdict_matrix(result, shown)
    yield "matrix", figures.couplings_figure(couplings, verdicts, nodes["node"][shown].tolist())

    central = nodes.nlargest(figures.MOST_ROWS, "strength")
    if len(edges):
        yield "centrality", figures.centrality_figure(central)
    if len(edges) and fit.has_uncertainty:
        yield "intervals", figures.intervals_figure(edges)
        probabilities = compare_nodes(result, nodes=fit.nodes["node"][central.index]).to_numpy()
        labels = central["node"].tolist()
        yield "node_comparisons", figures.node_comparisons_figure(probabilities, labels)
    if fit.case_drop:
        yield "case_drop", figures.case_drop_figure(fit.case_drop)


def _is_unseen(result: NetworkResult) -> np.ndarray:
    """(N,): the nodes of whose pairs nothing is known. A wide table's `pairs` omits them."""
    selected = result.selected
    return (selected.columns.stand_ins < 0) | (selected.posterior is None)


def _verdict_matrix(result: NetworkResult, nodes: np.ndarray) -> np.ndarray | None:
    """(K, K): above the diagonal, each pair's verdict as a position in `VERDICT_COLOURS`."""
    pairs = result.evidence
    if pairs is None or result.pairs is None:
        return None
    order = pd.Index(VERDICT_COLOURS)
    is_unseen = _is_unseen(result)[nodes]
    matrix = np.where(is_unseen[:, None] | is_unseen, *order.get_indexer(["undecided", "absent"]))
    rows = pd.Index(nodes).get_indexer(pairs.first)
    columns = pd.Index(nodes).get_indexer(pairs.second)
    is_shown = (rows >= 0) & (columns >= 0)
    verdicts = result.pairs["verdict"][is_shown]
    matrix[rows[is_shown], columns[is_shown]] = order.get_indexer(verdicts)
    return matrix


def _count_verdicts(result: NetworkResult) -> dict[str, int] | None:
    judge, pairs = result.judge, result.evidence
    if judge is None or pairs is None or result.pairs is None:
        return None
    is_seen = ~_is_unseen(result)
    verdicts = result.pairs["verdict"]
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
