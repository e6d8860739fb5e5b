"""A fit as tables, a graph file and a record."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.estimators.centrality import compare_nodes
from pipeline.io.model_files import model_tables
from pipeline.io.storage import provenance, write_json, write_table
from pipeline.reports.fit_report import FitReport
from pipeline.reports.page import render
from pipeline.selection.node_sums import MEASURES

_MOST_COMPARED = 200  # nodes, the strongest

# Control characters become their pictures, and what else XML forbids the replacement character.
_NOT_IN_XML = {code: 0x2400 + code for code in range(32)} | dict.fromkeys(
    (*range(0xD800, 0xE000), 0xFFFE, 0xFFFF), 0xFFFD
)


def write_network_tables(fit: FitReport, draft: Path) -> None:
    result = fit.result
    settings = fit.settings
    in_both_formats = {
        "edges": result.edges,
        "pairs": result.pairs,
        "stability": result.stability,
        "nodes": fit.nodes,
    }
    for name, table in in_both_formats.items():
        if table is not None:
            write_table(table, draft / f"{name}.csv", settings)
            write_table(table, draft / f"{name}.parquet", settings)
    if fit.has_uncertainty:
        write_table(_node_comparisons(fit), draft / "node_comparisons.csv", settings)
    if fit.case_drop:
        write_table(fit.case_drop.correlations, draft / "case_drop.csv", settings)
    (draft / "network.graphml").write_text(_graphml(fit), "utf-8")


def write_model_tables(fit: FitReport, draft: Path) -> None:
    if fit.model is not None:
        for name, table in model_tables(fit.model, fit.model.names).items():
            write_table(table, draft / f"model_{name}.csv", fit.settings)


def write_record(fit: FitReport, draft: Path) -> None:
    """Write fit.json. Its `failure` keeps `read_model` from taking the network for the model."""
    check = fit.check and fit.check.summary.drop(columns="what").to_dict("index")
    record = provenance(fit.settings) | {
        "config": fit.settings,
        "model": {"failure": fit.failure} if fit.model is None else {"check": check},
        "notes": [*fit.cautions, *fit.result.notes],
        "cautions": fit.cautions,
    }
    if fit.case_drop:
        record["cs_coefficients"] = fit.case_drop.coefficients.to_dict()
    write_json(record, draft / "fit.json")


def _node_comparisons(fit: FitReport) -> pd.DataFrame:
    """A row for each pair, with the stronger node first."""
    nodes = fit.nodes.nlargest(_MOST_COMPARED, "strength")["node"].to_numpy()
    first, second = np.triu_indices(len(nodes), 1)
    chances = {
        measure: compare_nodes(fit.result, measure, nodes).to_numpy()[first, second]
        for measure in MEASURES
    }
    return pd.DataFrame({"node": nodes[first], "other": nodes[second]} | chances)


def _graphml(fit: FitReport) -> str:
    network = fit.result.selected.network
    names = [str(name).translate(_NOT_IN_XML) for name in fit.result.names]
    labels = [label.translate(_NOT_IN_XML) for label in fit.result.labels]
    is_repeat = pd.Index(names).duplicated()  # as names can be once they are translated
    ids = [f"{name} ({node + 1})" if is_repeat[node] else name for node, name in enumerate(names)]
    sources = [ids[node] for node in network.first]
    targets = [ids[node] for node in network.second]
    return render(
        "network.graphml",
        provenance=provenance(fit.settings),
        nodes=zip(ids, names, labels, network.fields.tolist(), strict=True),
        edges=zip(sources, targets, network.couplings.tolist(), strict=True),
    )
