"""The files of the reports' figures, and the chart of differences between groups."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from pipeline import __version__
from pipeline.io.storage import digest
from pipeline.plots import charts
from pipeline.plots.colours import MUTED, sign_colours
from pipeline.plots.panels import AXIS_HEIGHT, LEAST_PANEL, PAGE, widest_text
from pipeline.plots.style import save, styled

FOR_PRINT = ("svg", "png", "pdf")


def signature(settings: dict[str, Any]) -> str:
    """Return the provenance of a file that has space for only one line of it."""
    return f"ising-select {__version__}, config_digest {digest(settings)}"


def write_figure(
    figure: Figure, path: Path, settings: dict[str, Any], formats: Sequence[str] = ("svg",)
) -> None:
    """Write a file for each format. Like the tables, they say which settings they came from."""
    for suffix in formats:
        save(figure, path.with_suffix(f".{suffix}"), signature(settings))


def embedded_figures(folder: Path) -> dict[str, Markup]:
    """Return the folder's SVG files by name, for a page. matplotlib has escaped their text."""
    files = {path.stem: path.read_text("utf-8") for path in folder.glob("*.svg")}
    return {name: Markup(text[text.index("<svg") :]) for name, text in files.items()}


class Differences(NamedTuple):
    """One panel of differences between groups."""

    title: str
    labels: list[str]
    table: pd.DataFrame  # with `difference` and its interval
    is_significant: np.ndarray  # after allowing for the number of tests


def differences_figure(panels: Sequence[Differences]) -> Figure:
    with styled(text for panel in panels for text in (*panel.title.splitlines(), *panel.labels)):
        titles = widest_text([line for own in panels for line in own.title.splitlines()], size=10)
        width = sum(widest_text(panel.labels) + max(LEAST_PANEL, titles) for panel in panels)
        height = AXIS_HEIGHT + 0.2 * (max(len(panel.labels) for panel in panels) + 1)
        figure = Figure((max(PAGE, width), height), layout="constrained")
        for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
            signed = sign_colours(panel.table["difference"])
            colours = np.where(panel.is_significant, signed, MUTED).tolist()
            charts.plot_estimates(axes, panel.table, "difference", colours, panel.title)
            charts.label_rows(axes, panel.labels)
    return figure
