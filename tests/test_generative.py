"""Models that reproduce their data, their check, and their partition function."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.datasets import load_digits

from pipeline import (
    ConvergenceError,
    GraphFamily,
    InputError,
    IsingLasso,
    IsingModel,
    IsingSelector,
    read_model,
)
from pipeline.cli import main
from pipeline.generative import likelihood, measures
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from references import DATA, RR, enumerate_states

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
SMALL = GraphFamily(family="erdos_renyi", distribution="uniform", field=-0.3, field_sd=0.2).build(
    8, 0
)
X = SMALL.sample(3000, seed=0)


@pytest.mark.parametrize(
    "estimator", [IsingLasso(lam=0.1), IsingSelector(), IsingSelector("ebic"), IsingSelector("cv")]
)
def test_the_model_maximises_the_likelihood_on_the_selected_graph(estimator):
    model = estimator.fit(X).to_model()
    assert ((model.couplings != 0) != (estimator.couplings_ != 0)).nnz == 0
    first, second, couplings = model.edges()
    states, _ = enumerate_states(model)
    every, seen = (np.hstack((rows, rows[:, first] * rows[:, second])) for rows in (states, X))
    best = optimize.minimize(
        lambda theta: special.logsumexp(every @ theta) - seen.mean(axis=0) @ theta,
        np.zeros(every.shape[1]),
    )
    assert np.allclose(couplings, best.x[8:], atol=0.006)
    assert model.log_likelihood(X).value == pytest.approx(-best.fun, abs=1e-4)


def test_digits_shares_of_yes_come_back():
    ones = load_digits().data > 7
    rows = IsingSelector("ebic").fit(ones).to_model().sample(10_000, seed=0)
    assert np.sqrt(np.mean(((rows > 0).mean(axis=0) - ones.mean(axis=0)) ** 2)) < 0.015


def test_two_modes_keep_their_weights():
    random = np.random.default_rng(0)
    ones = (
        np.where(random.random((1500, 1)) < 0.25, 2.5, -2.5) + random.logistic(size=(1500, 22)) > 0
    )
    rows = IsingSelector().fit(ones).to_model().sample(5000, seed=0)
    assert (rows.sum(axis=1) > 0).mean() == pytest.approx((ones.sum(axis=1) > 11).mean(), abs=0.025)


def test_a_slow_sampler_draws_more_rows_once_a_correction_did_harm(monkeypatch):
    exact = SMALL.sampler()
    draws = []

    def draw(count, seed):
        draws.append(count)
        return exact.draw(count, seed)

    slow = SimpleNamespace(evidence=SimpleNamespace(sweeps=256, exact=False, method=""), draw=draw)
    misfits = iter([0.3, 0.2, 0.4, 0.1, 0])
    network = Network.from_matrix(SMALL.couplings, SMALL.fields)
    fit = likelihood._Fit(Cells.from_values(X), network, np.random.default_rng(0), False, int)
    monkeypatch.setattr(IsingModel, "sampler", lambda model: slow)
    monkeypatch.setattr(fit.objective, "misfit", lambda statistics: next(misfits))
    fit.confirm()
    assert draws == [4096] * 3 + [32768] * 2


def test_rows_selected_on_their_sum_give_the_model_of_all_rows():
    rows = SMALL.sample(20_000, seed=1)
    model = IsingSelector(min_sum=2).fit(rows[(rows > 0).sum(axis=1) >= 2]).to_model()
    assert np.allclose(model.sample(50_000, seed=0).mean(axis=0), rows.mean(axis=0), atol=0.06)


def test_the_check_passes_an_ising_model_within_noise():
    fit = IsingSelector().fit(X)
    check = fit.check_fit()
    assert not check.summary["is_beyond_noise"].any()
    assert not fit.cautions_
    centred = X - X.mean(axis=0)
    assert check.triplets["data"][0] == pytest.approx(centred[:, :3].prod(axis=1).mean())
    assert check.row_sums["data"][2] == pytest.approx(((X > 0).sum(axis=1) <= 2).mean())
    share = check.means["data"]
    assert np.allclose(check.means["noise"] / np.sqrt(share * (1 - share) / len(X)), 1, atol=0.6)


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_the_checks_measures_match_numpy(seed, has_gaps, has_weights):
    random = np.random.default_rng(seed)
    values = random.choice(np.int8([-1, 1, 1, 0][: 3 + has_gaps]), (150, 4))
    weights = random.uniform(0.5, 2, 150) if has_weights else None
    cells = Cells.from_values(values, weights)
    trio = random.permutation(4)[:3]

    def where_seen(columns):
        return cells.row_weights * values[:, columns].all(axis=1)

    covariance = np.cov(values[:, trio[:2]].T, aweights=where_seen(trio[:2]))
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    means = [np.average(values[:, j], weights=where_seen([j])) for j in trio]
    third = np.average((values[:, trio] - means).prod(axis=1), weights=where_seen(trio))
    assert measures.correlations(cells, trio[:2, None]) == pytest.approx([correlation])
    assert measures.third_moments(cells, trio[:, None]) == pytest.approx([third], abs=1e-6)


def test_the_check_finds_what_no_pairs_can_give(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 2)) < 0.5, columns=["a", "b"])
    table["c"] = table["a"] ^ table["b"]
    fit = IsingSelector().fit(table)
    assert fit.check_fit().summary["is_off"].tolist() == [False, False, True, True]
    assert len(fit.cautions_) == 2

    table.to_csv(tmp_path / "xor.csv", index=False)
    said = CliRunner().invoke(
        main, ["fit", str(tmp_path / "xor.csv"), "--out", str(tmp_path / "out")]
    )
    assert json.loads((tmp_path / "out/fit.json").read_text())["cautions"] == fit.cautions_
    assert all(f"Warning: {caution}" in said.output for caution in fit.cautions_)
    assert "three-way correlations: the typical gap" in (tmp_path / "out/report.html").read_text()


def test_a_folder_is_simulated_from_its_model_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = DATA / "awkward" / "base.csv"
    assert CliRunner().invoke(main, ["fit", str(base), "--out", "out"]).exit_code == 0
    expected = IsingSelector().fit(pd.read_csv(base)).to_model()
    assert np.allclose(read_model("out").couplings.toarray(), expected.couplings.toarray())
    assert np.allclose(read_model("out").fields, expected.fields)

    monkeypatch.setattr(likelihood, "_NOISE", 0)
    monkeypatch.setattr(likelihood, "_HARMLESS", 0)
    with pytest.raises(ConvergenceError, match="no model that reproduces"):
        IsingSelector().fit(X).to_model()
    assert (
        "nothing can be simulated"
        in CliRunner().invoke(main, ["fit", str(base), "--out", "out"]).output
    )
    for arguments in ["sample", "-m", "5", "--out", "rows.csv"], ["plan"]:
        refused = CliRunner().invoke(main, [*arguments, "--edges", "out"])
        assert refused.exit_code == 1
        assert "no model that reproduces" in refused.output


def test_plausible_models_spread_as_the_posterior_does():
    fit = IsingSelector().fit(X[:500])
    models = fit.plausible_models(30)
    edges = fit.edges_
    drawn = np.array(
        [model.couplings.toarray()[edges["source"], edges["target"]] for model in models]
    )
    inside = (edges["coupling_low"].to_numpy() <= drawn) & (
        drawn <= edges["coupling_high"].to_numpy()
    )
    assert 0.9 < inside.mean() < 0.995
    states, probabilities = enumerate_states(models[0])
    assert np.allclose(probabilities @ states, X[:500].mean(axis=0), atol=0.04)


def test_small_models_have_an_exact_partition_function():
    states, probabilities = enumerate_states(SMALL)
    assert SMALL.entropy() == pytest.approx((special.entr(probabilities).sum(), 0))
    for state, probability in zip(states[::50], probabilities[::50], strict=True):
        assert SMALL.log_likelihood(state > 0) == pytest.approx((np.log(probability), 0))


def test_the_errors_of_a_long_chain_are_honest():
    n, coupling = 60, 0.8
    log_z = np.log(2) + (n - 1) * np.log(2 * np.cosh(coupling))
    entropy = log_z - (n - 1) * coupling * np.tanh(coupling)
    model = GraphFamily(family="chain", coupling=coupling, signs="random").build(n, 0)
    measured = np.array([(model.log_partition(seed), model.entropy(seed)) for seed in range(10)])
    scores = (measured[..., 0] - [log_z, entropy]) / measured[..., 1]
    assert measured[..., 1].max() < 0.06
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.6


def test_bad_rows_and_equal_names_are_refused():
    with pytest.raises(InputError, match="missing"):
        RR.build(4, 0).log_likelihood([[1, 0, -1, 1]])
    with pytest.raises(InputError, match="names must differ"):
        IsingModel(np.zeros((2, 2)), names=["a", "a"])
