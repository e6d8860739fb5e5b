"""`predict_proba` against exact conditionals, and what is built on it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import cases
from pipeline import GraphFamily, IsingSelector
from references import enumerate_states

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
MODEL = GraphFamily(family="complete", distribution="gaussian", coupling=0.3, field=0.2).build(6, 0)


@pytest.mark.parametrize("method", ["adaptive", "ebic", "cv"])
def test_probabilities_approach_the_exact_conditionals(method):
    fit = IsingSelector(method).fit(MODEL.sample(100_000, seed=0))
    states, probabilities = enumerate_states(MODEL)
    exact = special.expit(2 * (states @ MODEL.couplings + MODEL.fields))
    assert np.allclose(fit.predict_proba(states), exact, atol=0.02)
    assert np.allclose(fit.predict_proba(sparse.csr_array(states)), exact, atol=0.02)

    gappy = states.astype(float)
    gappy[:, :2] = np.nan
    agree = (states[:, None, 2:] == states[:, 2:]).all(axis=2) * probabilities
    exact = agree @ (states[:, :2] > 0) / agree.sum(axis=1, keepdims=True)
    assert np.allclose(fit.predict_proba(gappy)[:, :2], exact, atol=0.02)


def test_the_score_is_the_mean_log_probability_of_the_observed_cells():
    X = cases.items(400, 12).astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    fit = IsingSelector().fit(X)
    yes = fit.predict_proba(X)
    assert fit.score(X) == pytest.approx(np.nanmean(X * np.log(yes) + (1 - X) * np.log(1 - yes)))


def test_weak_pairs_that_are_not_edges_still_help():
    X = cases.items(5100, 60, slope=0.7)
    fit = IsingSelector().fit(X[:100])
    spins = 2 * X[100:] - 1
    of_edges = -np.logaddexp(0, -2 * spins * (spins @ fit.couplings_ + fit.fields_)).mean()
    assert fit.score(X[100:]) > of_edges + 0.005


def test_tied_cells_follow_from_the_rest_of_their_row():
    X = np.c_[cases.either(), cases.one_hot(1000, categories=1)[0][:, 20:]].astype(float)
    fit = IsingSelector().fit(X)
    assert np.allclose(fit.predict_proba(X)[:, 10:], X[:, 10:], atol=0.01)
    X[:, 11:] = np.nan
    assert np.allclose(fit.predict_proba(X)[:, 11:].sum(axis=1), 1, atol=0.01)


def test_each_row_keeps_its_place():
    table = pd.DataFrame(cases.items(500, 5), dtype=float).add_prefix("q").assign(age=range(500))
    fit = IsingSelector(where="age>=10", exclude="age").fit(table)
    whole = fit.predict_proba(table)
    assert np.isnan(whole[:10]).all()
    assert np.allclose(whole[10:], fit.predict_proba(table[10:]))

    table.iloc[20, :5] = np.nan
    with_an_empty_row = fit.predict_proba(table)
    assert np.allclose(with_an_empty_row[21:], whole[21:])
    assert np.allclose(with_an_empty_row[20], fit.nodes_["share_yes"], atol=0.05)
