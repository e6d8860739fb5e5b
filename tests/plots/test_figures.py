import warnings
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pipeline import (
    GraphFamily,
    InputError,
    IsingLasso,
    IsingModel,
    IsingSelector,
    network_layout,
    plot_network,
)
from pipeline.plots import fonts
from pipeline.plots.names import short_labels

NAMES = ["A1", "A2", "A3", "B1", "B2", "c"]


def random_model(n, density, seed, names=None):
    random = np.random.default_rng(seed)
    half = np.triu(random.normal(0, 0.2, (n, n)) * (random.random((n, n)) < density), 1)
    return IsingModel(half + half.T, names=names)


def drawn(axes, label):
    return next(each for each in axes.collections if each.get_label() == label)


def places(axes):
    return np.array(drawn(axes, "_nodes").get_offsets())


def texts(figure):
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def least_gap(axes):
    """Between the rim of any edge and the rim of a node that is not its end, in points."""
    centres = places(axes)
    radius = drawn(axes, "_nodes").get_widths()[0] / 2
    edges = drawn(axes, "_edges")
    gaps = []
    for line, width in zip(edges.get_segments(), edges.get_linewidths(), strict=True):
        ends = [np.linalg.norm(centres - end, axis=1) for end in line[[0, -1]]]
        assert max(map(min, ends)) < 1e-6
        others = np.delete(centres, np.argmin(ends, axis=1), axis=0)[:, None] - line[:-1]
        steps = np.diff(line, axis=0)
        shares = np.clip((others * steps).sum(axis=2) / (steps**2).sum(axis=1), 0, 1)
        nearest = np.linalg.norm(others - shares[..., None] * steps, axis=2).min()
        gaps.append(nearest - radius - width / 2)
    return min(gaps)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n", "density"), [(5, 1), (18, 0.5), (25, 1), (60, 0.3), (200, 0.02)])
def test_no_edge_touches_a_third_node(n, density, seed):
    assert least_gap(plot_network(random_model(n, density, seed)).axes[0]) > 0.5


@pytest.mark.parametrize("columns", [16, 4])
def test_edges_get_past_nodes_that_a_layout_puts_in_a_line(columns):
    layout = np.column_stack(np.divmod(np.arange(16), columns))
    assert least_gap(plot_network(random_model(16, 1, 0), layout=layout).axes[0]) > 0.5


@pytest.mark.parametrize("stem", ["", "worry", "A very long question about sleep, number "])
def test_all_text_is_inside_its_node_or_below_the_edges(stem):
    names = [f"{stem}{number}" for number in range(20)]
    figure = plot_network(random_model(20, 0.5, 0, names))
    axes = figure.axes[0]
    renderer = FigureCanvasAgg(figure).get_renderer()
    radius = drawn(axes, "_nodes").get_widths()[0] / 2
    lowest = np.concatenate(drawn(axes, "_edges").get_segments())[:, 1].min()
    for text in axes.texts:
        box = text.get_window_extent(renderer)
        corners = axes.transData.inverted().transform(box.corners())
        reach = np.linalg.norm(corners[:, None] - places(axes), axis=2).max(axis=0).min()
        assert reach < radius + 1 or corners[:, 1].max() < lowest
        assert all(figure.bbox.contains(*corner) for corner in box.corners())
    assert all(any(text.endswith(name) for text in texts(figure)) for name in names)


def test_widths_are_proportional_across_panels_and_in_the_legend():
    weak = random_model(8, 0.6, 1)
    strong = IsingModel(3 * random_model(8, 0.6, 2).couplings)
    left, right = plot_network({"weak": weak, "strong": strong}).axes
    ratios = [
        np.sort(drawn(axes, "_edges").get_linewidths()) / np.sort(np.abs(model.edges()[2]))
        for axes, model in ((left, weak), (right, strong))
    ]
    assert np.allclose(np.concatenate(ratios), ratios[0][0])
    assert np.allclose(places(left), places(right))
    sizes = [float(text[6:]) for text in texts(left.figure) if text.startswith("|J| = ")]
    samples = [line.get_linewidths()[0] for line in left.collections[-len(sizes) :]]
    assert np.allclose(np.divide(samples, sizes), ratios[0][0])


def edges_where(axes, is_chosen):
    lines = drawn(axes, "_edges").get_segments()
    return {
        tuple(np.linalg.norm(places(axes) - end, axis=1).argmin() for end in line[[0, -1]])
        for line, chosen in zip(lines, is_chosen, strict=True)
        if chosen
    }


def test_negative_edges_are_dashed_and_undecided_ones_pale_or_hidden():
    fit = IsingSelector().fit(random_model(10, 0.6, 0).sample(400, seed=0))

    def expected(query):
        chosen = fit.edges_.query(query)
        assert 0 < len(chosen) < len(fit.edges_)
        return set(zip(chosen["source"], chosen["target"], strict=True))

    axes = plot_network(fit).axes[0]
    edges = drawn(axes, "_edges")
    is_dashed = [bool(dashes) for _, dashes in edges.get_linestyles()]
    assert edges_where(axes, is_dashed) == expected("coupling < 0")
    assert edges_where(axes, edges.get_colors()[:, 3] < 0.5) == expected("verdict == 'undecided'")

    hidden = plot_network(fit, hide_undecided=True).axes[0]
    widths = drawn(hidden, "_edges").get_linewidths()
    assert edges_where(hidden, widths) == expected("verdict == 'present'")
    assert np.array_equal(places(hidden), places(axes))
    assert "Edges that are undecided are hidden." in texts(hidden.figure)


def test_the_key_can_be_in_log_odds_ratios():
    axes = plot_network(IsingModel([[0, 0.5], [0.5, 0]]), log_odds=True).axes[0]
    assert texts(axes.figure)[-1] == "|log OR| = 2"
    assert axes.collections[-1].get_linewidths() == drawn(axes, "_edges").get_linewidths()


@pytest.mark.parametrize("count", [2, 3, 7])
def test_many_networks_wrap_to_the_page(count):
    figure = plot_network({f"group {k}": random_model(8, 0.5, k) for k in range(count)})
    assert figure.get_figwidth() * 25.4 == pytest.approx(173, abs=0.5)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [axes.get_tightbbox(renderer).padded(-2) for axes in figure.axes]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    # The legend runs under several panels, so only the panels and their titles are compared.
    parts = [axes.bbox.padded(-1) for axes in figure.axes]
    parts += [axes.title.get_window_extent(renderer) for axes in figure.axes]
    assert all(part.count_overlaps(parts) == 1 for part in parts)


def test_a_saved_layout_follows_the_names(tmp_path):
    first = random_model(6, 0.6, 0, NAMES)
    network_layout(first).to_csv(tmp_path / "places.csv", sep=";", decimal=",")
    other = plot_network(random_model(6, 0.6, 1, NAMES[::-1]), layout=tmp_path / "places.csv")
    assert np.allclose(places(other.axes[0])[::-1], places(plot_network(first).axes[0]))


@pytest.mark.parametrize(
    "groups",
    [
        "prefix",
        list("AAABBc"),
        {"A": "A*", "B": ["B1", "b2"], "c": ["c"]},
        dict(zip(NAMES, "AAABBc", strict=True)) | {"unused": "D"},
        pd.Series(list("cBBAAA"), NAMES[::-1]),
        pd.DataFrame({"Node": NAMES, "Group": list("AAABBc")}),
    ],
)
def test_every_form_of_groups_colours_alike(groups):
    figure = plot_network(random_model(6, 0.6, 0, NAMES), groups)
    colours = map(tuple, drawn(figure.axes[0], "_nodes").get_facecolors())
    assert pd.factorize(pd.Series(colours))[0].tolist() == [0, 0, 0, 1, 1, 2]
    assert texts(figure)[-3:] == ["A", "B", "c"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"A": ["A9"]}}, "A9"),
        ({"groups": {"A": "A*", "ones": "*1"}}, "two groups"),
        ({"groups": ["A", "B"]}, "6 nodes"),
        ({"labels": {"x": "y"}}, "none of the nodes"),
        ({"layout": {"A1": (0, 0)}}, "no place for “A2”"),
        ({"layout": np.zeros((6, 2))}, "on each other"),
        ({"layout": [("a", 1)] * 6}, "must be numbers"),
        ({"widest": 0.001}, "at least the largest"),
        ({"path": "figure.docx"}, "should end in"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        plot_network(random_model(6, 0.6, 0, NAMES), **options)


def test_files_keep_their_text(tmp_path):
    rows = GraphFamily(family="chain").build(4).sample(500, seed=0)
    fit = IsingLasso().fit(pd.DataFrame(rows, columns=["$a$", "<b>", "c\x07", "d"]))
    for suffix in ("svg", "pdf"):
        plot_network(fit, labels={"d": "$5 & more$"}, path=tmp_path / f"figure.{suffix}")
    assert {"$a$", "<b>", "d \xa0$5 & more$"} <= set(
        ET.parse(tmp_path / "figure.svg").getroot().itertext()
    )
    assert b"/FontFile2" in (tmp_path / "figure.pdf").read_bytes()  # TrueType, as journals ask


def test_a_users_latex_setting_does_not_reach_the_names(tmp_path):
    with mpl.rc_context({"text.usetex": True}):
        plot_network(random_model(2, 1, 0, ["a_b", "5%"]), path=tmp_path / "figure.svg")
    assert {"a_b", "5%"} <= set(ET.parse(tmp_path / "figure.svg").getroot().itertext())


@pytest.fixture
def only_stix_installed(monkeypatch):
    """STIX comes with matplotlib. It has circled letters, unlike DejaVu Sans, but no Chinese."""
    stix = f"{mpl.get_data_path()}/fonts/ttf/STIXGeneral.ttf"
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [__file__, stix])
    fonts._fallbacks.cache_clear()
    yield
    fonts._fallbacks.cache_clear()


def test_names_get_an_installed_font_that_has_them(only_stix_installed, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        plot_network(random_model(2, 1, 0, ["\u24b6", "b"]), path=tmp_path / "figure.pdf")
    assert b"STIXGeneral" in (tmp_path / "figure.pdf").read_bytes()


def test_names_without_a_font_give_one_warning(only_stix_installed, tmp_path):
    with pytest.warns(UserWarning, match="No installed font") as caught:
        plot_network(random_model(2, 1, 0, ["睡眠", "疲劳"]), path=tmp_path / "figure.png")
    assert len(caught) == 1


@pytest.mark.parametrize("n", [1, 2, 7])
def test_a_network_without_edges_on_given_axes(n):
    axes = Figure().subplots()
    assert plot_network(IsingModel(np.zeros((n, n))), "communities", axes=axes) is axes.figure
    assert len(np.unique(places(axes), axis=0)) == n


def test_long_labels_keep_what_tells_them_apart():
    labels = [f"In the last two weeks, did you feel {word}" for word in ("sad", "tired")]
    assert short_labels(labels) == ["1 …sad", "2 …tired"]
