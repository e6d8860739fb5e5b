"""An experiment's figure: theory as lines, simulation as points with error bars."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from pipeline.models.metrics import M_STARS
from pipeline.plots.arrangement import Panel, arrange, is_number
from pipeline.plots.labels import axis_label, caption, describe_model, setting
from pipeline.plots.names import shorten
from pipeline.plots.style import styled
from pipeline.study.result_tables import Tables

_MOST_PANELS = 12
_MOST_SERIES = 24
_LINES = {"replica": "--", "local": "-"}
_MARKERS = "os^Dv<>Pph"
# seaborn's palette for the colour-blind, with darker colours for its pale pink and yellow.
_COLOURS = [
    "#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc",
    "#ca9161", "#5d3a9b", "#949494", "#000000", "#56b4e9",
]  # fmt: skip
_WIDEST_LINEAR_SPAN = 12  # an axis whose ends have a larger ratio is logarithmic
_UNBOUNDED = ("relative_error", "cpu_seconds", *M_STARS)  # measures that can span decades
_LETTERS_PER_INCH = 15  # for 9-point text
_LETTERS_OF_A_HANDLE = 7  # the width of a legend entry's symbol, in letters
_LINE_INCHES = 0.17
_LONE_AXES = (6.4, 4.0)  # the width and height of a single plot, in inches
_SHARED_AXES = (3.3, 2.8)  # the same for each of several plots
_MOST_ACROSS = 3


class _SeriesStyle(NamedTuple):
    """A series' style. Later ones are smaller and thinner, so that overlaps stay visible."""

    colour: Any
    marker: str
    size: float
    width: float


def plot_experiment(
    tables: Tables,
    models: Mapping[str, Mapping[str, Any]],
    measures: Sequence[str],
    x: str | None = None,
    log: Collection[str] | None = None,
) -> Figure:
    """Draw the figure of one experiment.

    `models` has the keys of each graph. The other arguments are the experiment's `figure` section.
    """
    table = tables.m_star if measures[0] in M_STARS else tables.means
    thresholds = {part["labels"].get("threshold") for part in tables.parts}
    if "threshold" not in table and len(thresholds) == 1 and any(thresholds):
        table = table.assign(threshold=thresholds.pop())  # for the titles
    panels = arrange(tables, table, x)
    has_c0 = "c0" in table and table["c0"].notna().any()
    if has_c0 and "precision" in measures and all(panel.x == "lam" for panel in panels):
        measures = list(dict.fromkeys([*measures, "c0"]))
    series = list(dict.fromkeys(label for panel in panels for label in panel.table["_series"]))
    styles = _series_styles(series[:_MOST_SERIES])
    note = caption(table, measures, has_c0 and ("c0" in measures or table["c"].notna().any()))
    if len(panels) > _MOST_PANELS or len(series) > _MOST_SERIES:
        panels = panels[:_MOST_PANELS]
        note += f" Only {_MOST_PANELS} panels of {_MOST_SERIES} curves fit; the tables have all."

    across = min(len(panels), _MOST_ACROSS) if len(measures) == 1 else 1
    side_by_side = across * len(measures)
    each_width, height = _LONE_AXES if side_by_side == 1 else _SHARED_AXES
    width = each_width * side_by_side
    down = ceil(len(panels) / across)
    with sns.axes_style("ticks"), styled([*series, *models]):
        handles = _legend_handles(styles, set(table.dropna(how="all", subset=measures)["source"]))
        letters = [len(str(handle.get_label())) + _LETTERS_OF_A_HANDLE for handle in handles]
        letters_across = width * _LETTERS_PER_INCH
        columns = (
            len(handles)
            if sum(letters) <= letters_across
            else max(1, int(letters_across // max(letters)))
        )
        legend_height = 0.15 + 0.2 * ceil(len(handles) / columns)
        lines = textwrap.wrap(note, int(letters_across * 9 / 8))  # the caption is in 8 points
        heights = [height * down, legend_height, 0.1 + _LINE_INCHES * len(lines)]
        figure = Figure((width, sum(heights)), layout="constrained")
        body, legend, foot = figure.subfigures(3, height_ratios=heights, squeeze=False).ravel()
        strips = body.subfigures(down, across, squeeze=False).ravel()
        for strip, panel in zip(strips, panels, strict=False):
            title = _title(panel, models)
            title = textwrap.fill(title, int(width / across * _LETTERS_PER_INCH))
            strip.suptitle(title.replace("\xa0", " "), x=0.01, ha="left", size=9)
            _draw_panel(strip, panel.table, panel.x, measures, styles, log)
        legend.legend(
            handles=handles, loc="center", ncols=columns, frameon=False, columnspacing=1.2
        )
        foot.text(0.01, 0.95, "\n".join(lines), va="top", size=8, color="0.25")
    return figure


def _series_styles(series: list[str]) -> dict[str, _SeriesStyle]:
    count = len(series)
    colours = _COLOURS if count <= len(_COLOURS) else sns.color_palette("husl", count)
    sizes = np.linspace(min(3.5 + 1.5 * count, 8), 3.5, count)
    widths = np.linspace(min(0.6 + 0.6 * count, 2.2), 0.8, count)
    return {
        label: _SeriesStyle(
            colours[place], _MARKERS[place % len(_MARKERS)], sizes[place], widths[place]
        )
        for place, label in enumerate(series)
    }


def _title(panel: Panel, models: Mapping[str, Mapping[str, Any]]) -> str:
    """Return a panel's title: the model, and each setting that the whole panel shares."""
    table = panel.table
    model = models[panel.graph]
    axes = [key for key, value in model.items() if value is None]
    is_scaled = "lam_scale" in table and table["lam_scale"].notna().all()
    shared = [
        setting(key, table[key].iloc[0])
        for key in ("N", "M", *axes, "lam_scale" if is_scaled else "lam", "threshold")
        if key in table and key not in panel.placed
        if table[key].nunique() == 1 and table[key].notna().all()
    ]
    parts = [describe_model(model), *shared, panel.name]
    if "c0" in table and table["c"].notna().any() and table["c0"].nunique() == 1:
        parts.append(f"c₀ = {table['c0'].max():.2f}")
    title = f"{shorten(panel.graph)}: " * (len(models) > 1) + ", ".join(filter(None, parts))
    return title.replace(" = ", "\xa0=\xa0")  # no line breaks there


def _draw_panel(
    strip: FigureBase,
    panel: pd.DataFrame,
    x: str,
    measures: Sequence[str],
    styles: dict[str, _SeriesStyle],
    log: Collection[str] | None,
) -> None:
    grid = strip.subplots(1, len(measures), squeeze=False).ravel()
    on_scale = is_number(panel[x])
    panel = panel.sort_values(x, kind="stable") if on_scale else panel.astype({x: str})
    for axes, measure in zip(grid, measures, strict=True):
        for label, style in styles.items():
            _draw_series(axes, panel[panel["_series"] == label], x, measure, style)
        if panel[measure].isna().all():
            axes.text(0.5, 0.5, "no values; see the tables", ha="center", transform=axes.transAxes)
        if measure == "c0":
            _draw_bound(axes, panel["c0_bound"])
        axes.set(xlabel=axis_label(x), ylabel=axis_label(measure))
        if not on_scale:
            setp(axes.get_xticklabels(), rotation=30, ha="right", rotation_mode="anchor")
        elif _is_logarithmic(panel[x], None if log is None else "x" in log):
            axes.set_xscale("log")
            _plain_log_ticks(axes.xaxis, panel[x])
        unasked = None if measure in _UNBOUNDED else measure == "c0"
        if _is_logarithmic(panel[measure], unasked if log is None else "y" in log):
            axes.set_yscale("log")
            _plain_log_ticks(axes.yaxis, panel[measure])
        sns.despine(ax=axes)


def _draw_series(axes: Axes, rows: pd.DataFrame, x: str, measure: str, style: _SeriesStyle) -> None:
    sources = rows.dropna(subset=measure)["source"].unique()
    for source in sources:
        part = rows[rows["source"] == source]
        if source != "simulation":
            marker = "_" if part[x].nunique() == 1 else ""
            axes.plot(
                part[x],
                part[measure],
                _LINES[source],
                color=style.colour,
                lw=style.width,
                marker=marker,
            )
            continue
        axes.errorbar(
            part[x],
            part[measure],
            part[f"{measure}_se"],
            color=style.colour,
            marker=style.marker,
            ls=":" if len(sources) == 1 and is_number(part[x]) else "none",
            ms=style.size,
            mfc="none",
            lw=1,
            zorder=3,
        )
        if "failures" in part:
            failed = part[part["failures"] > 0]
            axes.plot(failed[x], failed[measure], "x", color="black", ms=5, mew=0.8, zorder=4)


def _draw_bound(axes: Axes, bounds: pd.Series) -> None:
    if bounds.nunique() == 1:
        bound = bounds.max()
        axes.axhline(bound, color="black", lw=0.8)
        along = axes.get_yaxis_transform()
        axes.text(0.03, bound, f"lower bound, {bound:.2f}", transform=along, va="bottom", size=8)


def _is_logarithmic(values: pd.Series, asked: bool | None) -> bool:
    if asked is not None:
        return asked and values.gt(0).any()
    return values.min() > 0 and values.max() > _WIDEST_LINEAR_SPAN * values.min()


def _plain_log_ticks(axis: Axis, values: pd.Series) -> None:
    """Label a logarithmic axis in plain text, since matplotlib's own labels need mathtext."""
    span = values.max() / values[values > 0].min()
    steps = (1,) if span > 100 else (1, 2, 5) if span > 10 else (1, 1.5, 2, 3, 4, 5, 6, 8)
    raised = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

    def label(value: float, _: int) -> str:
        if values.max() < 1e5 and values[values > 0].min() >= 1e-3:
            return f"{value:g}"
        digit, exponent = map(float, f"{value:.1e}".split("e"))
        return f"{digit:g}×" * (digit != 1) + "10" + f"{exponent:.0f}".translate(raised)

    axis.set(
        major_locator=LogLocator(subs=steps),
        major_formatter=FuncFormatter(label),
        minor_formatter=NullFormatter(),
    )


def _legend_handles(styles: dict[str, _SeriesStyle], sources: set[str]) -> list[Line2D]:
    handles = [
        Line2D(
            [],
            [],
            color=style.colour,
            marker=style.marker,
            ms=style.size,
            mfc="none",
            lw=1,
            label=label,
        )
        for label, style in styles.items()
    ]
    theories = [
        Line2D([], [], color="black", ls=style, lw=1.1, label=f"{name} theory")
        for name, style in _LINES.items()
        if name in sources
    ]
    if theories:
        handles.append(
            Line2D([], [], color="black", marker="o", mfc="none", ls="none", label="simulation")
        )
    return handles + theories
