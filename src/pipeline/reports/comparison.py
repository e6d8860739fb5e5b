"""The folder of a comparison of groups."""

from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from pipeline.comparison.groups import GroupTests, fit_groups
from pipeline.comparison.significance import DRAWS, LEVEL
from pipeline.estimators.result import NetworkResult
from pipeline.io.folders import writing
from pipeline.io.storage import provenance, write_json, write_table
from pipeline.plots.drawing import draw_network
from pipeline.plots.names import pair_label, short_labels, shorten
from pipeline.plots.network_data import layout_table, network_data
from pipeline.reports import figures
from pipeline.reports.contents import COMPARE_RESULTS
from pipeline.reports.page import render
from pipeline.reports.source import Source

_MOST_DRAWN = 20  # differences in a panel
_MOST_LISTED = 500  # rows of a table on the page
_LONGEST_GROUP = 14  # characters, in the figure


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def write_comparison(source: Source, result: GroupTests, folder: Path) -> None:
    """Fit each group's network, and write the folder."""
    options = source.options
    networks = fit_groups(result, source.random())
    titled = {f"{result.sizes.index.name} = {group}": own for group, own in networks.items()}
    data = network_data(titled, options.node_groups, options.layout, options.labels)
    drawn = {
        "networks": draw_network(data),
        "differences": figures.differences_figure(_difference_panels(result)),
    }
    names = next(iter(networks.values())).names
    pairs, nodes = _labelled(result, result.labels)
    with writing(folder, COMPARE_RESULTS) as draft:
        _write_tables(source, result, networks, draft)
        write_table(layout_table(data, names), draft / "layout.csv", source.settings)
        for name, figure in drawn.items():
            figures.write_figure(figure, draft / name, source.settings, figures.FOR_PRINT)
        page = render(
            "comparison.html",
            name=source.name,
            result=result,
            networks=networks,
            options=options,
            pictures=figures.embedded_figures(draft),
            pairs=pairs,
            nodes=nodes,
            most_listed=_MOST_LISTED,
            level=LEVEL,
            draws=DRAWS,
            p_text=p_text,
        )
        (draft / "report.html").write_text(page, "utf-8")


def _write_tables(
    source: Source, result: GroupTests, networks: dict[Hashable, NetworkResult], draft: Path
) -> None:
    settings = source.settings
    tables = {"pairs": result.pairs, "nodes": result.nodes, "strengths": result.strengths}
    for name in "edges", "nodes":
        own = {group: getattr(network, name) for group, network in networks.items()}
        tables[f"group_{name}"] = pd.concat(own, names=["group", None]).reset_index("group")
    for name, table in tables.items():
        write_table(table, draft / f"{name}.csv", settings)
    record = provenance(settings) | {
        "config": settings,
        "p_value": result.p_value,
        "strength_p_value": result.strength_p_value,
        "sizes": {str(group): int(size) for group, size in result.sizes.items()},
        "notes": result.notes,
        "cautions": result.cautions,
    }
    write_json(record, draft / "compare.json")


def _labelled(result: GroupTests, labels: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tested pairs and nodes, in order of their p-values, each with a `label`."""
    label = dict(zip(result.nodes["node"], labels, strict=False))
    ends = zip(result.pairs["source"], result.pairs["target"], strict=True)
    pairs = result.pairs.assign(
        label=[pair_label(label[source], label[target]) for source, target in ends]
    )
    nodes = result.nodes.assign(label=result.nodes["node"].map(label))
    return pairs.dropna().sort_values("p_value"), nodes.dropna().sort_values("p_value")


def _difference_panels(result: GroupTests) -> list[figures.Differences]:
    pairs, nodes = _labelled(result, short_labels(result.labels))
    return [
        _difference_panel(result, pairs.head(_MOST_DRAWN), "coupling"),
        _difference_panel(result, nodes.head(_MOST_DRAWN), "field"),
    ]


def _difference_panel(result: GroupTests, table: pd.DataFrame, what: str) -> figures.Differences:
    """The two groups are named on each line, unless there are no others."""
    contrasts = [
        f"{shorten(row.group, _LONGEST_GROUP)} minus {shorten(row.reference, _LONGEST_GROUP)}"
        for row in table.itertuples()
    ]
    title = f"difference in {what}"
    labels = table["label"].tolist()
    if len(result.sizes) > 2:
        labels = [f"{label} ({own})" for label, own in zip(labels, contrasts, strict=True)]
    else:
        title += f" ({shorten(result.sizes.index.name)}: {contrasts[0]})"
    return figures.Differences(title, labels, table, (table["p_adjusted"] <= LEVEL).to_numpy())
