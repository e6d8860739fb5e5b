"""The clearest differences between groups, with their joint intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.plots.colours import MUTED, NEGATIVE, POSITIVE
from pipeline.plots.scenes import DifferencePanel
from pipeline.plots.style import POINTS_PER_INCH, styled, text_width

_WIDTH = 612  # points, as all lengths here
_BORDER = 8
_AXIS_ROOM = 38
_ROW_HEIGHT = 14.5
_LEAST_PANEL = 170  # the figure widens for long labels rather than go below this
_LABEL_SIZE = 8
_TITLE_SIZE = 9


@styled()
def draw_differences(panels: Sequence[DifferencePanel]) -> Figure:
    """The margins are worked out here, since matplotlib's own layout would draw it all twice."""
    margins = [_BORDER + _LABEL_SIZE * max(map(text_width, panel.labels)) for panel in panels]
    titles = [_TITLE_SIZE * text_width(panel.title) for panel in panels]
    across = max((_WIDTH - sum(margins) - _BORDER) / len(panels) - _BORDER, _LEAST_PANEL, *titles)
    up = _ROW_HEIGHT * (max(len(panel.labels) for panel in panels) + 1)
    size = np.array([sum(margins) + len(panels) * (across + _BORDER), _AXIS_ROOM + up]) + _BORDER
    figure = Figure(tuple(size / POINTS_PER_INCH))
    left = float(_BORDER)
    for panel, margin in zip(panels, margins, strict=True):
        box = np.array([(left + margin, _AXIS_ROOM), (across, up)]) / size
        _draw_panel(figure.add_axes(tuple(box.ravel())), panel)
        left += margin + across + _BORDER
    return figure


def _draw_panel(axes: Axes, panel: DifferencePanel) -> None:
    levels = -np.arange(len(panel.labels))
    signed = np.where(panel.values > 0, POSITIVE, NEGATIVE)
    colours = np.where(panel.is_clear, signed, MUTED).tolist()
    axes.axvline(0, color="black", lw=0.6)
    axes.hlines(levels, panel.intervals[:, 0], panel.intervals[:, 1], colours, lw=1.6)
    axes.scatter(panel.values, levels, 16, colours, zorder=3)
    axes.set(ylim=(-len(levels) + 0.3, 0.7), yticks=[])
    axes.set_xlabel(panel.title, size=_TITLE_SIZE)
    axes.locator_params("x", nbins=5)
    beside = axes.get_yaxis_transform()
    for row, label in enumerate(panel.labels):  # several times faster than ticks
        axes.text(-0.02, -row, label, size=_LABEL_SIZE, ha="right", va="center", transform=beside)
