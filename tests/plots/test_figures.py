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


def test_just_the_undecided_edges_are_dashed():
    fit = IsingSelector().fit(random_model(10, 0.6, 0).sample(400, seed=0))
    axes = plot_network(fit).axes[0]
    edges = drawn(axes, "_edges")
    dashed = {
        tuple(np.linalg.norm(places(axes) - end, axis=1).argmin() for end in line[[0, -1]])
        for line, (_, dashes) in zip(edges.get_segments(), edges.get_linestyles(), strict=True)
        if dashes
    }
    undecided = fit.edges_.query("verdict == 'undecided'")
    assert 0 < len(undecided) < len(fit.edges_)
    assert dashed == set(zip(undecided["source"], undecided["target"], strict=True))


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
