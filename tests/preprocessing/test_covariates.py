"""Whether a covariate is a number or a category, and what it must not do to the couplings."""

import numpy as np
import pandas as pd
import pytest

from pipeline import GraphFamily, InputError, IsingSelector

CHAIN = pd.DataFrame(GraphFamily(family="chain").build(6).sample(600, seed=0)).add_prefix("q")
AGES = 18 + np.arange(600) * 7 % 61


def items(shifts, random):
    """Eight items that are independent, given each row's shift."""
    return pd.DataFrame(random.logistic(size=(len(shifts), 8)) < shifts[:, None]).add_prefix("q")


def adjustment(fit):
    (note,) = (note for note in fit.notes_ if "adjusted for" in note)
    return note


@pytest.mark.parametrize("count", [13, 60])
def test_codes_of_sites_are_taken_as_categories(count):
    random = np.random.default_rng(0)
    site = random.integers(count, size=3000)
    table = items(random.normal(0, 1.2, count)[site], random).assign(site=site + 1)
    fit = IsingSelector(covariates="site").fit(table)
    assert fit.edges_.empty
    assert f"{count} levels, since no smooth curve fits" in adjustment(fit)
    declared = IsingSelector(covariates={"site": "category"}).fit(table)
    assert declared.score(table[:50]) == pytest.approx(fit.score(table[:50]))
    assert "smooth curve)" in adjustment(IsingSelector(covariates={"site": "number"}).fit(table))


@pytest.mark.parametrize("visits", [1, 10])
def test_an_age_in_whole_years_is_a_number(visits):
    random = np.random.default_rng(0)
    age = random.integers(18, 80, 300)
    person = np.repeat(range(300), visits)
    shifts = (age - 50) / 10 + random.normal(0, 1.5, 300)
    table = items(shifts[person], random).assign(age=age[person], id=person)
    assert "(a smooth curve)" in adjustment(IsingSelector(covariates="age").fit(table))


def test_a_skewed_age_with_steep_effects_on_rare_items_is_a_number():
    random = np.random.default_rng(0)
    age = np.round(18 + random.exponential(12, 3000))
    table = items((age - 30) / 15 - 5, random).assign(age=age)
    assert "(a smooth curve)" in adjustment(IsingSelector(covariates="age").fit(table))


@pytest.mark.parametrize("cell", ["unknown", "89+", "#DIV/0!", 1e300, np.inf])
def test_a_cell_that_is_no_number_is_named(cell):
    table = CHAIN.assign(age=[*AGES[:-1].tolist(), cell])
    with pytest.raises(InputError, match=r"row 600 \(index 599\), column 'age': the value"):
        IsingSelector(covariates="age").fit(table)
    fit = IsingSelector(covariates="age", missing_values={"age": cell}).fit(table)
    without = IsingSelector(covariates="age").fit(table[:-1])
    assert np.allclose(fit.couplings_.toarray(), without.couplings_.toarray())


def test_an_outlier_does_not_undo_the_adjustment():
    table = items((AGES - 50) / 12, np.random.default_rng(0)).assign(age=[*AGES[:-1], 1e12])
    assert IsingSelector(covariates="age").fit(table).edges_.empty


@pytest.mark.parametrize("columns", [6, 40])
def test_many_small_levels_do_not_inflate_the_couplings(columns):
    model = GraphFamily(family="chain", coupling=0.4).build(columns)
    school = np.arange(600) % 163
    ratios = []
    for seed in range(60 // columns):
        table = pd.DataFrame(model.sample(600, seed=seed)).add_prefix("q")
        adjusted = IsingSelector(covariates={"school": "category"}).fit(table.assign(school=school))
        plain = IsingSelector().fit(table)
        ratios.append(adjusted.couplings_.diagonal(1).sum() / plain.couplings_.diagonal(1).sum())
        assert (adjusted.edges_["verdict"] == "present").sum() < columns
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)  # Uncorrected, it is about 600/437.


def test_a_covariate_with_a_level_for_every_row_is_refused():
    with pytest.raises(InputError, match="a term for every row"):
        IsingSelector(covariates={"who": "category"}).fit(CHAIN[:100].assign(who=range(100)))


def test_a_kind_is_a_category_or_a_number():
    with pytest.raises(InputError, match=r"covariates\.age: should be 'category' or 'number'"):
        IsingSelector(covariates={"age": "spline"}).fit(CHAIN.assign(age=AGES))
