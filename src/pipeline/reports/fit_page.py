"""The page about a fit, with its charts."""

from collections.abc import Callable
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import Markup

from pipeline.estimators.annotations import node_labels
from pipeline.estimators.fitted import FittedNetwork
from pipeline.plots import evidence
from pipeline.plots.composing import strongest_nodes
from pipeline.plots.names import short_labels
from pipeline.reports.analysis import Analysis
from pipeline.reports.methods import methods_paragraph, references
from pipeline.reports.page import render

_MOST_LISTED = 1000  # rows of a table on the page


def write_page(fit: Analysis, network_figure: Callable[[], str], draft: Path) -> None:
    """`network_figure` gives an SVG. It is called as late as can be, since it may have to wait."""
    network = fit.network
    edges, nodes = _labelled(fit, network.labels)
    if fit.options.labels is not None:
        nodes["label"] = [label or "" for label in node_labels(fit.options.labels, network.names)]
    charts = _charts(fit)
    for name, chart in charts.items():
        (draft / f"{name}.svg").write_text(chart, "utf-8")
    methods = methods_paragraph(fit)
    page = render(
        "fit.html",
        name=fit.source.name,
        fit=fit,
        network_figure=lambda: Markup(network_figure()),
        pictures={name: Markup(chart) for name, chart in charts.items()},
        verdicts=_count_verdicts(network),
        edges=edges.head(_MOST_LISTED),
        nodes=nodes.loc[nodes["strength"].nlargest(_MOST_LISTED).index.sort_values()],
        most_rows=evidence.MOST_ROWS,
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


def _charts(fit: Analysis) -> dict[str, str]:
    edges, nodes = _labelled(fit, short_labels(fit.network.labels))
    couplings = fit.network.couplings
    shown = strongest_nodes(couplings)
    charts = {
        "matrix": evidence.draw_matrix(
            couplings[shown][:, shown].toarray(),
            _verdict_matrix(fit.network, shown),
            nodes["node"][shown].tolist(),
        )
    }
    if len(edges):
        central = nodes.nlargest(evidence.MOST_ROWS, "strength")
        charts["centrality"] = evidence.draw_centrality(central)
    if len(edges) and fit.has_uncertainty:
        charts["intervals"] = evidence.draw_intervals(edges)
        chances = fit.network.compare_nodes(nodes=fit.nodes["node"][central.index])
        charts["node_comparisons"] = evidence.draw_node_comparisons(
            chances.to_numpy(), central["node"].tolist()
        )
    if fit.case_drop:
        charts["case_drop"] = evidence.draw_case_drop(fit.case_drop)
    if fit.check:
        charts["fit_check"] = evidence.draw_fit_check(fit.check)
    return charts


def _is_unseen(network: FittedNetwork) -> np.ndarray:
    """(N,): the nodes of whose pairs nothing is known. A wide table's `pairs` omits them."""
    selected = network.findings.selected
    return (selected.columns.stand_ins < 0) | (selected.posterior is None)


def _verdict_matrix(network: FittedNetwork, nodes: np.ndarray) -> np.ndarray | None:
    """Places in `VERDICT_COLOURS`, valid above the diagonal."""
    pairs = network.findings.evidence
    if pairs is None or network.pairs is None:
        return None
    order = pd.Index(evidence.VERDICT_COLOURS)
    is_unseen = _is_unseen(network)[nodes]
    matrix = np.where(is_unseen[:, None] | is_unseen, *order.get_indexer(["undecided", "absent"]))
    rows = pd.Index(nodes).get_indexer(pairs.first)
    columns = pd.Index(nodes).get_indexer(pairs.second)
    is_shown = (rows >= 0) & (columns >= 0)
    verdicts = network.pairs["verdict"][is_shown]
    matrix[rows[is_shown], columns[is_shown]] = order.get_indexer(verdicts)
    return matrix


def _count_verdicts(network: FittedNetwork) -> dict[str, int] | None:
    pairs = network.findings.evidence
    if pairs is None or network.pairs is None:
        return None
    is_seen = ~_is_unseen(network)
    verdicts = network.pairs["verdict"]
    total = comb(len(is_seen), 2)
    omitted = comb(is_seen.sum(), 2) - int(np.sum(is_seen[pairs.first] & is_seen[pairs.second]))
    present = int((verdicts == "present").sum())
    absent = int((verdicts == "absent").sum()) + omitted
    return {
        "total": total,
        "present": present,
        "absent": absent,
        "undecided": total - present - absent,
    }
