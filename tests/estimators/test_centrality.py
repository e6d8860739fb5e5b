import numpy as np
import pandas as pd
import pytest

from pipeline import GraphFamily, InputError, IsingModel, IsingSelector
from pipeline.estimators.case_drop import CaseDrop
from pipeline.selection.cells import Cells
from pipeline.selection.primary_units import PrimaryUnits


@pytest.fixture(scope="module")
def table():
    """Two cliques of four, with one negative edge between them, and a loner."""
    couplings = np.zeros((9, 9))
    couplings[:4, :4] = 0.35
    couplings[4:8, 4:8] = 0.2
    couplings[3, 4] = couplings[4, 3] = -0.15
    np.fill_diagonal(couplings, 0)
    return pd.DataFrame(IsingModel(couplings, -0.1).sample(3000, seed=0), columns=list("abcdefghi"))


@pytest.fixture(scope="module")
def fit(table):
    return IsingSelector().fit(table)


def test_communities_are_the_cliques_in_any_order_and_coding(table, fit):
    expected = [1, 1, 1, 1, 2, 2, 2, 2, 0]
    assert fit.centrality()["community"].tolist() == expected
    turned = IsingSelector().fit(table.assign(b=-table["b"]).iloc[:, ::-1])
    assert turned.centrality()["community"].tolist() == expected[::-1]


def test_bridges_are_the_sums_over_other_groups(fit):
    groups = np.array(list("xyxyxyzz"))
    nodes = fit.centrality(dict(zip("abcdefgh", groups, strict=True)))
    across = fit.couplings_.toarray()[:8, :8] * (groups[:, None] != groups)
    assert np.allclose(nodes["bridge_strength"][:8], np.abs(across).sum(axis=1))
    assert np.allclose(nodes["bridge_expected_influence"][:8], across.sum(axis=1))
    assert np.isnan(nodes["bridge_strength"][8])
    assert np.allclose(nodes["strength_01"], abs(fit.weights_).sum(axis=1))


def test_predictability_is_that_of_the_predictions(table, fit):
    ones = (table > 0).to_numpy()
    accuracy = ((fit.predict_proba(table) > 0.5) == ones).mean(axis=0)
    guessing = np.maximum(ones.mean(axis=0), 1 - ones.mean(axis=0))
    counted = IsingSelector(counts="count").fit(table.value_counts().reset_index())
    for nodes in fit.centrality(), counted.centrality():
        assert np.allclose(nodes["accuracy"], accuracy)
        assert np.allclose(nodes["predictability"], (accuracy - guessing) / (1 - guessing))


@pytest.mark.parametrize("measure", ["strength", "expected_influence"])
def test_node_comparisons_are_right_as_often_as_they_say(measure):
    said, right = [], []
    for seed in range(40):
        family = GraphFamily(family="erdos_renyi", degree=4, coupling=0.25, distribution="gaussian")
        model = family.build(12, seed)
        true = (abs(model.couplings) if measure == "strength" else model.couplings).sum(axis=1)
        chances = IsingSelector().fit(model.sample(500, seed)).compare_nodes(measure).to_numpy()
        assert np.allclose((chances + chances.T)[~np.eye(12, dtype=bool)], 1)
        said += list(chances[chances > 0.5])
        right += list((1 + np.sign(true[:, None] - true))[chances > 0.5] / 2)
    bins = pd.DataFrame({"said": said, "right": right}).groupby(np.digitize(said, [0.8, 0.95]))
    # The sums' variances allow for nodes that differ more than these do, so they err towards doubt.
    assert (bins.mean()["said"] - bins.mean()["right"]).between(-0.08, 0.02).all()


def test_two_nodes_with_only_each_other_are_level(table):
    assert IsingSelector().fit(table[["a", "b"]]).compare_nodes().loc["a", "b"] == pytest.approx(
        0.5
    )


def test_the_bootstrap_compares_nodes_for_ebic(table):
    chances = IsingSelector("ebic", n_bootstrap=20).fit(table).compare_nodes(nodes=["i", "a", "f"])
    assert chances.loc["a", "f"] == chances.loc["f", "i"] == 1
    with pytest.raises(InputError, match="n_bootstrap"):
        IsingSelector("ebic").fit(table).compare_nodes()


def test_cs_is_high_where_nodes_differ_and_low_where_they_do_not(fit):
    assert fit.case_drop(50).coefficients["strength"] == 0.75
    ring = IsingModel(0.3 * (np.roll(np.eye(12), 1, 0) + np.roll(np.eye(12), 1, 1)))
    assert IsingSelector().fit(ring.sample(2000, 0)).case_drop(200).coefficients["strength"] < 0.5


def test_cs_needs_more_than_95_in_100():
    correlations = [0.8] * 96 + [0.1] * 4 + [0.8] * 95 + [0.7] * 5
    table = pd.DataFrame({"dropped": np.repeat([0.2, 0.4], 100), "strength": correlations})
    assert CaseDrop(table).coefficients["strength"] == 0.2


def test_cases_are_whole_units_or_single_counted_rows():
    random = np.random.default_rng(0)
    spins = Cells.from_values(np.ones((60, 2), np.int8)).not_up
    kept = PrimaryUnits.of(Cells(spins, units=np.arange(60) % 20)).thinned(0.25, random)
    assert np.unique(kept.units, return_counts=True)[1].tolist() == [3] * 15
    thinned = PrimaryUnits.of(Cells(spins, np.full(60, 1000.0))).thinned(0.25, random)
    assert thinned.m == 60
    assert thinned.size == pytest.approx(45000, rel=0.01)
