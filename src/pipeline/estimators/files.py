"""Fitting a file, and writing the result as tables."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from pipeline.data.options import FitOptions
from pipeline.data.storage import file_digest, provenance, replacing, write_json, write_table
from pipeline.data.tables import read_table
from pipeline.data.tokens import drop_empty_rows, numbers
from pipeline.errors import DataWarning, InputError, require
from pipeline.estimators.selector import IsingSelector

_NOT_IN_XML = {code: 0x2400 + code for code in range(32)}  # control characters, as their pictures
_AS_IN_THE_SELECTOR = {
    "method",
    "gamma",
    "rule",
    "folds",
    "min_sum",
    "missing",
    "yes",
    "no",
    "missing_values",
    "exclude",
}


@dataclass(frozen=True)
class FittedFile:
    options: FitOptions
    table: pd.DataFrame
    weights: pd.Series | None
    selector: IsingSelector

    @property
    def settings(self) -> dict[str, Any]:
        path = self.options.path
        return self.options.model_dump(mode="json") | {"data_digest": path and file_digest(path)}


def fit_file(options: FitOptions) -> FittedFile:
    """Cautions are left in the selector's notes, and not raised as warnings."""
    table = _digits() if options.path is None else read_table(options.path, sheet=options.sheet)
    table = table.rename(columns=str)
    selector = IsingSelector(
        **options.model_dump(include=_AS_IN_THE_SELECTOR),
        columns=options.columns or None,
        weights="counts" if options.counts else "survey",
        n_bootstrap=options.bootstrap,
        random_state=options.seed,
    )
    try:
        weights = None
        if (column := options.counts or options.weights) is not None:
            require(column in table, f"there is no column {column!r} to take weights from")
            table = drop_empty_rows(table)
            weights, table = numbers(table, column), table.drop(columns=column)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return FittedFile(options, table, weights, selector.fit(table, sample_weight=weights))
    except InputError as error:
        raise InputError(f"{options.path or options.builtin}: {error}") from None


def _digits() -> pd.DataFrame:
    from sklearn.datasets import load_digits

    return (load_digits(as_frame=True).data > 7).astype("int8")


def write_network(fit: FittedFile, folder: Path) -> None:
    selector, settings = fit.selector, fit.settings
    tables = {"edges": selector.edges_, "nodes": selector.nodes_, "stability": selector.stability_}
    for name, table in tables.items():
        for path in folder / f"{name}.csv", folder / f"{name}.parquet":
            if table is None:
                path.unlink(missing_ok=True)  # an earlier fit's would pass for this one's
            else:
                write_table(table, path, settings)
    graph = nx.relabel_nodes(selector.to_networkx(), lambda name: name.translate(_NOT_IN_XML))
    graph.graph |= provenance(settings)
    with replacing(folder / "network.graphml") as draft:
        nx.write_graphml_xml(graph, draft)
    record = provenance(settings) | {"config": settings, "notes": selector.notes_}
    write_json(record, folder / "fit.json")
