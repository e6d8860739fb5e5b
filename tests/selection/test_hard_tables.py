"""The default method on tables with logical ties, strong couplings and collinear columns."""

import numpy as np
import pandas as pd
import pytest

import cases
from pipeline import DataWarning, GraphFamily, IsingSelector
from references import RR

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")


def false_edges(fit, model):
    found = fit.couplings_.toarray()[: model.n] != 0
    found[:, : model.n] &= model.couplings.toarray() == 0
    return np.triu(found).sum()


@pytest.mark.parametrize("method", ["adaptive", "ebic", "cv"])
@pytest.mark.parametrize("case", [cases.one_hot, cases.either, cases.near_copies, cases.tags])
def test_every_method_answers(case, method):
    made = case(seed=1)
    X = (made[0] if isinstance(made, tuple) else made)[:600].astype(float)
    X[0, 0] = np.nan  # which makes the other methods ask the default for an imputation
    fit = IsingSelector(method).fit(X)
    assert abs(fit.couplings_).max() <= 5
    assert np.isfinite(fit.fields_).all()
    assert fit.score(X) > -np.log(2)


@pytest.mark.parametrize("dropped", [0, 1])
def test_categories_are_named_and_leave_the_network_alone(dropped):
    X, model = cases.one_hot(1000, categories=10)
    X = np.delete(X, np.arange(20, 60, 4)[: 10 * dropped], axis=1)  # as with drop_first
    fit = IsingSelector().fit(X)
    assert false_edges(fit, model) <= 3
    assert np.all(fit.couplings_.toarray()[:20, :20][model.couplings.toarray() != 0])
    if not dropped:
        assert "one-hot categories: “20”, “21”, “22”, “23”; “24”" in " ".join(fit.cautions_)
        assert fit.nodes_["flag"].tolist() == [""] * 20 + ["tied"] * 40


def test_two_categories_can_be_joined():
    random = np.random.default_rng(0)
    first, second = random.integers(4, size=(2, 2000))
    second[(first == 0) & (random.random(2000) < 0.5)] = 3
    fit = IsingSelector().fit(np.hstack([np.eye(4)[first], np.eye(4)[second]]))
    between = fit.edges_.query("source < 4 <= target and verdict == 'present'")
    assert between[["source", "target"]].to_numpy().tolist() == [[0, 7]]
    assert between["coupling"].item() == pytest.approx(np.log(5) / 4, abs=0.08)


def test_a_column_that_is_the_or_of_others_changes_no_other_pair():
    X = cases.either()
    with pytest.warns(DataWarning, match="OR or AND of others: “10” of “0”, “1”"):
        fit = IsingSelector().fit(X)
    alone = IsingSelector().fit(X[:, :10]).couplings_.toarray()
    assert np.allclose(fit.couplings_.toarray()[:10, :10], alone, atol=0.01)
    assert fit.couplings_[[10]].indices.tolist() == [0, 1]


def test_near_copies_are_named_and_leave_the_network_alone():
    model = RR.build(20, 0)
    with pytest.warns(DataWarning, match="near-copies.*“20”, “21”"):
        fit = IsingSelector().fit(np.c_[model.sample(1000, seed=0) > 0, cases.near_copies(10)])
    assert false_edges(fit, model) <= 3


def test_a_star_is_not_taken_for_many_weak_edges():
    _, model = cases.star()
    fits = [IsingSelector().fit(model.sample(1000, seed)) for seed in range(10)]
    assert sum(false_edges(fit, model) for fit in fits) <= 10


def test_more_rows_of_a_cold_lattice_do_no_harm():
    X, model = cases.cold_lattice(m=510_000)
    fit = IsingSelector().fit(X)
    assert ((fit.couplings_ != 0) != (model.couplings != 0)).nnz == 0


def test_one_row_makes_no_edge_present():
    X, _ = cases.cold_lattice(coupling=0.8, m=500, seed=101)
    edges = IsingSelector().fit(X).edges_
    assert len(edges)
    assert "present" not in set(edges["verdict"])


def test_a_coin_beside_a_glass_changes_few_verdicts():
    X, model = cases.glass_and_a_coin()
    alone = IsingSelector().fit(X[:, :32]).pairs_
    beside = IsingSelector().fit(X).pairs_.query("target < 32").reset_index(drop=True)
    assert (alone["verdict"] != beside["verdict"]).mean() <= 0.02
    truth = model.couplings.toarray()[beside["source"], beside["target"]]
    assert np.all(np.abs(truth[beside["verdict"] == "absent"]) < 0.05)
    assert pd.Series(truth).between(beside["coupling_low"], beside["coupling_high"]).mean() > 0.9


def test_booklets_give_no_edge_between_items_that_nobody_was_asked_together():
    X = cases.items(3000, 60).astype(float)
    booklets = np.arange(3000)[:, None] % 6
    X[(np.arange(60) // 10 - booklets) % 6 > 1] = np.nan
    fit = IsingSelector().fit(X)
    apart = fit.pairs_.query("1 < target // 10 - source // 10 < 5")
    assert set(apart["verdict"]) == {"undecided"}
    assert not apart["coupling"].any()
    assert abs(fit.couplings_).max() < 0.5


def test_an_edge_is_never_absent_and_lies_in_its_interval():
    tiny = GraphFamily(family="complete", coupling=0.03).build(12).sample(30_000, seed=0)
    for X in tiny, cases.near_copies(), cases.one_hot(300)[0], cases.heavy_users():
        edges = IsingSelector().fit(X).edges_
        assert len(edges)
        assert "absent" not in set(edges["verdict"])
        assert edges["coupling"].between(edges["coupling_low"], edges["coupling_high"]).all()
