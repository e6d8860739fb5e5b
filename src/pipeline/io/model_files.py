"""A model from an edge list, or from the folder that a fit wrote."""

import json
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import InputError, require
from pipeline.io.folders import Results, require_whole, writing
from pipeline.io.readers import read_table
from pipeline.io.storage import from_text, reading_stored, write_table
from pipeline.io.table import as_table
from pipeline.io.tokens import is_number, token
from pipeline.models import IsingModel
from pipeline.models.families import GraphFamily

MODEL_RESULTS = Results("model", record=None, always=("edges.csv", "nodes.csv"))


def network_files(path: str | Path, nodes: str | Path | None = None) -> list[Path]:
    """The edge list, and then the node table if there is one. A fit's two tables go together."""
    edges = Path(path)
    require_whole(edges if edges.is_dir() else edges.parent)
    if edges.is_dir():
        edges /= _edges_to_simulate(edges)
    beside = edges.with_stem(edges.stem.replace("edges", "nodes"))
    if nodes is None and edges.stem in ("edges", "model_edges") and beside.is_file():
        nodes = beside
    return [edges] if nodes is None else [edges, Path(nodes)]


def _edges_to_simulate(folder: Path) -> str:
    """A fit's own edges predict each variable; beside them is a model that reproduces its data."""
    record = folder / "fit.json"
    if not record.is_file():
        return "edges.csv"
    with reading_stored(record):
        model = json.loads(record.read_bytes()).get("model")
    require(model is None or "failure" not in model, f"{folder}: {model and model.get('failure')}")
    return "edges.csv" if model is None else "model_edges.csv"


def read_model(
    path: str | Path,
    nodes: str | Path | None = None,
    *,
    recipe: GraphFamily | None = None,
    seed: int | np.random.SeedSequence = 0,
) -> IsingModel:
    """Read a model. Edges have `source`, `target` and `coupling`; nodes have `node` and `field`.

    `path` is an edge list, or the folder of a fit. `recipe` draws the couplings or the fields,
    where the files give none.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("links.csv").write_text("source,target,coupling\\na,b,0.5\\nb,c,-0.2\\n")
    >>> read_model("links.csv").names
    ['a', 'b', 'c']
    """
    edge_file, *node_file = network_files(path, nodes)
    edges = _read(edge_file, ("source", "target"))
    listed = _read(node_file[0], ("node",)) if node_file else pd.DataFrame({"node": []})
    require(
        not listed["node"].duplicated().any(), f"the node table of {edge_file} lists a node twice"
    )
    ends = edges[["source", "target"]].to_numpy().ravel()
    positions, names = pd.factorize(np.concatenate((listed["node"].to_numpy(object), ends)))
    require(len(names) > 1, f"{edge_file} has no edges")
    pairs = np.sort(positions[len(listed) :].reshape(-1, 2), axis=1)
    _require_none(edge_file, edges, pairs[:, 0] == pairs[:, 1], "joins a node to itself")

    recipe = recipe or GraphFamily(family="file")
    couplings, fields = recipe.draw_parameters(len(names), len(pairs), np.random.default_rng(seed))
    given = np.zeros(len(pairs))
    if "coupling" in edges:
        couplings = given = _numbers(edge_file, edges, "coupling")
    else:
        require(
            "weight" not in edges,
            f"{edge_file} has `weight`, which could be in either convention. Name the column "
            "`coupling` if it is for ±1 spins; divide it by 4 first if it is for 0/1 variables, "
            "as IsingFit's is.",
        )
        unknown = edges.columns.difference(["source", "target"]).tolist()
        require(
            not unknown,
            f"{edge_file} has {unknown} but no column `coupling`; rename or remove them",
        )
    if node_file and "field" in listed:
        fields[: len(listed)] = _numbers(node_file[0], listed, "field")
    repeated = pd.DataFrame(pairs).duplicated().to_numpy()
    same = pd.DataFrame(pairs).assign(coupling=given).duplicated().to_numpy()
    _require_none(edge_file, edges, repeated & ~same, "repeats an edge with another coupling")
    return IsingModel.from_edges(
        len(names), pairs[~repeated], couplings[~repeated], fields, names.tolist()
    )


def _read(path: Path, labels: tuple[str, ...]) -> pd.DataFrame:
    table = read_table(path, header_has=labels[0]).rename(columns=token)
    if len(table):
        columns = as_table(table).columns(range(table.shape[1]))
        table = table[~np.all([column.holds([""]) for column in columns], axis=0)]
    require(table.columns.is_unique, f"{path}: two columns have the same name")
    for label in labels:
        require(label in table, f"{path} needs a column named {label!r}")
        table[label] = [from_text(str(name).replace("\0", "").strip()) for name in table[label]]
        _require_none(path, table, (table[label] == "").to_numpy(), f"has no {label}")
    return table


def _numbers(path: Path, table: pd.DataFrame, name: str) -> np.ndarray:
    """Couplings and fields are small, so a comma in one is a decimal comma."""
    texts = [token(str(value).replace(",", ".")) for value in table[name]]
    for row, text in enumerate(texts):
        if not is_number(text):
            raise InputError(
                f"{path}: {as_table(table).locate(row)}, column {name!r}: "
                f"{table[name].iloc[row]!r} is not a number; write it like 0.25"
            )
    return np.array(texts, float)


def _require_none(path: Path, table: pd.DataFrame, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        raise InputError(f"{path}: {as_table(table).locate(int(faulty.argmax()))} {fault}")


def model_tables(model: IsingModel, names: Sequence[Hashable]) -> dict[str, pd.DataFrame]:
    """The `edges` and the `nodes` that `read_model` takes."""
    first, second, couplings = model.edges()
    labels = pd.Index(names)
    edges = {"source": labels[first], "target": labels[second], "coupling": couplings}
    nodes = {"node": labels, "field": model.fields}
    return {"edges": pd.DataFrame(edges), "nodes": pd.DataFrame(nodes)}


def write_model(model: IsingModel, names: list[str], folder: Path, config: Any) -> None:
    with writing(folder, MODEL_RESULTS) as draft:
        for name, table in model_tables(model, names).items():
            write_table(table, draft / f"{name}.csv", config)
