"""The clearest differences between groups, with their joint intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from pipeline.plots.colours import MUTED, NEGATIVE, POSITIVE
from pipeline.plots.scenes import DifferencePanel
from pipeline.plots.style import styled

_WIDTH = 8.5  # inches, as the next two
_AXIS_ROOM = 1.1
_ROW_HEIGHT = 0.19


@styled()
def draw_differences(panels: Sequence[DifferencePanel]) -> Figure:
    height = _AXIS_ROOM + _ROW_HEIGHT * max(len(panel.labels) for panel in panels)
    figure = Figure((_WIDTH, height), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels)), panels, strict=True):
        levels = -np.arange(len(panel.labels))
        signed = np.where(panel.values > 0, POSITIVE, NEGATIVE)
        colours = np.where(panel.is_clear, signed, MUTED)
        axes.axvline(0, color="black", lw=0.6)
        axes.hlines(levels, *panel.intervals.T, colours, lw=1.6)
        axes.scatter(panel.values, levels, 16, colours, zorder=3)
        axes.set_yticks(levels, panel.labels, size=8)
        axes.set(xlabel=panel.title, ylim=(-len(levels) + 0.3, 0.7))
    # Lay it out once, and not again for each format that it is saved in.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    return figure
