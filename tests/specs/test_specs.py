import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from pipeline import ConvergenceError, GraphFamily, IsingModel
from pipeline.models.metrics import score
from pipeline.solvers import Sample
from pipeline.specs import Size, built_ins, short_names, spec_class
from pipeline.specs.lasso import Lasso
from pipeline.specs.mean_field import MeanField
from pipeline.spins import Spins

SK = GraphFamily(family="complete", distribution="gaussian", coupling=0.15, field_sd=0.3)


def population(model):
    """Every state, weighted by its probability."""
    states = 1 - 2 * (np.arange(2**model.n)[:, None] >> np.arange(model.n) & 1)
    energies = ((states @ model.couplings) * states).sum(axis=1) / 2 + states @ model.fields
    return Sample(Spins.pack(states > 0), np.exp(energies))


def fitted(spec, sample):
    return spec.fit(sample).couplings.toarray()


def test_the_specifications_load_without_numba_or_scikit_learn():
    code = (
        "import sys, pipeline.specs as s; s.built_ins();"
        "assert not {'numba', 'sklearn', 'pandas'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", short_names())
def test_each_built_in_finds_a_chain_and_is_rebuilt_from_its_settings(name):
    model = GraphFamily(family="chain").build(8)
    settings = short_names()[name]
    spec = spec_class(settings["use"])(**settings)
    if spec.needs_lam:
        spec = spec.model_copy(update={"lam": 0.02})
    assert built_ins()[spec.use](**spec.settings) == spec
    assert spec.work(Size(8, 4000, 4000, 8, 2)).seconds > 0
    estimate = fitted(spec, Sample(model.sampler().draw(4000, 0)))
    assert np.array_equal(estimate > 0.2, model.couplings.toarray() > 0)


@pytest.mark.parametrize("loss", ["logistic", "screening"])
def test_without_a_penalty_the_population_gives_the_true_couplings(loss):
    model = SK.build(8, 0)
    estimate = fitted(Lasso(loss=loss, lam=0), population(model))
    assert estimate == pytest.approx(model.couplings.toarray(), abs=1e-6)


def test_without_a_penalty_it_is_plain_regression():
    X = SK.build(20, 0).sample(600, 0)
    sample = Sample(Spins.pack(X))
    plain = LogisticRegression(C=np.inf, tol=1e-10, solver="newton-cg").fit(X[:, 1:], X[:, 0])
    logistic = fitted(Lasso(loss="logistic", lam=0), sample)
    assert logistic[0, 1:] == pytest.approx(plain.coef_[0] / 2, abs=1e-6)
    squares = np.linalg.lstsq(X[:, 1:].astype(float), X[:, 0])[0]
    assert fitted(Lasso(lam=0, fit_fields=False), sample)[0, 1:] == pytest.approx(squares, abs=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "screening"])
def test_an_infinite_estimate_is_refused(loss):
    X = np.random.default_rng(0).random((400, 5)) < 0.5
    X[:, 0] |= X[:, 1]  # one of the four cells is empty
    with pytest.raises(ConvergenceError, match="infinite"):
        Lasso(loss=loss, lam=0).fit(Sample(Spins.pack(X)))


@pytest.mark.parametrize("spec", [Lasso(lam=0), MeanField()])
def test_too_few_rows_for_one_estimate_are_refused(spec):
    with pytest.raises(ConvergenceError, match="no single estimate"):
        spec.fit(Sample(SK.build(12, 0).sampler().draw(10, 0)))


def test_lam_scale_and_threshold():
    sample = Sample(SK.build(10, 0).sampler().draw(500, 0))
    plain = fitted(Lasso(lam=0.2 * np.sqrt(np.log(100 / 0.05) / 500)), sample)
    expected = np.where(np.abs(plain) < 0.1, 0, plain)
    assert 0 < np.count_nonzero(expected) < np.count_nonzero(plain)
    assert fitted(Lasso(lam_scale=0.2, threshold=0.1), sample) == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_bethe_is_exact_on_a_tree(seed):
    model = GraphFamily(family="tree", distribution="gaussian", field_sd=0.5).build(7, seed)
    estimate = fitted(MeanField(correction="bethe"), population(model))
    assert estimate == pytest.approx(model.couplings.toarray(), abs=1e-7)


@pytest.mark.parametrize(("correction", "order"), [("naive", 2), ("tap", 3)])
def test_mean_field_errs_at_the_order_of_the_next_term(correction, order):
    base = SK.build(6, 1)
    errors = []
    for scale in 0.02, 0.01:
        model = IsingModel(scale * base.couplings, base.fields)
        estimate = fitted(MeanField(correction=correction), population(model))
        errors.append(np.abs(estimate - model.couplings.toarray()).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


def test_tap_says_when_it_has_no_real_solution():
    model = IsingModel(np.array([[0, -0.6], [-0.6, 0]]), 1.5)
    assert "no real solution" in MeanField(correction="tap").fit(population(model)).caveat


@given(st.integers(0, 1000))
def test_relative_error_and_exact_recovery_match_dense_arithmetic(seed):
    random = np.random.default_rng(seed)
    model = GraphFamily(family="chain", signs="random").build(4, seed)
    truth = model.couplings.toarray()
    present = ((truth != 0) ^ (random.random((4, 4)) < 0.1)) & ~np.eye(4, dtype=bool)
    estimate = present * random.normal(size=(4, 4))
    scores = score(model, sparse.csr_array(estimate))
    error = np.linalg.norm((estimate + estimate.T) / 2 - truth) / np.linalg.norm(truth)
    assert scores["relative_error"] == pytest.approx(error)
    assert scores["exact"] == np.array_equal(present, truth != 0)


def test_the_complete_graph_and_weak_links():
    assert SK.build(9, 0).degrees.tolist() == [8] * 9
    grid = GraphFamily(family="grid", coupling=0.7, weak_links=1, weak_coupling=-0.4)
    assert sorted(grid.build(16, 0).edges()[2]) == [-0.4] + [0.7] * 31
