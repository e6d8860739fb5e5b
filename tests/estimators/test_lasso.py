import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import parse as parse_version
from sklearn.linear_model import Lasso, LogisticRegression

from pipeline import ConvergenceError, GraphFamily, InputError, IsingLasso
from pipeline.choices import LOSSES
from references import RR, violation

BIASED = GraphFamily(family="erdos_renyi", distribution="uniform", signs="random", field_sd=0.5)
X = BIASED.build(30, 0).sample(400, seed=0)


@pytest.mark.parametrize("fit_fields", [False, True])
@pytest.mark.parametrize("loss", ["linear", "logistic"])
def test_matches_scikit_learn(loss, fit_fields):
    fit, scale = IsingLasso(loss, 0.05, fit_fields).fit(X), 1 if loss == "linear" else 2
    options = {"fit_intercept": fit_fields, "tol": 1e-12, "max_iter": 100_000, "random_state": 0}
    peer = Lasso(0.05, **options)
    if loss == "logistic":
        if parse_version(sklearn.__version__) < parse_version("1.8"):  # l1_ratio alone is ignored
            options["penalty"] = "elasticnet"
        peer = LogisticRegression(C=2 / (0.05 * len(X)), l1_ratio=1, solver="saga", **options)
    for node in (0, 13, 29):
        peer.fit(np.delete(X, node, axis=1).astype(float), X[:, node])
        ours = np.delete(fit.neighborhoods_[[node]].toarray(), node)
        assert np.allclose(ours, peer.coef_.ravel() / scale, rtol=0, atol=1e-7)
        assert np.allclose(fit.fields_[node], peer.intercept_ / scale, rtol=0, atol=1e-7)


@settings(max_examples=300)
@given(
    st.sampled_from(LOSSES),
    st.booleans(),
    st.booleans(),
    st.sampled_from([1, 2, 7, 33, 200, 1500]),
    st.integers(1, 60),
    st.sampled_from([0.002, 0.02, 0.1, 0.25, 0.5, 2.0]),
    st.integers(0, 999),
)
def test_is_optimal_on_any_table(loss, fit_fields, weighted, m, n, lam, seed):
    random = np.random.default_rng(seed)
    cells = np.where(random.random((m, n)) < random.random(n) ** 2, 1, -1)
    for column in random.integers(n, size=n // 2):  # copies, complements and noisy copies
        noise = np.where(random.random(m) < random.choice([0, 0.02, 0.3, 1]), -1, 1)
        cells[:, column] = cells[:, random.integers(n)] * noise
    weights = random.random(m) ** 3 + 1e-3 if weighted else None
    fit = IsingLasso(loss, lam, fit_fields).fit(cells, sample_weight=weights)
    assert violation(fit, cells, weights) <= 1e-8
    assert fit.violation_ <= 1e-8


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("n", "m", "lam"), [(300, 2000, 0.08), (40, 60_000, 0.02), (150, 300, 0.01)]
)
def test_is_optimal_where_columns_are_cleared_by_bounds_or_solutions_are_dense(loss, n, m, lam):
    cells = BIASED.build(n, 1).sample(m, seed=1)
    assert violation(IsingLasso(loss, lam).fit(cells), cells) <= 1e-8


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("coupling", [0.3, 0.9])
def test_is_optimal_on_patterns_with_rare_and_weak_neighbours(loss, coupling):
    family = GraphFamily(family="scale_free", distribution="uniform", coupling=coupling, field_sd=1)
    cells = family.build(40, 2).sample(20_000, seed=2)
    for fit in IsingLasso(loss).path(cells, [0.1, 0.03, 0.01]):
        assert violation(fit, cells) <= 1e-8


@pytest.mark.parametrize("loss", LOSSES)
def test_chosen_nodes_threads_and_paths_change_nothing(loss):
    cells, nodes, lams = RR.build(400, 0).sample(700, seed=0), [399, 5, 17], [0.04, 0.3, 0.1]
    for lam, on_path in zip(lams, IsingLasso(loss).path(cells, lams), strict=True):
        whole = IsingLasso(loss, lam, n_jobs=1).fit(cells).neighborhoods_
        assert (IsingLasso(loss, lam, n_jobs=3).fit(cells).neighborhoods_ != whole).nnz == 0
        assert abs(on_path.neighborhoods_ - whole).max() < 1e-7
        few = IsingLasso(loss, lam, nodes=nodes).fit(cells).neighborhoods_
        assert (few[nodes] != whole[nodes]).nnz == 0
        assert few.nnz == whole[nodes].nnz


def test_couplings_follow_the_rule():
    B = IsingLasso(lam=0.05).fit(X).neighborhoods_.toarray()
    for rule, kept in ("and", (B != 0) & (B.T != 0)), ("or", True):
        assert np.array_equal(
            IsingLasso(lam=0.05, rule=rule).fit(X).couplings_.toarray(), (B + B.T) / 2 * kept
        )


def test_the_field_is_never_penalised():
    cells = np.column_stack(([1] * 7 + [-1] * 3, [1, -1] * 5))
    assert IsingLasso("logistic", 100).fit(cells).fields_ == pytest.approx(
        [np.arctanh(0.4), 0], abs=1e-7
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X > 0,
        lambda X: (X + 1) / 2,
        lambda X: (X + 3) // 2,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: pd.DataFrame(np.where(X > 0, "Yes", "no")),
    ],
)
def test_any_coding_gives_the_same_fit(convert):
    fit, plain = IsingLasso().fit(convert(X)), IsingLasso().fit(X)
    assert (fit.neighborhoods_ != plain.neighborhoods_).nnz == 0
    assert fit.score(convert(X)) == plain.score(X)


def test_missing_cells_and_unreachable_tolerances_are_errors():
    with pytest.raises(InputError, match=r"row 1 .* missing"):
        IsingLasso().fit(np.array([[1, np.nan], [0, 1]]))
    with pytest.raises(ConvergenceError):
        IsingLasso("logistic", tol=1e-30).fit(X)


def test_results_do_not_depend_on_the_cpu(tmp_path):
    program = (
        "import sys, numpy as np, pipeline as p\n"
        "X = p.GraphFamily(family='scale_free', field_sd=0.3).build(80, 0).sample(900, seed=0)\n"
        "losses = ('linear', 'logistic', 'screening')\n"
        "fits = [p.IsingLasso(loss, 0.12).fit(X).neighborhoods_.toarray() for loss in losses]\n"
        "np.savez(sys.argv[1], X=X, fits=fits)"
    )
    cpus = {"own": {}, "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}}
    for name, variables in cpus.items():
        command = [sys.executable, "-c", program, tmp_path / name]
        subprocess.run(command, env=os.environ | variables, check=True)
    own, generic = (np.load(tmp_path / f"{name}.npz") for name in cpus)
    assert np.array_equal(own["X"], generic["X"])
    assert np.array_equal(own["fits"] != 0, generic["fits"] != 0)
    assert np.abs(own["fits"] - generic["fits"]).max() < 1e-12


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("lam", [5e-3, 1e-5])
def test_is_optimal_with_more_candidates_than_rows(loss, lam):
    cells = np.random.default_rng(0).choice([-1, 1], (50, 100))
    assert violation(IsingLasso(loss, lam).fit(cells), cells) <= 1e-8
