"""The figures of the reports: which charts each one has, its size in inches, and its files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline import __version__
from pipeline.estimators.case_drop import CaseDrop
from pipeline.generative.fit_check import FitCheck
from pipeline.io.storage import digest
from pipeline.plots import charts
from pipeline.plots.colours import MUTED, NEGATIVE, POSITIVE
from pipeline.plots.names import pair_label
from pipeline.plots.style import POINTS_PER_INCH, save, styled, text_width

MOST_ROWS = 40  # of edges or nodes in one chart
FOR_PRINT = ("svg", "png", "pdf")

_WIDTH = 8.0
_ROW_HEIGHT = 0.172
_AXIS_HEIGHT = 0.5  # of an x axis, with its ticks and its title
_LEAST_PANEL = 2.1  # A figure widens for long labels, rather than make its panels narrower.
_LEAST_SIDE = 2.0  # of a matrix
_SIDE_PER_NODE = 0.14
_LEGEND_WIDTH = 1.8  # to the right of a matrix


def write_figure(
    figure: Figure, path: Path, settings: dict[str, Any], formats: Sequence[str] = ("svg",)
) -> None:
    """Write a file for each format. Like the tables, they say which settings they came from."""
    creator = f"ising-select {__version__}, config_digest {digest(settings)}"
    for suffix in formats:
        save(figure, path.with_suffix(f".{suffix}"), creator)


def embedded_figures(folder: Path) -> dict[str, Markup]:
    """The folder's SVG files by name, as elements of a page. matplotlib has escaped their text."""
    files = {path.stem: path.read_text("utf-8") for path in folder.glob("*.svg")}
    return {name: Markup(text[text.index("<svg") :]) for name, text in files.items()}


@styled()
def couplings_figure(
    couplings: np.ndarray, verdicts: np.ndarray | None, labels: Sequence[str]
) -> Figure:
    figure, axes = _matrix_axes(labels)
    charts.plot_couplings(axes, couplings, verdicts, labels)
    return figure


@styled()
def node_comparisons_figure(probabilities: np.ndarray, labels: Sequence[str]) -> Figure:
    figure, axes = _matrix_axes(labels)
    charts.plot_node_comparisons(axes, probabilities, labels)
    return figure


@styled()
def intervals_figure(edges: pd.DataFrame) -> Figure:
    """The `edges` run from strong to weak. Of many, an evenly spaced selection is shown."""
    shown = edges.iloc[np.unique(np.linspace(0, len(edges) - 1, MOST_ROWS).round().astype(int))]
    labels = list(map(pair_label, shown["source"], shown["target"]))
    figure, (left, right) = _row_axes(labels, panels=2)
    colours = _sign_colours(shown["coupling"])
    charts.plot_estimates(left, shown, "coupling", colours, "coupling, with its 95% interval")
    charts.add_01_scale(left)
    if "probability" in shown:
        by_verdict = shown["verdict"].map(charts.VERDICT_COLOURS)
        charts.plot_shares(right, shown["probability"], by_verdict.tolist())
    else:
        charts.plot_shares(right, shown["inclusion"], [MUTED])
    charts.label_rows(left, labels)
    return figure


@styled()
def centrality_figure(nodes: pd.DataFrame) -> Figure:
    labels = nodes["node"].tolist()
    measures = ["strength", "expected_influence", "bridge_strength"]
    figure, panels = _row_axes(labels, panels=len(measures))
    for axes, measure in zip(panels, measures, strict=True):
        charts.plot_estimates(axes, nodes, measure, [POSITIVE], measure.replace("_", " "))
        charts.add_01_scale(axes)
    charts.label_rows(panels[0], labels)
    return figure


@styled()
def case_drop_figure(result: CaseDrop) -> Figure:
    figure = Figure((_WIDTH, 3.2), layout="constrained")
    charts.plot_case_drop(figure.subplots(), result)
    return figure


@styled()
def fit_check_figure(check: FitCheck) -> Figure:
    figure = Figure((_WIDTH, 6.4), layout="constrained")
    means, pairs, sums, triplets = figure.subplots(2, 2, gridspec_kw={"hspace": 0.06}).flat
    charts.plot_agreement(means, check.means, "Prevalence, by variable")
    charts.plot_agreement(pairs, check.correlations, "Correlation, by pair")
    charts.plot_sum_scores(sums, check.row_sums)
    charts.plot_agreement(triplets, check.triplets, "Three-way correlation, by triplet")
    return figure


class Differences(NamedTuple):
    """One panel of differences between groups."""

    title: str
    labels: list[str]
    table: pd.DataFrame  # with `difference` and its interval
    is_significant: np.ndarray  # after allowing for the number of tests


def differences_figure(panels: Sequence[Differences]) -> Figure:
    with styled(text for panel in panels for text in (*panel.title.splitlines(), *panel.labels)):
        titles = _widest([line for panel in panels for line in panel.title.splitlines()], size=10)
        width = sum(_widest(panel.labels) + max(_LEAST_PANEL, titles) for panel in panels)
        height = _AXIS_HEIGHT + 0.2 * (max(len(panel.labels) for panel in panels) + 1)
        figure = Figure((max(_WIDTH, width), height), layout="constrained")
        for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
            signed = _sign_colours(panel.table["difference"])
            colours = np.where(panel.is_significant, signed, MUTED).tolist()
            charts.plot_estimates(axes, panel.table, "difference", colours, panel.title)
            charts.label_rows(axes, panel.labels)
    return figure


def _matrix_axes(labels: Sequence[str]) -> tuple[Figure, Axes]:
    """Square axes that grow with the number of nodes, centred with their labels and legend."""
    margin = _widest(labels) + 0.2
    side = min(_WIDTH - margin - _LEGEND_WIDTH, _LEAST_SIDE + _SIDE_PER_NODE * len(labels))
    side = max(side, _LEAST_SIDE)
    width = max(_WIDTH, margin + side + _LEGEND_WIDTH)
    height = margin + side + 0.1
    left = (width + margin - side - _LEGEND_WIDTH) / 2
    figure = Figure((width, height))
    return figure, figure.add_axes((left / width, margin / height, side / width, side / height))


def _row_axes(labels: Sequence[str], panels: int) -> tuple[Figure, list[Axes]]:
    """Panels side by side, with room for a row for each label and for two x axes."""
    width = max(_WIDTH, _widest(labels) + panels * _LEAST_PANEL)
    figure = Figure((width, 2 * _AXIS_HEIGHT + _ROW_HEIGHT * len(labels)), layout="constrained")
    return figure, list(figure.subplots(1, panels, gridspec_kw={"wspace": 0.05}))


def _widest(texts: Sequence[str], size: float = charts.LABEL_SIZE) -> float:
    return max(map(text_width, texts)) * size / POINTS_PER_INCH


def _sign_colours(values: pd.Series) -> list[str]:
    return [POSITIVE if value > 0 else NEGATIVE for value in values]
