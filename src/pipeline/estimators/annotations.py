"""What users say about nodes: their groups, their long labels and their places in a figure."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import require
from pipeline.io.readers import read_table
from pipeline.io.storage import from_text
from pipeline.io.tokens import folded
from pipeline.preprocessing.advice import quoted
from pipeline.specs.options import listed

PREFIX = "prefix"
_STEM = re.compile(r"[^\W\d_]*")  # the letters that a name starts with

Names = Sequence[Hashable]


def node_groups(groups: Any, names: Names) -> pd.Categorical:
    """(N,), missing for a node in no group. `plot_network` lists the forms of `groups`."""
    if isinstance(groups, str) and groups == PREFIX:
        found = [_prefix(name) for name in names]
    elif isinstance(groups, Mapping) and not _is_by_node(groups, names):
        return pd.Categorical(_from_members(groups, names), list(dict.fromkeys(map(str, groups))))
    else:
        found = [_text(group) for group in _by_node(groups, names, ("group",))["group"]]
    if isinstance(groups, str | Path) and groups != PREFIX:  # typed by hand: "mood" is "Mood"
        spellings: dict[str, str] = {}
        found = [group and spellings.setdefault(_loosely(group), group) for group in found]
    return pd.Categorical(found, list(dict.fromkeys(filter(None, found))))


def node_labels(labels: Any, names: Names) -> list[str | None]:
    """(N,), None for a node without one."""
    return [_text(label) for label in _by_node(labels, names, ("label",))["label"]]


def node_places(layout: Any, names: Names) -> np.ndarray:
    """(N, 2), NaN for a node that the layout lacks."""
    if isinstance(layout, str | Path) and Path(layout).is_dir():
        layout = Path(layout) / "layout.csv"
    given = _by_node(layout, names, ("x", "y"))
    pointed = given.map(lambda value: str(value).replace(",", "."))
    places = pointed.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_wrong = (given.notna().to_numpy() & ~np.isfinite(places)).any(axis=1)
    wrong = [names[node] for node in np.flatnonzero(is_wrong).tolist()]
    require(not wrong, f"the layout's x and y must be numbers, and are not for {quoted(wrong)}")
    return places


def _prefix(name: Hashable) -> str | None:
    stem = _STEM.match(str(name).strip())
    return stem[0] if stem and stem[0] else None


def _text(value: Any) -> str | None:
    if pd.isna(value):
        return None
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value).strip() or None


def _loosely(name: Any) -> str:
    text = _text(name) if np.isscalar(name) else str(name)
    return folded(text or "")


def _is_by_node(groups: Mapping, names: Names) -> bool:
    are_single = not any(map(pd.api.types.is_list_like, groups.values()))
    return are_single and not set(map(str, groups)).isdisjoint(map(str, names))


def _from_members(groups: Mapping, names: Names) -> list[str | None]:
    found: list[str | None] = [None] * len(names)
    for group, members in groups.items():
        for member in listed(members):
            for node in _matching(member, names, group):
                require(
                    found[node] in (None, str(group)),
                    f"“{names[node]}” is in two groups, “{found[node]}” and “{group}”",
                )
                found[node] = str(group)
    return found


def _matching(member: Any, names: Names, group: Any) -> list[int]:
    """The node of that name, or else those that fit it as a pattern."""
    nodes = [node for node, name in enumerate(names) if str(name) == str(member)] or [
        node for node, name in enumerate(names) if fnmatchcase(_loosely(name), _loosely(member))
    ]
    require(
        nodes, f"the group “{group}” has “{member}”, which is none of the nodes {quoted(names)}"
    )
    return nodes


def _by_node(values: Any, names: Names, columns: tuple[str, ...]) -> pd.DataFrame:
    """A row for each node, from a file, a table, a mapping, or a sequence in the nodes' order."""
    what = " and ".join(columns)
    source = f"the table of each node's {what}"
    if isinstance(values, str | Path):
        source = str(values)
        values = read_table(values, header_has="node")
    if isinstance(values, pd.DataFrame):
        table = values.rename(columns=_loosely)
        table = table if "node" in table else table.reset_index(names="node")
        require(
            all(list(table).count(column) == 1 for column in ("node", *columns)),
            f"{source} needs the columns node, {', '.join(columns)}; it has {quoted(values)}",
        )
        keys = [from_text(key) if isinstance(key, str) else key for key in table["node"]]
        return _in_order(table[list(columns)], keys, names, source)
    require(isinstance(values, Iterable), f"cannot take each node's {what} from {values!r}")
    is_named = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    if not (is_named or isinstance(values, Mapping)):
        values = list(values)
        require(len(values) == len(names), f"got {len(values)} of {what} for {len(names)} nodes")
        values = dict(zip(names, values, strict=True))
    entries = [listed(value) for _, value in values.items()]
    require(all(len(own) == len(columns) for own in entries), f"each node needs just its {what}")
    return _in_order(pd.DataFrame(entries, columns=columns), list(values.keys()), names, source)


def _in_order(table: pd.DataFrame, keys: list, names: Names, source: str) -> pd.DataFrame:
    """Rows for other nodes are passed over, so that one file serves several fits."""
    are_apart = len(set(map(_loosely, names))) == len(names)
    spell = _loosely if are_apart else str
    wanted = pd.Index([spell(name) for name in names])
    table = table.assign(key=[spell(key) for key in keys]).drop_duplicates()
    table = table[table["key"].isin(wanted)].set_index("key")
    require(len(table), f"{source} has none of the nodes {quoted(names)}")
    twice = table.index[table.index.duplicated()]
    require(twice.empty, f"{source} has {quoted(twice)} twice, with different values")
    return table.reindex(wanted)
