"""The report's charts of what is known of pairs and of nodes, and of the fit check.

Each is returned as the text of an SVG file. Lengths are in points.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.estimators.case_drop import CERTAINTY, LEAST_CORRELATION, CaseDrop
from pipeline.generative.fit_check import FitCheck
from pipeline.plots.colours import INK, MUTED, NEGATIVE, POSITIVE
from pipeline.plots.names import pair_label
from pipeline.plots.svg import Canvas, Scale, rough_width

MOST_ROWS = 40  # of edges or nodes in one chart
VERDICT_COLOURS = {"present": "#1b7837", "undecided": "#c4c4c4", "absent": "#ffffff"}

_WIDTH = 576
_EDGE = 10  # left free around a chart
_AXIS_ROOM = 36  # for the ticks and the title of an x axis
_NAME_SIZE = 8.0
_SMALLEST_NAME = 5.5
_ALL_NAMES = 330  # the sizes of a matrix's names together
_MOST_NAMES = 64  # along a matrix; with more nodes, only every second or third is named
_LEAST_SIDE = 144  # of a matrix
_SIDE_PER_NODE = 10
_KEY_ROOM = 122  # to the right of a matrix
_ROW_HEIGHT = 12.4
_LEAST_PANEL = 150  # a chart widens for long names rather than go below this
_GAP = 20  # between panels
_KEY_LINE = 13.5  # from one line of a key to the next
_MOST_LARGE_DOTS = 100
_GRID = "#eeeeee"
_LINE_COLOURS = (POSITIVE, NEGATIVE, "#029e73", "#cc78bc")
_SHADES = 257  # from the most negative to the most positive; odd, so that 0 is white


def _signed_colours() -> np.ndarray:
    """(shades,), from NEGATIVE through white to POSITIVE."""
    stops = np.array([list(bytes.fromhex(own[1:])) for own in (NEGATIVE, "#ffffff", POSITIVE)])
    channels = [np.interp(np.linspace(0, 2, _SHADES), range(3), own) for own in stops.T]
    return np.array(["#" + bytes(rgb).hex() for rgb in np.round(channels).T.astype(np.uint8)])


def _room_for(names: Sequence[str], size: float) -> float:
    return _EDGE + size * max(map(rough_width, names))


class _Matrix:
    """A square with a row and a column for each name, and a colour bar from `low` to `high`."""

    def __init__(self, names: Sequence[str], low: float, high: float, title: str) -> None:
        n = len(names)
        step = -(-n // _MOST_NAMES)
        size = float(np.clip(_ALL_NAMES * step / n, _SMALLEST_NAME, _NAME_SIZE))
        margin = _room_for(names, size)
        self.side = min(_WIDTH - margin - _KEY_ROOM, _LEAST_SIDE + _SIDE_PER_NODE * n)
        self.left = (_WIDTH + margin - self.side - _KEY_ROOM) / 2
        self.right = self.left + self.side
        bottom = _EDGE + self.side
        self.x = Scale(-0.5, n - 0.5, self.left, self.right)
        self.y = Scale(-0.5, n - 0.5, _EDGE, bottom)
        self.canvas = Canvas(_WIDTH, bottom + margin)
        for node in range(0, n, step):
            self.canvas.text(self.left - 4, self.y(node), names[node], "end", size=size)
            self.canvas.text(self.x(node), bottom + 4, names[node], "end", size=size, upwards=True)

        self._colours = _signed_colours()
        self._to_shade = Scale(low, high, 0, _SHADES - 1)
        bar = (self.right + 18, bottom - self.side / 2, 10, self.side / 2)
        self.canvas.tiles(*bar, self._colours[::-4, None])
        self.canvas.box(*bar, "none", "black")
        self.canvas.y_axis(Scale(low, high, bottom, bar[1]), bar[0] + bar[2], title, on_right=True)

    def colours_of(self, values: np.ndarray) -> np.ndarray:
        shades = np.round(self._to_shade(np.nan_to_num(values))).astype(int)
        return np.where(np.isnan(values), _GRID, self._colours.take(shades, mode="clip"))

    def fill(self, colours: np.ndarray) -> None:
        self.canvas.tiles(self.left, _EDGE, self.side, self.side, colours)
        self.canvas.box(self.left, _EDGE, self.side, self.side, "none", MUTED)


def draw_matrix(couplings: np.ndarray, verdicts: np.ndarray | None, labels: Sequence[str]) -> str:
    """Both are (K, K). Verdicts, as places in `VERDICT_COLOURS`, go above the diagonal."""
    limit = np.abs(couplings).max() or 1.0
    matrix = _Matrix(labels, -limit, limit, "coupling" if verdicts is None else "below: coupling")
    canvas = matrix.canvas
    colours = matrix.colours_of(couplings)
    if verdicts is not None:
        is_below = np.tri(len(labels), dtype=bool)
        colours = np.where(is_below, colours, np.take(list(VERDICT_COLOURS.values()), verdicts))
        left = matrix.right + 18
        canvas.text(left, _EDGE + 8, "above the diagonal", "start")
        for line, (verdict, colour) in enumerate(VERDICT_COLOURS.items()):
            y = _EDGE + 22 + _KEY_LINE * line
            canvas.box(left, y - 3.5, 18, 7, colour, MUTED)
            canvas.text(left + 25, y, verdict, "start")
    matrix.fill(colours)
    canvas.line([matrix.left, matrix.right], [matrix.y.start, matrix.y.end], INK)
    return canvas.to_svg()


def draw_node_comparisons(chances: np.ndarray, labels: Sequence[str]) -> str:
    """(K, K): that the row's node exceeds the column's. A dot marks those that are near certain."""
    matrix = _Matrix(labels, 0, 1, "row above column")
    matrix.fill(matrix.colours_of(chances))
    rows, columns = np.nonzero(np.abs(chances - 0.5) >= CERTAINTY - 0.5)
    matrix.canvas.dots(matrix.x(columns), matrix.y(rows), 1.5, "white")
    return matrix.canvas.to_svg()


class _Rows:
    """Panels side by side, with a row for each name."""

    def __init__(self, names: Sequence[str], panels: int) -> None:
        bottom = _AXIS_ROOM + _ROW_HEIGHT * (len(names) + 0.2)
        left = _room_for(names, _NAME_SIZE)
        width = max(_WIDTH, left + panels * _LEAST_PANEL)
        self.canvas = Canvas(width, bottom + _AXIS_ROOM)
        self.y = Scale(-0.6, len(names) - 0.4, _AXIS_ROOM, bottom)
        self.levels = self.y(range(len(names)))
        for level, name in zip(self.levels, names, strict=True):
            self.canvas.text(left - 4, level, name, "end", size=_NAME_SIZE)
        borders = np.linspace(left, width - _EDGE + _GAP, panels + 1)
        self._spans = list(zip(borders[:-1], borders[1:] - _GAP, strict=True))

    def estimates(
        self, panel: int, table: pd.DataFrame, column: str, title: str, colours: Sequence[str]
    ) -> None:
        """Dots with their intervals, if there are any, and the 0/1 scale along the top."""
        values = table[column].to_numpy()
        intervals = table.reindex(columns=[f"{column}_low", f"{column}_high"]).to_numpy(float)
        x = Scale.around([0, *values, *intervals.ravel()], *self._spans[panel])
        self._frame(x, title)
        self.canvas.line(x(0), [self.y.start, self.y.end], MUTED)
        on_01_scale = x._replace(low=4 * x.low, high=4 * x.high)
        self.canvas.x_axis(on_01_scale, self.y.start, "on the 0/1 scale", on_top=True)
        for level, ends, colour in zip(self.levels, x(intervals), colours, strict=True):
            if np.isfinite(ends).all():
                self.canvas.line(ends, level, colour, 3, opacity=0.4)
        for colour in dict.fromkeys(colours):
            is_own = np.array(colours) == colour
            self.canvas.dots(x(values[is_own]), self.levels[is_own], 2.3, colour)

    def bars(self, panel: int, shares: pd.Series, colours: Sequence[str]) -> None:
        x = Scale(0, 1, *self._spans[panel])
        self._frame(x, str(shares.name))
        for level, share, colour in zip(self.levels, shares, colours, strict=True):
            self.canvas.line(x([0, share]), level, colour, 6)

    def _frame(self, x: Scale, title: str) -> None:
        for level in self.levels:
            self.canvas.line([x.start, x.end], level, _GRID, 0.6)
        self.canvas.line(x.start, [self.y.start, self.y.end])
        self.canvas.x_axis(x, self.y.end, title)


def draw_intervals(edges: pd.DataFrame) -> str:
    """From the strongest edge to the weakest, evenly spread over that range if there are many."""
    shown = edges.iloc[np.unique(np.linspace(0, len(edges) - 1, MOST_ROWS).round().astype(int))]
    pairs = zip(shown["source"], shown["target"], strict=True)
    rows = _Rows([pair_label(source, target) for source, target in pairs], panels=2)
    signs = [POSITIVE if coupling > 0 else NEGATIVE for coupling in shown["coupling"]]
    rows.estimates(0, shown, "coupling", "coupling, with its 95% interval", signs)
    if "probability" in shown:
        colours = VERDICT_COLOURS | {"absent": INK}
        rows.bars(1, shown["probability"], [colours[verdict] for verdict in shown["verdict"]])
    else:
        rows.bars(1, shown["inclusion"], [MUTED] * len(shown))
    return rows.canvas.to_svg()


def draw_centrality(nodes: pd.DataFrame) -> str:
    columns = ["strength", "expected_influence", "bridge_strength"]
    rows = _Rows(nodes["node"].tolist(), panels=len(columns))
    for panel, column in enumerate(columns):
        rows.estimates(panel, nodes, column, column.replace("_", " "), [POSITIVE] * len(nodes))
    return rows.canvas.to_svg()


def draw_case_drop(result: CaseDrop) -> str:
    lowest = result.correlations.groupby("dropped").quantile(1 - CERTAINTY, interpolation="lower")
    canvas = Canvas(_WIDTH, 230)
    x = Scale.around(lowest.index, 56, 370)
    y = Scale.around([LEAST_CORRELATION, *lowest.to_numpy().ravel()], 230 - _AXIS_ROOM, _EDGE)
    canvas.x_axis(x, y.start, "share of cases dropped")
    canvas.y_axis(y, x.start, "correlation that 95% exceed")
    canvas.line([x.start, x.end], y(LEAST_CORRELATION), MUTED, dashed=True)
    for line, (measure, coefficient) in enumerate(result.coefficients.items()):
        colour = _LINE_COLOURS[line]
        canvas.line(x(lowest.index), y(lowest[measure]), colour, 1.5)
        canvas.dots(x(lowest.index), y(lowest[measure]), 2, colour)
        level = _EDGE + 8 + _KEY_LINE * line
        canvas.line([x.end + 6, x.end + 22], level, colour, 1.5)
        name = f"{measure.replace('_', ' ')}: CS = {coefficient:.2f}"
        canvas.text(x.end + 27, level, name, "start")
    return canvas.to_svg()


class _Quarter:
    """One of four titled panels. `across` and `up` are where its axes start and end."""

    HEIGHT = 232

    def __init__(self, canvas: Canvas, row: int, column: int, title: str) -> None:
        self.canvas = canvas
        self.across = (_WIDTH / 2 * column + 58, _WIDTH / 2 * (column + 1) - 14)
        self.up = (self.HEIGHT * (row + 1) - _AXIS_ROOM - 6, self.HEIGHT * row + 24)
        canvas.text(sum(self.across) / 2, self.up[1] - 11, title, size=10.8)


def draw_fit_check(check: FitCheck) -> str:
    canvas = Canvas(_WIDTH, 2 * _Quarter.HEIGHT)
    _agreement(_Quarter(canvas, 0, 0, "Share of yes, by variable"), check.means)
    _agreement(_Quarter(canvas, 0, 1, "Correlation, by pair"), check.correlations)
    _row_sums(_Quarter(canvas, 1, 0, "Yeses in a row"), check.row_sums)
    _agreement(_Quarter(canvas, 1, 1, "Three-way correlation, by triplet"), check.triplets)
    return canvas.to_svg()


def _agreement(panel: _Quarter, table: pd.DataFrame) -> None:
    """The band is twice the typical sampling noise."""
    canvas = panel.canvas
    table = table.dropna(subset=["data", "model"])
    if table.empty:
        canvas.text(sum(panel.across) / 2, sum(panel.up) / 2, "none to compare", colour=MUTED)
        return
    noise = np.nan_to_num(2 * np.sqrt(np.square(table["noise"]).mean()))
    values = table[["data", "model"]].to_numpy()
    ends = np.array([values.min() - noise, values.max() + noise])
    x = Scale.around(ends, *panel.across)
    y = Scale.around([ends[0] - noise, ends[1] + noise], *panel.up)
    canvas.band(x(ends), y(ends - noise), y(ends + noise), MUTED, 0.25)
    canvas.line(x(ends), y(ends), MUTED)
    radius = 1 if len(table) > _MOST_LARGE_DOTS else 2
    canvas.dots(x(table["data"]), y(table["model"]), radius, POSITIVE, 0.6)
    canvas.x_axis(x, y.start, "in the data")
    canvas.y_axis(y, x.start, "in the model")


def _row_sums(panel: _Quarter, sums: pd.DataFrame) -> None:
    canvas = panel.canvas
    yeses = sums["yeses"].to_numpy()
    x = Scale.around(yeses, *panel.across)
    y = Scale.around([0, 1], *panel.up)
    noise = 2 * sums["noise"].fillna(0)
    low = np.clip(sums["model"] - noise, 0, 1)
    high = np.clip(sums["model"] + noise, 0, 1)
    canvas.band(x(yeses), y(low), y(high), MUTED, 0.35)
    canvas.line(x(yeses), y(sums["model"]), INK, 0.9)
    canvas.dots(x(yeses), y(sums["data"]), 2, POSITIVE)
    canvas.x_axis(x, y.start, "number of yeses in a row", least_step=1)
    canvas.y_axis(y, x.start, "share of rows with at most so many")

    # The key goes in the corner that the curve leaves free.
    rises_late = np.interp((x.low + x.high) / 2, yeses, sums["data"]) < 0.5
    left, level = (x.start + 32, y.end + 8) if rises_late else (x.end - 82, y.start - 25)
    canvas.line([left - 24, left - 6], level, INK, 0.9)
    canvas.text(left, level, "model, with noise", "start")
    canvas.dots(left - 15, level + _KEY_LINE, 2, POSITIVE)
    canvas.text(left, level + _KEY_LINE, "data", "start")
