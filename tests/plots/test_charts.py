"""The report's charts are read back as a reader would read them, by their axes and colours."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

import pipeline
from pipeline import InputError, IsingModel, IsingSelector, plot_couplings, plot_edges
from pipeline.plots.charts import VERDICT_COLOURS
from pipeline.plots.colours import NEGATIVE, POSITIVE

PANELS = {
    "couplings": 1,
    "edges": 2,
    "centrality": 3,
    "node_comparisons": 1,
    "edge_comparisons": 1,
    "covariate_effects": 4,
    "interventions": 2,
}


@pytest.fixture(scope="module")
def fit():
    model = IsingModel.from_edges(4, [(0, 1), (0, 2), (2, 3)], [0.5, -0.5, 0.2])
    table = pd.DataFrame(model.sample(20_000, seed=0), columns=list("abcd"))
    return IsingSelector(covariates="site").fit(table.assign(site=list("vwxyz") * 4000))


def rendered(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.mark.parametrize("name", ["W" * 26, "Sleeps badly?", "ADHD_17 – Q2", "Усталость", "i"])
def test_names_get_the_room_that_they_take(fit, name):
    for plot in plot_edges, plot_couplings:
        figure = plot(fit, labels=[name] * 4)
        rendered(figure)
        for axes in figure.axes:
            assert all(figure.bbox.contains(*corner) for corner in axes.get_tightbbox().corners())
            assert axes.bbox.width > 1.5 * figure.dpi


@pytest.mark.parametrize(("chart", "count"), PANELS.items())
def test_each_chart_takes_labels_and_axes(fit, chart, count):
    plot = getattr(pipeline, f"plot_{chart}")
    panels = Figure().subplots(1, count, squeeze=False)[0]
    figure = plot(fit, labels={"a": "$\\no math$"}, axes=panels)
    assert figure is panels[0].figure
    rendered(figure)
    assert any("$\\no math$" in label for label in row_labels(panels[0]))
    assert all(panel.has_data() for panel in panels)
    with pytest.raises(InputError, match="one for each panel"):
        plot(fit, axes=Figure().subplots(1, 5))


def test_many_contrasts_wrap_to_the_page(fit):
    figure = pipeline.plot_covariate_effects(fit)
    assert figure.get_figwidth() * 25.4 == pytest.approx(173, abs=0.5)
    assert [row_labels(axes) for axes in figure.axes] == [list("abcd"), []] * 2


def test_dots_stand_at_their_couplings_on_each_scale(fit):
    edges = fit.edges_.sort_values("coupling", key=abs, ascending=False)
    figure = plot_edges(fit)
    rendered(figure)
    axes = figure.axes[0]
    assert row_labels(axes) == list(edges["source"] + " – " + edges["target"])
    dots = axes.transData.transform(np.array(axes.collections[-1].get_offsets()))
    assert (np.diff(dots[:, 1]) < 0).all()  # from the top down
    for scale, factor in (axes, 1), (axes.child_axes[0], 4):
        read = scale.transData.inverted().transform(dots)[:, 0]
        assert read / factor == pytest.approx(edges["coupling"], abs=0.003)
    dots = plot_edges(fit, log_odds=True).axes[0].collections[-1].get_offsets()
    assert np.exp(np.array(dots)[:, 0]) == pytest.approx(edges["odds_ratio"])


def test_the_matrix_has_couplings_below_and_verdicts_above(fit):
    figure = plot_couplings(fit)
    pixels = rendered(figure)[::-1, :, :3] / 255

    def colour(row, column, aside=0.25):
        x, y = figure.axes[0].transData.transform((column + aside, row)).astype(int)
        return pixels[y, x]

    for pair in fit.pairs_.itertuples():
        shown = colour("abcd".index(pair.source), "abcd".index(pair.target))
        assert to_hex(shown) == VERDICT_COLOURS[pair.verdict]
    assert colour(1, 0) == pytest.approx(to_rgb(POSITIVE), abs=0.05)
    assert colour(2, 0) == pytest.approx(to_rgb(NEGATIVE), abs=0.05)
    assert to_hex(colour(2, 1)) == "#ffffff"
    # Only the negative cell has a black minus sign at its centre.
    assert colour(2, 0, aside=0).max() < 0.3 < colour(1, 0, aside=0).max()
