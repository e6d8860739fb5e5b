"""Two ways to say the same thing give the same result, whichever features are combined.

Each seed draws a table and a random set of features for it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from pipeline import GraphFamily, IsingSelector, compare_networks
from references import command

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
ROWS = 600
ITEMS = list("abcde")
MODEL = GraphFamily(family="chain", coupling=0.4, field=-0.1).build(len(ITEMS))
SEEDS = range(24)


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame
    options: dict

    def fit(self, **changes):
        return IsingSelector(**self.options | changes).fit(self.table)

    def on(self, table):
        return replace(self, table=table)

    def without(self, *names):
        return replace(self, options={k: v for k, v in self.options.items() if k not in names})


def draw_case(seed):
    random = np.random.default_rng([seed, 18])

    def sometimes(chance=0.4):
        return random.random() < chance

    options = {"columns": ITEMS, "units": False}
    is_yes = MODEL.sample(ROWS, seed=seed) > 0
    if sometimes():  # Rows last for two steps on average.
        is_yes = is_yes[np.cumsum(random.random(ROWS) < 0.5)]
        options["time_series"] = True if sometimes(0.6) else None
    items = pd.DataFrame(is_yes * 1.0, columns=ITEMS)
    if sometimes():
        items = 2 * items + random.integers(2, size=items.shape)
        options["cut"] = 2
    if sometimes():
        items = items.mask(random.random(items.shape) < 0.08)
    person = np.arange(ROWS) // 3
    table = items.assign(
        person=person,
        region=person % 7,
        sex=np.where(random.random(ROWS) < 0.5, "F", "M")[person if sometimes() else slice(None)],
        site=random.integers(3, size=ROWS),
        age=random.normal(50, 10, ROWS).round(1),
        weight=np.where(is_yes[:, 0], 3, 1) * random.uniform(0.5, 2, ROWS).round(2),
        count=random.integers(1, 4, ROWS),
    )
    table.loc[random.random(ROWS) < 0.1, "age"] = np.nan
    features = {
        "units": "person",
        "strata": "region",
        "covariates": "age",
        "where": "site!=0",
        "n_bootstrap": 3,
    }
    options |= {name: value for name, value in features.items() if sometimes()}
    options |= [{}, {"weights": "weight"}, {"counts": "count"}][random.integers(3)]
    return Case(table, options)


def assert_same(fit, other):
    for name in "pairs_", "stability_":
        if getattr(fit, name) is not None or getattr(other, name) is not None:
            pd.testing.assert_frame_equal(getattr(fit, name), getattr(other, name), atol=1e-6)
    assert np.allclose(fit.fields_, other.fields_, atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_filter_equals_a_filtered_table(seed):
    case = draw_case(seed)
    kept = case.table["site"] != 0
    if "covariates" in case.options:
        kept &= case.table["age"].notna()
    assert_same(case.fit(where="site!=0"), case.on(case.table[kept]).without("where").fit())


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_equal_repeated_rows(seed):
    # Written out, equal rows would pass for a series; and a bootstrap would draw other numbers.
    case = draw_case(seed).without("weights", "counts", "n_bootstrap")
    time_series = bool(case.options.get("time_series"))
    repeated = case.on(case.table.loc[case.table.index.repeat(case.table["count"])])
    assert_same(
        case.fit(counts="count", time_series=time_series), repeated.fit(time_series=time_series)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_of_one_equal_none(seed):
    case = draw_case(seed).without("weights", "counts")
    kind = ("weights", "counts")[seed % 2]
    assert_same(case.on(case.table.assign(one=1)).fit(**{kind: "one"}), case.fit())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_groups_fit_equals_that_group_alone(seed):
    case = draw_case(seed)
    for sex, fit in compare_networks(case.table, "sex", **case.options).fits.items():
        assert_same(fit, case.on(case.table[case.table["sex"] == sex]).fit())


def as_flags(options):
    for name, value in options.items():
        if name == "time_series":
            yield from ["--time-series"] if value else []
        else:
            yield "--bootstrap" if name == "n_bootstrap" else f"--{name}"
            yield ",".join(value) if name == "columns" else str(value or "none")


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_the_command_equals_python(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = draw_case(seed)
    case.table.to_csv("table.csv", index=False)
    command("fit", "table.csv", "--out", "out", *as_flags(case.options))
    fit = case.fit()
    for name, expected in {"pairs": fit.pairs_, "stability": fit.stability_}.items():
        if expected is not None:
            written = pd.read_parquet(f"out/{name}.parquet")[expected.columns]
            pd.testing.assert_frame_equal(written, expected, atol=1e-6, check_dtype=False)
