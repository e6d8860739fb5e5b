import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from pipeline import GraphFamily, InputError, IsingSelector
from pipeline.selection.bootstrap import INTERVAL, _sparse_quantiles
from pipeline.selection.ebic import select_by_ebic
from pipeline.solvers import Sample
from pipeline.specs.selection import SELECTORS
from pipeline.spins import Spins
from pipeline.study.config import load_study
from references import DATA, ROOT, RR

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
BIASED = GraphFamily(family="erdos_renyi", distribution="uniform", signs="random", field_sd=0.4)
MODEL = BIASED.build(24, 0)
X = MODEL.sample(800, seed=0)


def errors(fit, model):
    estimate, truth = fit.couplings_.toarray(), model.couplings.toarray()
    return np.array([np.sum((estimate != 0) != (truth != 0)), np.sum((estimate - truth) ** 2)]) / 2


def with_gaps(cells, share):
    return np.where(np.random.default_rng(0).random(cells.shape) < share, np.nan, cells)


def test_ebic_gives_isingfits_answer_on_digits():
    fit = IsingSelector("ebic").fit(load_digits(as_frame=True).data > 7)
    theirs, nodes = pd.read_csv(DATA / "digits.edges.csv"), pd.read_csv(DATA / "digits.nodes.csv")
    both = theirs.merge(fit.edges_, "outer", ["source", "target"], indicator=True)
    assert (both["_merge"] != "both").sum() <= 0.02 * len(theirs)
    assert (both["weight_x"] - both["weight_y"]).abs().max() < 0.05
    both = nodes[nodes["lambda"] < 1].merge(fit.nodes_, on="node")
    assert (both["threshold_x"] - both["threshold_y"]).abs().max() < 0.005
    assert (both["lambda"] / both["lam"] - 1).abs().max() < 1e-6


def latent_factor_rows(m, n, seed):
    random = np.random.default_rng(seed)
    signal = random.standard_normal((m, 2)) @ random.standard_normal((2, n)) + random.normal(
        -0.5, 1, n
    )
    return np.where(signal + random.logistic(size=(m, n)) > 0, 1, -1).astype(np.int8)


@pytest.mark.parametrize(
    "cells",
    [
        X,
        latent_factor_rows(1500, 30, 0),
        latent_factor_rows(150, 40, 1),
        RR.build(80, 0).sample(70, seed=0),
    ],
)
def test_ending_ebic_paths_early_changes_nothing(cells):
    sample = Sample(Spins.pack(cells))
    assert np.array_equal(
        select_by_ebic(sample, 0.25, "and")[1],
        select_by_ebic(sample, 0.25, "and", exhaustive=True)[1],
    )


def test_the_default_beats_ebic_on_the_six_families_of_the_example():
    (sweeps,) = load_study([ROOT / "workflow/examples/methods.yaml"]).sweeps.values()
    totals = {method: np.zeros((4, 2)) for method in ("adaptive", "ebic")}
    for sweep, seed in itertools.product(sweeps, range(4)):
        model = sweep.graph.model(sweep.sizes[0], seed)
        rows = model.sample(2000, seed)  # fewer would be the first of these
        for method, total in totals.items():
            total += [
                errors(IsingSelector(method).fit(rows[:m]), model) for m in (250, 500, 1000, 2000)
            ]
    ours, ebic = totals.values()
    assert (ours.sum(axis=0) <= ebic.sum(axis=0) * [1 / 2, 1 / 3]).all()
    assert ours[2:, 0].sum() <= ebic[2:, 0].sum() / 5


@pytest.mark.parametrize("coupling", [1.0, 1.6])
def test_strong_couplings_and_one_weak_edge_all_come_back(coupling):
    model = GraphFamily(family="chain", coupling=coupling).build(30)
    model.couplings[14, 15] = model.couplings[15, 14] = 0.15
    fit = IsingSelector().fit(model.sample(20_000, seed=0))
    assert errors(fit, model)[0] <= 1
    assert fit.couplings_[14, 15] > 0
    assert fit.edges_["coupling"].median() == pytest.approx(coupling, rel=0.05)


def test_independent_columns_usually_give_no_edge():
    random = np.random.default_rng(0)
    fits = [
        IsingSelector().fit(random.random((300, 20)) < random.uniform(0.1, 0.9, 20))
        for _ in range(40)
    ]
    assert sum(len(fit.edges_) > 0 for fit in fits) <= 6


@pytest.mark.parametrize("method", SELECTORS)
@pytest.mark.parametrize("share", [0, 0.1])
def test_column_order_does_not_matter(method, share):
    cells, order = with_gaps(X, share), np.random.default_rng(1).permutation(24)
    fit, shuffled = IsingSelector(method).fit(cells), IsingSelector(method).fit(cells[:, order])
    assert np.array_equal(
        fit.couplings_.toarray()[np.ix_(order, order)], shuffled.couplings_.toarray()
    )
    assert np.array_equal(fit.fields_[order], shuffled.fields_)


@pytest.mark.parametrize("method", ["adaptive", "ebic"])
def test_counts_are_repeated_rows(method):
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted, repeated = (
        IsingSelector(method, weights="counts").fit(X, sample_weight=counts),
        IsingSelector(method).fit(X.repeat(counts, axis=0)),
    )
    assert abs(weighted.couplings_ - repeated.couplings_).max() < 1e-4
    assert weighted.score(X, sample_weight=counts) == pytest.approx(
        repeated.score(X.repeat(counts, axis=0))
    )


def test_the_scale_of_survey_weights_does_not_matter():
    scaled = IsingSelector(weights="survey").fit(X, sample_weight=np.full(len(X), 5000))
    assert abs(scaled.couplings_ - IsingSelector().fit(X).couplings_).max() < 1e-4


@pytest.mark.parametrize("share", [0.1, 0.35])
def test_missing_cells_cost_few_edges_and_no_bias(share):
    model = RR.build(60, 0)
    fit = IsingSelector().fit(with_gaps(model.sample(2000, seed=0), share))
    assert errors(fit, model)[0] <= 0.05 * 90
    assert fit.edges_["coupling"].abs().median() == pytest.approx(0.4, abs=0.02)


def test_cross_validation_predicts_better_than_ebic():
    fresh = MODEL.sample(20_000, seed=1)
    assert IsingSelector("cv").fit(X).score(fresh) > IsingSelector("ebic").fit(X).score(fresh)


def test_both_conventions_describe_one_model():
    fit, ones = IsingSelector().fit(X), (X + 1) / 2
    assert np.allclose(
        2 * (X @ fit.couplings_ + fit.fields_), ones @ fit.weights_ + fit.thresholds_
    )
    assert np.allclose(fit.nodes_["strength"], abs(fit.couplings_).sum(axis=1))
    assert np.allclose(fit.nodes_["expected_influence"], fit.couplings_.sum(axis=1))


def test_the_bootstrap_is_seeded_and_covers_the_truth():
    one, three = (IsingSelector(n_bootstrap=9, n_jobs=threads).fit(X) for threads in (1, 3))
    pd.testing.assert_frame_equal(one.stability_, three.stability_, check_exact=True)
    edges = IsingSelector(n_bootstrap=100).fit(X).stability_
    truth = MODEL.couplings.toarray()[edges["source"], edges["target"]]
    covers = (edges["coupling_low"] <= truth) & (truth <= edges["coupling_high"])
    assert covers[truth != 0].mean() >= 0.9
    assert edges["inclusion"][abs(truth) > 0.4].mean() > 0.9 > edges["inclusion"].min()


def test_counts_are_resampled_as_the_rows_that_they_stand_for():
    patterns, counts = np.array([[1, 1], [1, 0], [0, 1], [0, 0]]), [400, 100, 100, 400]
    fit = IsingSelector(n_bootstrap=400).fit(patterns, sample_weight=counts)
    woolf = np.sqrt(np.sum(1 / np.array(counts))) / 4
    for table in fit.stability_, fit.edges_:
        width = table["coupling_high"][0] - table["coupling_low"][0]
        assert width == pytest.approx(2 * 1.96 * woolf, rel=0.15)


@given(st.integers(0, 999), st.integers(1, 90))
def test_sparse_quantiles_match_dense_ones(seed, replicates):
    random = np.random.default_rng(seed)
    dense = random.standard_normal((replicates, 6)) * (
        random.random((replicates, 6)) < random.random(6) ** 2
    )
    found = _sparse_quantiles(np.nonzero(dense)[1], dense[dense != 0], 6, replicates)
    assert np.array_equal(found, np.quantile(dense, INTERVAL, axis=0, method="nearest"))


def test_the_fit_check_tells_a_good_model_from_a_bad_one():
    check = IsingSelector().fit(X).check_fit(X)
    assert np.allclose(check.correlations["data"], np.corrcoef(X.T)[np.triu_indices(24, 1)])
    assert (
        check.correlation_error
        < 0.05
        < IsingSelector("ebic", gamma=1000).fit(X).check_fit(X).correlation_error
    )


@given(
    st.sampled_from(list(SELECTORS)),
    st.sampled_from([1, 5, 20, 25, 60]),
    st.integers(2, 12),
    st.sampled_from([0, 0.1, 0.7]),
    st.integers(0, 999),
)
def test_any_small_table_gives_a_finite_network(method, m, n, share, seed):
    cells = with_gaps(
        latent_factor_rows(m, n, seed)[:, np.random.default_rng(seed).integers(n, size=n)], share
    )
    cells[0, 0] = 1
    fit = IsingSelector(method, n_bootstrap=2).fit(cells)
    assert np.isfinite(fit.fields_).all()
    assert abs(fit.couplings_).max() < 6


def test_population_weights_are_not_mistaken_for_counts():
    with pytest.raises(InputError, match="survey"):
        IsingSelector().fit(X, sample_weight=np.random.default_rng(0).integers(500, 3000, len(X)))


def test_masked_cells_are_missing():
    cells = with_gaps(X, 0.1)
    masked = IsingSelector().fit(np.ma.array(X, mask=np.isnan(cells)))
    assert (masked.couplings_ != IsingSelector().fit(cells).couplings_).nnz == 0


def test_cautions_about_patterns_of_missing_cells():
    split = (GraphFamily(family="chain", coupling=0.5).build(6).sample(3000, seed=0) + 1) / 2
    skipped, ticked = split.copy(), np.where(split, 1, np.nan)
    split[:1500, 3] = split[1500:, 4] = skipped[skipped[:, 2] == 0, 3] = np.nan
    (caution,) = IsingSelector().fit(split).cautions_
    assert "“3”, “4”, had fewer than 20 rows in common" in caution
    (caution,) = IsingSelector(n_bootstrap=2).fit(skipped).cautions_
    assert "skip pattern: “3” is missing whenever “2” is no" in caution
    with pytest.raises(InputError, match="--no ''"):
        IsingSelector().fit(ticked)
    assert len(IsingSelector(no="").fit(ticked).edges_) == 5
