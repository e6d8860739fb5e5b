"""The report's charts are read back as a reader would read them, by their axes and colours."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

from pipeline.plots.charts import VERDICT_COLOURS
from pipeline.plots.colours import NEGATIVE, POSITIVE
from pipeline.reports import figures


def rendered(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def edge_table(sources, targets, couplings):
    columns = {"source": sources, "target": targets, "coupling": couplings, "inclusion": 0.5}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("name", ["W" * 26, "Sleeps badly?", "ADHD_17 – Q2", "Усталость", "i"])
def test_names_get_the_room_that_they_take(name):
    intervals = figures.intervals_figure(edge_table([name], [name], [0.3]))
    matrix = figures.couplings_figure(np.eye(30), np.zeros((30, 30)), [name] * 30)
    for figure in intervals, matrix:
        rendered(figure)
        for axes in figure.axes:
            assert all(figure.bbox.contains(*corner) for corner in axes.get_tightbbox().corners())
            assert axes.bbox.width > 1.5 * figure.dpi


def test_dots_stand_at_their_couplings_on_both_scales():
    couplings = [0.42, -0.3, 0.11]
    figure = figures.intervals_figure(edge_table(list("<ab"), list("c&d"), couplings))
    rendered(figure)
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["< – c", "a – &", "b – d"]
    dots = axes.transData.transform(np.array(axes.collections[-1].get_offsets()))
    assert (np.diff(dots[:, 1]) < 0).all()  # from the top down
    for scale, factor in (axes, 1), (axes.child_axes[0], 4):
        read = scale.transData.inverted().transform(dots)[:, 0]
        assert read / factor == pytest.approx(couplings, abs=0.003)


def test_the_matrix_has_couplings_below_and_verdicts_above():
    couplings = np.array([[0, 0.5, -0.5], [0.5, 0, 0], [-0.5, 0, 0]])
    verdicts = np.array([[0, 0, 1], [0, 0, 2], [0, 0, 0]])
    figure = figures.couplings_figure(couplings, verdicts, list("abc"))
    pixels = rendered(figure)[::-1]

    def colour(row, column):
        x, y = figure.axes[0].transData.transform((column + 0.25, row)).astype(int)
        return to_hex(pixels[y, x] / 255)

    present, undecided, white = VERDICT_COLOURS.values()
    assert [[colour(row, column) for column in range(3)] for row in range(3)] == [
        [white, present, undecided],
        [POSITIVE, white, white],
        [NEGATIVE, white, white],
    ]
