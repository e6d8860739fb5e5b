"""The result tables, gathered from the jobs' files; docs/results.md describes the columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from pipeline.data.storage import reading_stored, write_table
from pipeline.models.metrics import GRAPH_METRICS, NODE_METRICS

Part = Mapping[str, Any]  # a job's `path` and `m_values`, and the labels of its rows

_KEYS = ["experiment", "graph", "N", "M", "lam", "loss", "source"]
_LABELS = [*_KEYS, "alpha", "c", "fit_fields"]
_METRICS = [*NODE_METRICS, *GRAPH_METRICS]
_SUMMARIES = [column for name in _METRICS for column in (name, f"{name}_se")]


def gather(parts: list[Part]) -> dict[str, pd.DataFrame]:
    """The tables `runs`, `theory` and `comparison`, in an order that no batching affects."""
    runs = _stack([part for part in parts if part["source"] == "simulation"], ["seed", *_METRICS])
    theory = _stack(
        [part for part in parts if part["source"] != "simulation"], ["caveats", "c0", "c0_bound"]
    )
    cells = runs.groupby(_LABELS, dropna=False, sort=False)
    means, errors = cells[_METRICS].mean(), cells[_METRICS].sem().add_suffix("_se")
    simulated = pd.concat((means, errors, cells.size().rename("seeds")), axis=1).reset_index()
    both = pd.concat(
        [table for table in (simulated, theory) if len(table)] or [simulated], ignore_index=True
    )
    comparison = both.reindex(columns=[*_LABELS, *_SUMMARIES, "seeds", "caveats"])
    comparison = comparison.astype({"seeds": "Int64", "caveats": "string"}).fillna({"caveats": ""})
    return {
        "runs": runs.drop(columns="source"),
        "theory": theory,
        "comparison": comparison.sort_values(_KEYS, ignore_index=True),
    }


def with_complexity(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    constants = tables["theory"][[*_KEYS, "c0", "c0_bound"]]
    return (
        tables["comparison"].merge(constants, "left", _KEYS)
        if len(constants)
        else tables["comparison"].assign(c0=np.nan)
    )


def write_tables(parts: list[Part], paths: Mapping[str, str], config: Any) -> None:
    """`paths` are named like runs_parquet."""
    tables = gather(parts)
    for name, path in paths.items():
        write_table(tables[name.partition("_")[0]], path, config)


def _stack(parts: list[Part], always: list[str]) -> pd.DataFrame:
    records = []
    for part in parts:
        with reading_stored(part["path"]):
            stored = (
                pq.ParquetFile(part["path"], page_checksum_verification=True).read().to_pylist()
            )
        labels = {key: part.get(key) for key in _LABELS}
        records += [labels | {part["m_key"]: part["m_values"][row["M"]]} | row for row in stored]
    table = pd.DataFrame(records)
    table = table.reindex(columns=list(dict.fromkeys([*_LABELS, *table.columns, *always])))
    table = table.astype(dict.fromkeys(("lam", "alpha", "c"), float))
    return table.sort_values([*_KEYS, *({"seed"} & set(always))], ignore_index=True)
