"""An experiment's figure: theory as lines, simulation as points with error bars."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from pipeline.plots.style import shorten, styled

_MOST_ROWS = 12
_METRICS = {"precision": "precision", "recall": "recall", "rss": "RSS"}
_SYMBOLS = {"N": "N", "M": "M", "lam": "λ", "alpha": "α = M/N", "c": "c = M/ln N"}
_LINES = {"replica": "--", "local": "-"}
_MARKERS = "os^Dv<>P"


def plot_comparison(table: pd.DataFrame) -> Figure:
    """`table` has one experiment's comparison rows, with the theory's `c0` and `c0_bound`."""
    with sns.axes_style("ticks"), styled():
        table, x, series = _arrange(table)
        panels = list(table.groupby("panel", sort=False))
        with_c0 = x == "lam" and table["c0"].notna().any()
        rows = min(len(panels), _MOST_ROWS)
        figure = Figure((3.1 * (3 + with_c0), 2.5 * rows + 0.8), layout="constrained")
        colours = sns.color_palette("colorblind" if len(series) <= 10 else "husl", len(series))
        strips = figure.subfigures(rows, squeeze=False).ravel()
        for strip, (name, panel) in zip(strips, panels, strict=False):
            strip.suptitle(_heading(str(name), panel, x), x=0.01, ha="left", size=10)
            grid = strip.subplots(1, 3 + with_c0)
            for label, lines in panel.groupby("series"):
                index = series.index(label)
                for axes, metric in zip(grid, _METRICS, strict=False):
                    _draw_series(axes, lines.sort_values(x), x, metric, colours[index], index)
                if with_c0:
                    known = lines.dropna(subset="c0").sort_values(x)
                    grid[3].plot(known[x], known["c0"], "--", color=colours[index])
            if with_c0:
                _finish_complexity(grid[3], panel)
            for axes, label in zip(
                grid, [*_METRICS.values(), "sample complexity c₀"], strict=False
            ):
                axes.set(xlabel=_SYMBOLS[x], ylabel=label)
                _scale(axes, panel[x])
        _add_legend(figure, series, colours, set(table["source"]))
        if rows < len(panels):
            figure.suptitle(f"The first {rows} of {len(panels)} rows; the tables have all")
        return figure


def _arrange(table: pd.DataFrame) -> tuple[pd.DataFrame, str, list[Any]]:
    """Put the setting with most values on the x axis, the next in colour, and the rest in rows."""
    rule = next((name for name in ("alpha", "c") if table[name].notna().all()), "M")
    counts = table.groupby("graph")[[rule, "N", "lam"]].nunique().max()
    x = (
        "N"
        if counts["N"] > 1 and rule != "M" and (rule == "c" or counts["N"] > counts[rule])
        else counts.idxmax()
    )
    varying = [name for name in counts.index if name != x and counts[name] > 1]

    def describe(name: str) -> pd.Series:
        return table[name].map(
            lambda value: f"{_SYMBOLS[name].split()[0]} = {value:g}" if value == value else "own λ"
        )

    panel = table["graph"].map(shorten) + (", " + table["loss"] if varying else "")
    for name in varying[1:]:
        panel += ", " + describe(name)
    table = table.assign(panel=panel, series=describe(varying[0]) if varying else table["loss"])
    if x == "lam":  # a selection method has no λ, and is drawn level across the others'
        ends = [table[table[x].isna()].assign(lam=end) for end in (table[x].min(), table[x].max())]
        table = pd.concat([table.dropna(subset=x), *ends])
    ordered = table.sort_values(varying[0]) if varying else table
    return table, x, list(ordered["series"].unique())


def _heading(name: str, panel: pd.DataFrame, x: str) -> str:
    fixed = [
        key
        for key in ("N", "M", "lam")
        if key != x and panel[key].nunique() == 1 and f"{_SYMBOLS[key]} = " not in name
    ]
    parts = [name, *(f"{_SYMBOLS[key]} = {panel[key].max():g}" for key in fixed)]
    if panel["c"].notna().any() and panel["c0"].nunique() == 1:
        parts.append(f"c₀ = {panel['c0'].max():.2f}")
    return ", ".join(parts)


def _draw_series(
    axes: Axes, rows: pd.DataFrame, x: str, metric: str, colour: Any, index: int
) -> None:
    for source, part in rows.groupby("source"):
        alone = part[x].nunique() == 1
        if source == "simulation":
            joined = ":" if rows["source"].nunique() == 1 else "none"
            marker = _MARKERS[index % len(_MARKERS)]
            axes.errorbar(
                part[x],
                part[metric],
                part[f"{metric}_se"],
                color=colour,
                marker=marker,
                ls=joined,
                ms=4.5,
                mfc="none",
                lw=1,
                zorder=3,
            )
        else:
            axes.plot(
                part[x],
                part[metric],
                _LINES[source],
                color=colour,
                lw=1.1,
                marker="_" if alone else "",
            )


def _finish_complexity(axes: Axes, panel: pd.DataFrame) -> None:
    bound = panel["c0_bound"].max()
    if np.isfinite(bound):
        axes.axhline(bound, color="black", lw=0.8)
        axes.text(
            0.03,
            bound,
            f"lower bound, {bound:.2f}",
            transform=axes.get_yaxis_transform(),
            va="bottom",
            size=8,
        )
        axes.set_yscale("log")
        _plain_log_ticks(axes.yaxis, (1, 2, 5))


def _scale(axes: Axes, values: pd.Series) -> None:
    span = values.max() / values.min()
    if span > 12:
        axes.set_xscale("log")
        _plain_log_ticks(axes.xaxis, (1, 2, 5) if span < 100 else (1,))
    sns.despine(ax=axes)


def _plain_log_ticks(axis: Any, steps: tuple[int, ...]) -> None:
    """matplotlib's own need mathtext, which is off."""
    raised = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

    def label(value: float, _: int) -> str:
        return (
            f"{value:g}"
            if len(steps) > 1 or value < 100
            else "10" + f"{np.log10(value):.0f}".translate(raised)
        )

    axis.set(
        major_locator=LogLocator(subs=steps),
        major_formatter=FuncFormatter(label),
        minor_formatter=NullFormatter(),
    )


def _add_legend(figure: Figure, series: list[Any], colours: list[Any], sources: set[str]) -> None:
    handles = [
        Line2D(
            [], [], color=colour, marker=_MARKERS[index % len(_MARKERS)], mfc="none", label=label
        )
        for index, (label, colour) in enumerate(zip(series, colours, strict=True))
    ]
    handles.append(
        Line2D([], [], color="black", marker="o", mfc="none", ls="none", label="simulation")
    )
    handles += [
        Line2D([], [], color="black", ls=style, lw=1.1, label=f"{name} theory")
        for name, style in _LINES.items()
        if name in sources
    ]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=min(len(handles), 8),
        frameon=False,
        columnspacing=1.2,
    )
