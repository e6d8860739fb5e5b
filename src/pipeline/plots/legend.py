"""The legend under a network: samples of its lines, remarks, and the groups and the nodes.

matplotlib's own legend cannot keep a heading with its entries across columns.
Lengths are in points.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from pipeline.plots.colours import INK, NEGATIVE, PALE_INK, POSITIVE
from pipeline.plots.style import text_width

PALE_OPACITY = 0.27  # of an undecided edge
SPACE = "\N{NO-BREAK SPACE}"  # A browser would collapse a run of ordinary spaces.
_SIZE = 8  # the font size
_LINE = 11.5  # from one line of text to the next
_SAMPLE_LENGTH = 20
_INDENT = 12  # the indent of an entry, which leaves space for its group's coloured dot
_GUTTER = 14  # between columns
_LONGEST_LINE = 52  # characters


class LineSample(NamedTuple):
    text: str
    colour: str
    width: float
    style: str | tuple = "solid"


class Entry(NamedTuple):
    text: str
    colour: str | None = None  # if given, the entry is the heading of a group of this colour


def dashes(width: float) -> tuple[float, tuple[float, float]]:
    """Return the line style of a negative edge.

    matplotlib multiplies a pattern by the line's width, which would leave a thick edge one dash.
    """
    return 0, ((3.5 + width) / width, (1.8 + width / 4) / width)


def line_samples(widest: float, width: float, pale: str, log_odds: bool) -> list[LineSample]:
    """Return the sample lines that explain the edges' colours, styles and widths.

    An edge with the coupling `widest` is `width` wide. `pale` is the label of pale edges.
    """
    name, widest = ("|log OR|", 4 * widest) if log_odds else ("|J|", widest)
    ticks = np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, widest))
    sizes = ticks[(ticks > 0) & (ticks <= widest * 1.001)]
    sizes = np.unique(sizes[[0, (len(sizes) - 1) // 2, -1]])
    return [
        LineSample("positive", POSITIVE, 2),
        LineSample("negative", NEGATIVE, 2, dashes(2)),
        *[LineSample(pale, to_hex((POSITIVE, PALE_OPACITY), keep_alpha=True), 2)] * bool(pale),
        *(LineSample(f"{name} = {size:g}", INK, width * size / widest) for size in sizes),
    ]


@dataclass(frozen=True)
class Legend:
    samples: Sequence[LineSample]
    entries: Sequence[Entry]
    remarks: Sequence[str]
    width: float

    @cached_property
    def _columns(self) -> list[list[Entry]]:
        lines = [
            Entry(SPACE * 6 * bool(number) + line, None if number else entry.colour)
            for entry in self.entries
            for number, line in enumerate(
                textwrap.wrap(entry.text, _LONGEST_LINE, max_lines=4, placeholder="…")
            )
        ]
        if not lines:
            return []
        longest = sorted((line.text for line in lines), key=len)[-5:]
        needed = max(map(text_width, longest)) * _SIZE + _INDENT + _GUTTER
        rows = -(-len(lines) // max(1, int(self.width // needed)))
        columns: list[list[Entry]] = [[]]
        for line in lines:
            if len(columns[-1]) >= rows and self._may_break(columns[-1][-1], line):
                columns.append([])
            columns[-1].append(line)
        return columns

    @staticmethod
    def _may_break(above: Entry, below: Entry) -> bool:
        """Return whether a column may end between two lines. Headings and labels are not split."""
        return not below.text.startswith(SPACE) and not (above.colour and not below.colour)

    @cached_property
    def _samples_at(self) -> np.ndarray:
        """The left end and the row of each sample line, as a (samples, 2) array."""
        places = []
        left = row = 0.0
        for sample in self.samples:
            needed = _SAMPLE_LENGTH + 4 + text_width(sample.text) * _SIZE
            if left and left + needed > self.width:
                left = 0
                row += 1
            places.append((left, row))
            left += needed + 10
        return np.reshape(places, (-1, 2))

    @property
    def _rows_above_columns(self) -> float:
        return self._samples_at[:, 1].max(initial=-1) + 1 + len(self.remarks) + 0.5

    @property
    def height(self) -> float:
        return _LINE * (self._rows_above_columns + max(map(len, self._columns), default=0) + 0.5)

    def draw(self, axes: Axes) -> None:
        """Draw the legend below the axes, downwards from their origin."""

        def write(text: str, left: float, row: float, colour: str = INK) -> None:
            axes.text(left, -_LINE * (row + 1) - 0.35 * _SIZE, text, size=_SIZE, color=colour)

        for sample, (left, row) in zip(self.samples, self._samples_at, strict=True):
            level = -_LINE * (row + 1)
            line = LineCollection(
                [[(left, level), (left + _SAMPLE_LENGTH, level)]],
                colors=sample.colour,
                linewidths=sample.width,
                linestyles=[sample.style],
                clip_on=False,
            )
            axes.add_collection(line, autolim=False)
            write(sample.text, left + _SAMPLE_LENGTH + 4, row)
        top = self._rows_above_columns
        for number, remark in enumerate(self.remarks):
            write(remark, 0, top - 0.5 - len(self.remarks) + number, PALE_INK)
        spots = []
        for number, column in enumerate(self._columns):
            left = number * self.width / max(len(self._columns), 2)
            for row, entry in enumerate(column):
                write(entry.text, left + _INDENT, top + row)
                if entry.colour:
                    spots.append((left + 4, -_LINE * (top + row + 1), entry.colour))
        if spots:
            lefts, levels, colours = zip(*spots, strict=True)
            axes.scatter(lefts, levels, 55, colours, edgecolors=INK, lw=0.6, clip_on=False)
