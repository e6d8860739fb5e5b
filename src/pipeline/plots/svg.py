"""Shapes, text and axes, written straight to SVG. Lengths are in points, and y runs downwards.

The report's charts are made of these. matplotlib would take longer over them than most fits take.
"""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from pipeline.plots.colours import PALE_INK

TEXT_SIZE = 9.0
_FONTS = "'DejaVu Sans', Verdana, sans-serif"  # the first is that of the network's figure
_TO_MIDDLE = 0.35  # from a line of text's base to its middle, in units of its size
_TICK = 3.5
_AXIS_WIDTH = 0.8
_PADDING = 0.05  # around the values of a scale, as a share of their range

Anchor = Literal["start", "middle", "end"]


class Scale(NamedTuple):
    """Puts the value `low` at the coordinate `start`, and `high` at `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Any, start: float, end: float) -> "Scale":
        """With room for all `values` that are not NaN."""
        low = float(np.nanmin(values))
        high = float(np.nanmax(values))
        padding = _PADDING * ((high - low) or 1)
        return cls(low - padding, high + padding, start, end)

    def __call__(self, values: Any) -> Any:
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return self.start + shares * (self.end - self.start)

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def ticks(self, most: int = 5, least_step: float = 0) -> list[tuple[float, str]]:
        """The coordinates and labels of at most so many round values."""
        smallest = max((self.high - self.low) / most * 1.001, least_step)
        power = math.floor(math.log10(smallest))
        factor = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**power >= smallest)
        step = factor * 10.0**power
        decimals = max(0, -power - (factor == 10))
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(value), f"{value:,.{decimals}f}".replace("-", "−")) for value in values]


def rough_width(text: str) -> float:
    """At size 1 in DejaVu Sans, by kinds of letter. It errs on the wide side."""

    def width(letter: str) -> float:
        if letter in " .,:;'|!()-fijlrtIJ":
            return 0.42
        if letter in "mwMW@%…—шщжюыфШЩЖЮЫФ" or unicodedata.east_asian_width(letter) in "WF":
            return 1.05
        return 0.66 if letter.islower() or letter.isdigit() else 0.84

    return sum(map(width, text))


class Canvas:
    """Later shapes lie on top of earlier ones."""

    def __init__(self, width: float, height: float) -> None:
        self._size = (width, height)
        self._elements: list[str] = []
        self.box(0, 0, width, height, "white")

    def to_svg(self) -> str:
        width, height = self._size
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.1f}pt" '
                f'height="{height:.1f}pt" viewBox="0 0 {width:.1f} {height:.1f}" '
                f'font-family="{_FONTS}">',
                *self._elements,
                "</svg>\n",
            ]
        )

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: Anchor = "middle",
        *,
        size: float = TEXT_SIZE,
        colour: str = "black",
        upwards: bool = False,
    ) -> None:
        """(x, y) is halfway up the letters, at the `anchor`."""
        turn = f' transform="rotate(-90 {x:.1f} {y:.1f})"' * upwards
        self._elements.append(
            f'<text x="{x:.1f}" y="{y + _TO_MIDDLE * size:.1f}" font-size="{size:.1f}" '
            f'text-anchor="{anchor}" fill="{colour}"{turn}>{escape(text)}</text>'
        )

    def line(
        self,
        xs: Any,
        ys: Any,
        colour: str = "black",
        width: float = _AXIS_WIDTH,
        *,
        opacity: float = 1,
        dashed: bool = False,
    ) -> None:
        """Through the points. A single x or y stands for all."""
        dashes = ' stroke-dasharray="3 1.5"' * dashed
        self._elements.append(
            f'<polyline points="{_points(xs, ys)}" fill="none" stroke="{colour}" '
            f'stroke-width="{width}" opacity="{opacity}"{dashes}/>'
        )

    def band(self, xs: Any, lows: Any, highs: Any, colour: str, opacity: float) -> None:
        """The area between two lines."""
        outline = f"{_points(xs, lows)} {_points(xs[::-1], highs[::-1])}"
        self._elements.append(f'<polygon points="{outline}" fill="{colour}" opacity="{opacity}"/>')

    def dots(self, xs: Any, ys: Any, radius: float, colour: str, opacity: float = 1) -> None:
        """Those at NaN are left out, and those within a third of a point are drawn once."""
        centres = np.column_stack(np.broadcast_arrays(xs, ys))
        centres = np.unique(np.round(3 * centres[np.isfinite(centres).all(axis=1)]), axis=0) / 3
        circles = (f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in centres.tolist())
        self._elements.append(f'<g fill="{colour}" fill-opacity="{opacity}">{"".join(circles)}</g>')

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, rim: str = "none"
    ) -> None:
        self._elements.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{fill}" stroke="{rim}" stroke-width="{_AXIS_WIDTH}"/>'
        )

    def tiles(self, x: float, y: float, width: float, height: float, colours: np.ndarray) -> None:
        """Fill a box with a (rows, columns) grid of colours. A run of one colour is one stroke."""
        strokes = defaultdict(list)
        for row, own in enumerate(colours.tolist()):
            column = 0
            for colour, run in groupby(own):
                length = len(list(run))
                strokes[colour].append(f"M{column} {row}.5h{length}")
                column += length
        paths = (f'<path stroke="{colour}" d="{"".join(own)}"/>' for colour, own in strokes.items())
        rows, columns = colours.shape
        self._elements.append(
            f'<g transform="translate({x:.1f} {y:.1f}) scale({width / columns:.5f} '
            f'{height / rows:.5f})" shape-rendering="crispEdges">{"".join(paths)}</g>'
        )

    def x_axis(
        self, scale: Scale, y: float, title: str, *, on_top: bool = False, least_step: float = 0
    ) -> None:
        """One on top is a second scale, so it is paler."""
        outwards = -1 if on_top else 1
        colour = PALE_INK if on_top else "black"
        self.line([scale.start, scale.end], y)
        for x, label in scale.ticks(least_step=least_step):
            self.line(x, [y, y + outwards * _TICK], colour)
            self.text(x, y + outwards * 11, label, colour=colour)
        self.text(scale.middle, y + outwards * 24, title, colour=colour)

    def y_axis(self, scale: Scale, x: float, title: str, *, on_right: bool = False) -> None:
        outwards = 1 if on_right else -1
        ticks = scale.ticks(6)
        self.line(x, [scale.start, scale.end])
        for y, label in ticks:
            self.line([x, x + outwards * _TICK], y)
            self.text(x + outwards * 2 * _TICK, y, label, "start" if on_right else "end")
        widest = TEXT_SIZE * max(rough_width(label) for _, label in ticks)
        self.text(x + outwards * (widest + 14), scale.middle, title, upwards=True)


def _points(xs: Sequence[float] | float, ys: Sequence[float] | float) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in np.broadcast(xs, ys))
