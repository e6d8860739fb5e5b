from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pipeline import GraphFamily, InputError, IsingModel, IsingSelector
from pipeline.estimators.factor_model import FactorModel
from pipeline.selection.cells import Cells

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.DataWarning")
SPARSE = GraphFamily(
    family="erdos_renyi", distribution="uniform", coupling=0.3, signs="random", field_sd=0.3
)
TRIANGLE = IsingModel([[0, 0.3, -0.33], [0.3, 0, -0.9], [-0.33, -0.9, 0]])


def all_states(n):
    return np.array(list(product((-1, 1), repeat=n)))


def probabilities(model, states):
    weights = np.exp(np.sum(states * (states @ model.couplings / 2 + model.fields), axis=1))
    return weights / weights.sum()


def test_two_edges_compare_as_in_the_full_likelihood():
    """The third edge correlates the two estimates, which the Fisher information shows."""
    fit = IsingSelector().fit(TRIANGLE.sample(20_000, seed=1))
    states = all_states(3)
    statistics = np.column_stack((states[:, [0, 0, 1]] * states[:, [1, 2, 2]], states))
    information = np.cov(statistics.T, aweights=probabilities(TRIANGLE, states), ddof=0)
    covariance = np.linalg.inv(20_000 * information)[:2, :2]
    difference = fit.couplings_[0, 1] + fit.couplings_[0, 2]
    assert covariance.sum() > 1.5 * np.trace(covariance)
    stated = stats.norm.ppf(fit.compare_edges([(1, 0), (0, 2)]).iloc[0, 1])
    assert stated == pytest.approx(difference / np.sqrt(covariance.sum()), rel=0.1)


def test_edges_are_compared_by_the_bootstrap_without_a_posterior():
    rows = TRIANGLE.sample(2000, seed=0)
    table = IsingSelector("ebic", n_bootstrap=20).fit(rows).compare_edges()
    assert table.loc[(1, 2), (0, 1)] == 1
    assert 0 < table.loc[(0, 2), (0, 1)] == 1 - table.loc[(0, 1), (0, 2)] < 1
    with pytest.raises(InputError, match="n_bootstrap"):
        IsingSelector("ebic").fit(rows).compare_edges()


def test_the_edges_of_copies_are_equal_and_their_tie_is_not_compared():
    rows = TRIANGLE.sample(2000, seed=0)
    fit = IsingSelector().fit(np.column_stack((rows, -rows[:, 0])))
    table = fit.compare_edges()
    assert table.loc[(0, 1), (1, 3)] == 0.5
    assert table.loc[(0, 3)].isna().all()
    with pytest.raises(InputError, match="no edge"):
        fit.compare_edges([(0, 9)])


@pytest.fixture(scope="module")
def survey():
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, 4000)
    site = random.choice(list("xyz"), 4000)
    a = random.random(4000) < expit(0.04 * (age - 50) + 0.8 * (site == "z"))
    b = random.random(4000) < expit(1.5 * a - 0.7 - 0.6 * (site == "y"))
    return pd.DataFrame({"a": a, "b": b, "age": age, "site": site})


@pytest.mark.parametrize(("node", "other"), ["ab", "ba"])
def test_covariate_effects_are_those_of_a_logistic_regression(survey, node, other):
    table = survey.assign(old=survey["age"] > 50).drop(columns="age")
    effects = IsingSelector(covariates=["site", "old"]).fit(table).covariate_effects()
    effects = effects[effects["node"] == node]
    design = np.column_stack(
        (table.site == "y", table.site == "z", table.old, table[other], np.ones(len(table)))
    )
    plain = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-9).fit(design, table[node])
    variances = plain.predict_proba(design).prod(axis=1)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * variances @ design)))[:3]
    assert list(effects["value"][:2]) == ["y", "z"]
    assert effects["log_odds_ratio"].tolist() == pytest.approx(plain.coef_[0, :3], abs=0.01)
    margins = np.log(effects["odds_ratio_high"] / effects["odds_ratio"])
    assert margins.tolist() == pytest.approx(1.96 * errors, rel=0.02)


def test_a_number_is_contrasted_in_its_own_units(survey):
    fit = IsingSelector(covariates=["age", "site"]).fit(survey)
    usual = fit.covariate_effects().iloc[0]
    assert [usual.reference, usual.value] == pytest.approx([35, 65], abs=1)
    chosen = fit.covariate_effects({"age": [30, 70], "site": ["z", "x"]})
    low, high = chosen[["log_odds_ratio_low", "log_odds_ratio_high"]].to_numpy()[:2].T
    assert (low < [0.04 * 40, -0.8]).all()
    assert (high > [0.04 * 40, -0.8]).all()
    for at, message in ({"sex": [0, 1]}, "not among"), ({"site": ["x", "q"]}, "no level"):
        with pytest.raises(InputError, match=message):
            fit.covariate_effects(at)


def test_repeated_rows_do_not_narrow_a_covariates_interval(survey):
    once = survey.head(500).drop(columns="age").reset_index(names="person")
    tables = [
        IsingSelector(covariates="site", units="person").fit(table).covariate_effects()
        for table in (once, pd.concat([once] * 4, ignore_index=True))
    ]
    single, repeated = (own["log_odds_ratio_high"] - own["log_odds_ratio"] for own in tables)
    assert repeated.tolist() == pytest.approx(single.tolist(), rel=0.07)


def test_a_confounded_covariate_gets_no_effect(survey):
    table = survey.assign(north=survey["site"] == "z").drop(columns="age")
    effects = IsingSelector(covariates=["site", "north"]).fit(table).covariate_effects()
    assert effects["odds_ratio"].isna().tolist() == [False, True, True] * 2


def factor_scores(m, loadings, seed=0):
    random = np.random.default_rng(seed)
    return np.outer(random.normal(size=m), loadings) + random.logistic(size=(m, len(loadings)))


def test_neighbouring_cuts_are_the_fits_at_those_cuts():
    table = pd.DataFrame(np.digitize(factor_scores(900, [1.5] * 5), [-1.5, 0, 1.5]) * 2.0)
    table = table.add_prefix("v").assign(w=1 + np.arange(900) % 3 / 2, age=np.arange(900) % 50)
    table.loc[::17, "v1"] = 99
    options = {"weights": "w", "where": "age>=5", "missing_values": 99}
    fit = IsingSelector(cut={"*": 4, "v0": 2}, **options).fit(table)
    found = fit.neighbouring_cuts(table)
    summary = found.summary.set_index("cuts")
    assert summary["moved"].tolist() == [4, 5]
    for side, cut in {"lower": 2, "higher": {"*": 6, "v0": 4}}.items():
        direct = IsingSelector(cut=cut, **options).fit(table)
        edges = found.edges[found.edges[f"coupling_{side}"] != 0]
        assert edges[f"coupling_{side}"].tolist() == pytest.approx(direct.edges_["coupling"])
        both = [own.couplings_.toarray()[np.triu_indices(5, 1)] for own in (fit, direct)]
        assert summary.loc[side, "coupling_correlation"] == pytest.approx(np.corrcoef(both)[0, 1])
        is_present = fit.pairs_["verdict"] == "present"
        assert summary.loc[side, "kept"] == np.sum(is_present & (both[0] * both[1] > 0))
    with pytest.raises(InputError, match="the table that was fitted"):
        fit.neighbouring_cuts(table[::-1])


def test_the_factor_model_maximises_its_integrated_likelihood():
    rows = np.where(factor_scores(20_000, [1.5, -1, 0.8]) > [0, 0.5, -0.5], 1, -1).astype(np.int8)
    patterns, counts = np.unique(rows, axis=0, return_counts=True)

    def likelihoods(parameters, spins):
        nodes, weights = np.polynomial.hermite_e.hermegauss(60)
        cells = expit(spins[:, None] * (np.outer(nodes, parameters[:3]) + parameters[3:]))
        return np.prod(cells, axis=2) @ weights

    best = optimize.minimize(
        lambda x: -counts @ np.log(likelihoods(x, patterns)) / 20_000, [1, -1, 1, 0, 0, 0], tol=1e-8
    ).x
    model = FactorModel.fit(Cells.from_values(patterns, counts.astype(float)))
    found = np.append(model.loadings, model.coefficients)
    assert found * np.repeat([np.sign(found[0]), 1], 3) == pytest.approx(best, abs=0.01)

    # A missing value is a 0, whose constant factor cancels from the odds.
    yes, no = likelihoods(found, np.array([[1, 0, -1], [-1, 0, -1]]))
    ((_, _, log_odds),) = model.log_odds(Cells.from_values(np.array([[1, 0, -1]], np.int8)))
    assert log_odds[0, 0] == pytest.approx(np.log(yes / no), abs=1e-4)


def test_the_model_that_made_the_data_predicts_them_better():
    of_factor = factor_scores(3000, np.linspace(1, 2, 14)) > 0
    assert IsingSelector().fit(of_factor).compare_with_factor().better == "factor"
    of_network = SPARSE.build(14, seed=0).sample(600, seed=0)
    assert IsingSelector().fit(of_network).compare_with_factor().better == "network"


def test_counted_rows_are_held_out_like_single_ones():
    rows = SPARSE.build(5, seed=0).sample(3000, seed=0)
    patterns, counts = np.unique(rows, axis=0, return_counts=True)
    single = IsingSelector().fit(rows).compare_with_factor()
    counted = IsingSelector(weights="counts").fit(patterns, sample_weight=counts)
    counted = counted.compare_with_factor()
    margins = [own.difference_high - own.difference for own in (single, counted)]
    assert counted.difference == pytest.approx(single.difference, abs=margins[0] / 2)
    assert margins[1] == pytest.approx(margins[0], rel=0.1)


@pytest.mark.parametrize(("n", "tolerance"), [(5, 1e-9), (16, 1e-9), (18, 0.03)])
def test_interventions_agree_with_enumeration(n, tolerance):
    """Past 16 variables the effects are simulated, with a standard error under 0.01."""
    fit = IsingSelector().fit(SPARSE.build(n, seed=0).sample(1000, seed=0))
    table = fit.interventions()
    states = all_states(n)
    weights = probabilities(fit.to_model(), states)
    for node, (column, spin) in product(range(n), [("if_no", -1), ("if_yes", 1)]):
        others = np.sum(states > 0, axis=1) - (states[:, node] > 0)
        held = np.average(others, weights=weights * (states[:, node] == spin))
        assert table[column][node] == pytest.approx(held - others @ weights, abs=tolerance)


def test_an_interventions_interval_matches_its_spread_over_samples():
    model = IsingModel(TRIANGLE.couplings, [-0.8, 0, 0.2])
    is_yes = model.sample(1000 * 400, seed=1).reshape(400, 1000, 3) > 0
    others = is_yes[:, :, 1:].sum(axis=2)
    effects = others.mean(axis=1, where=is_yes[:, :, 0]) - others.mean(axis=1)
    row = IsingSelector().fit(model.sample(1000, seed=0)).interventions().iloc[0]
    assert (row.if_yes_high - row.if_yes_low) / 3.92 == pytest.approx(effects.std(), rel=0.15)


def test_rs_integer_na_is_missing():
    rows = (TRIANGLE.sample(300, seed=0) > 0).astype(np.int32)
    rows[::10, 1] = np.iinfo(np.int32).min
    for table in rows, pd.DataFrame(rows), pd.DataFrame(rows, dtype=np.int64):
        assert IsingSelector().fit(table).nodes_["missing"].tolist() == [0, 30, 0]
    assert rows.min() < 0  # The user's table is unchanged.
