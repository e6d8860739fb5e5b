"""The folder of a comparison of groups."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from pipeline.comparison.networks import Comparison
from pipeline.comparison.significance import LEVEL
from pipeline.comparison.testing import Differences
from pipeline.io.folders import writing
from pipeline.io.storage import provenance, write_json, write_table
from pipeline.plots.drawing import draw_network
from pipeline.plots.fit_charts import axis_labels
from pipeline.plots.names import pair_label, shorten
from pipeline.plots.network_data import layout_table, network_data
from pipeline.reports import figures
from pipeline.reports.comparison_methods import comparison_paragraph, comparison_references
from pipeline.reports.contents import COMPARE_RESULTS
from pipeline.reports.page import render
from pipeline.reports.source import Source

_MOST_DRAWN = 20  # differences in a panel
_MOST_LISTED = 500  # rows of a table on the page
_LONGEST_GROUP = 24  # characters, in a figure


class _Tables(NamedTuple):
    """The tables of some tests, by the names of their files."""

    pairs: pd.DataFrame
    nodes: pd.DataFrame
    strengths: pd.DataFrame
    centrality: pd.DataFrame

    @classmethod
    def of(cls, tests: Differences) -> "_Tables":
        return cls(tests.pairs, tests.nodes, tests.strengths, tests.centrality)

    def labelled(self, labels: list[str]) -> "_Tables":
        """Keep the tested rows, in order of their p-values, and give each a `label`."""
        label = dict(zip(self.nodes["node"], labels, strict=False))
        ends = zip(self.pairs["source"], self.pairs["target"], strict=True)
        tables = (
            self.pairs.assign(label=[pair_label(label[one], label[other]) for one, other in ends]),
            self.nodes.assign(label=[label[node] for node in self.nodes["node"]]),
            self.strengths.assign(label="global strength"),
            self.centrality.assign(label=[label[node] for node in self.centrality["node"]]),
        )
        return _Tables(*(own.dropna().sort_values("p_value", kind="stable") for own in tables))

    def of_measure(self, measure: str) -> pd.DataFrame:
        return self.centrality[self.centrality["measure"] == measure]


def p_text(p: float) -> str:
    """Format a p-value, with more digits if three would round it down to the level."""
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.{3 if (round(p, 3) <= LEVEL) == (p <= LEVEL) else 5}f}"


def write_comparison(source: Source, result: Comparison, folder: Path) -> None:
    """Fit each group's network, and write the folder."""
    options = source.options
    networks = result._networks
    prefix = "" if result.interaction else f"{result.sizes.index.name} = "
    titled = {f"{prefix}{group}": own for group, own in networks.items()}
    data = network_data(
        titled, options.node_groups, options.layout, options.labels, options.hide_undecided
    )
    drawn = {"networks": draw_network(data, log_odds=options.log_odds)}
    drawn |= _difference_figures(result, axis_labels(result._groups.dataset.coding, options.labels))
    names = next(iter(networks.values())).names
    paragraph = comparison_paragraph(result)
    with writing(folder, COMPARE_RESULTS) as draft:
        _write_tables(source, result, paragraph, draft)
        write_table(layout_table(data, names), draft / "layout.csv", source.settings)
        for name, figure in drawn.items():
            figures.write_figure(figure, draft / name, source.settings, figures.FOR_PRINT)
        page = render(
            "comparison.html",
            name=source.name,
            result=result,
            factors=[factor.name for factor in result._groups.factors],
            networks=networks,
            options=options,
            pictures=figures.embedded_figures(draft),
            tables=_Tables.of(result).labelled(result.labels),
            crossed=result.interaction and _Tables.of(result.interaction).labelled(result.labels),
            paragraph=paragraph,
            references=comparison_references(paragraph),
            most_listed=_MOST_LISTED,
            level=LEVEL,
            p_text=p_text,
        )
        (draft / "report.html").write_text(page, "utf-8")


def _write_tables(source: Source, result: Comparison, paragraph: str, draft: Path) -> None:
    settings = source.settings
    tables = _Tables.of(result)._asdict()
    if result.interaction:
        crossed = _Tables.of(result.interaction)._asdict()
        tables |= {f"interaction_{name}": table for name, table in crossed.items()}
    for name in "edges", "nodes":
        own = {group: getattr(network, name) for group, network in result._networks.items()}
        tables[f"group_{name}"] = pd.concat(own, names=["group", None]).reset_index("group")
    for name, table in tables.items():
        write_table(table, draft / f"{name}.csv", settings)
    record = provenance(settings) | {
        "config": settings,
        **_p_values(result),
        "interaction": result.interaction and _p_values(result.interaction),
        "sizes": {str(group): int(size) for group, size in result.sizes.items()},
        "notes": result.notes,
        "cautions": result.cautions,
        "methods": paragraph,
    }
    write_json(record, draft / "compare.json")


def _p_values(tests: Differences) -> dict[str, float]:
    return {"p_value": tests.p_value, "strength_p_value": tests.strength_p_value}


def _difference_figures(result: Comparison, labels: list[str]) -> Iterator[tuple[str, Figure]]:
    tables = _Tables.of(result).labelled(labels)
    yield "differences", _figure({"coupling": tables.pairs, "field": tables.nodes})
    yield (
        "centrality",
        _figure(
            {
                "strength": tables.of_measure("strength"),
                "expected influence": tables.of_measure("expected_influence"),
            }
        ),
    )
    if result.interaction:
        tables = _Tables.of(result.interaction).labelled(labels)
        strengths = pd.concat([tables.strengths, tables.of_measure("strength")])
        yield "interaction", _figure({"coupling": tables.pairs, "strength": strengths})


def _figure(tables: dict[str, pd.DataFrame]) -> Figure:
    return figures.differences_figure([_panel(what, table) for what, table in tables.items()])


def _panel(what: str, table: pd.DataFrame) -> figures.Differences:
    """The contrast is named on each line, or in the title if there is only one."""
    contrasts = [
        f"{shorten(row.group, _LONGEST_GROUP)} minus {shorten(row.reference, _LONGEST_GROUP)}"
        for row in table.itertuples()
    ]
    title = f"difference in {what}"
    table = table.head(_MOST_DRAWN)
    labels = table["label"].tolist()
    if len(set(contrasts)) > 1:
        labels = [f"{label} ({own})" for label, own in zip(labels, contrasts, strict=False)]
    else:
        title += f"\n{contrasts[0]}"
    return figures.Differences(title, labels, table, (table["p_adjusted"] <= LEVEL).to_numpy())
