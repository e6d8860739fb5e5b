import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pipeline import GraphFamily, InputError, IsingModel, IsingSelector, compare_networks
from pipeline.cli import main
from pipeline.reports.dataset_job import write_dataset
from pipeline.specs.options import FitOptions

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
MODEL = GraphFamily(family="erdos_renyi", distribution="uniform", coupling=0.25, field=-0.2).build(
    7, 0
)
FIRST, SECOND = (int(ends[0]) for ends in MODEL.edges()[:2])


def altered(shift=0.0, by=0.0, scale=1.0):
    J = scale * MODEL.couplings.toarray()
    J[[FIRST, SECOND], [SECOND, FIRST]] += by
    return IsingModel(J, MODEL.fields + shift)


def table(models, sizes, seed=0):
    rows = [
        model.sample(size, (seed, k))
        for k, (model, size) in enumerate(zip(models, sizes, strict=True))
    ]
    return pd.DataFrame(np.vstack(rows)).assign(g=np.repeat(list("abc"[: len(sizes)]), sizes))


def test_other_fields_are_not_another_network():
    rarer = altered(shift=-0.3)
    results = [
        compare_networks(table([MODEL, rarer], [150, 450], seed), "g") for seed in range(300)
    ]
    p_values = np.array(
        [(r.p_value, r.strength_p_value, r.pairs["p_adjusted"].min()) for r in results]
    )
    assert np.all((p_values <= 0.05).sum(axis=0) <= 0.08 * 300)
    assert np.all((p_values <= 0.5).sum(axis=0) >= 0.3 * 300)
    assert np.mean([r.nodes["difference"].mean() for r in results]) == pytest.approx(-0.3, abs=0.02)


def test_two_columns_match_woolfs_test_of_equal_odds_ratios():
    counts = np.array([[400, 250, 200, 350], [450, 200, 180, 420]])
    cells = pd.DataFrame([(1, 1), (1, 0), (0, 1), (0, 0)] * 2).assign(
        g=np.repeat([0, 1], 4), n=counts.ravel()
    )
    (pair,) = compare_networks(cells, "g", counts="n").pairs.itertuples()
    odds_ratios = np.log(counts) @ [1, -1, -1, 1]
    assert pair.weight_difference == pytest.approx(odds_ratios[1] - odds_ratios[0], rel=0.02)
    error = np.sqrt(np.sum(1 / counts)) / 4
    assert pair.difference_high - pair.difference == pytest.approx(1.96 * error, rel=0.07)


def test_the_pair_and_the_group_that_differ_are_named():
    cells = table([MODEL, MODEL, altered(by=0.35)], [3000] * 3)
    cells = cells.mask(
        (np.random.default_rng(0).random(cells.shape) < 0.1) & (cells.columns != "g")
    )
    result = compare_networks(cells, "g")
    found = result.pairs.query("p_adjusted < 0.05")
    assert result.p_value < 0.002
    assert found[["source", "target", "group"]].to_numpy().tolist() == [[FIRST, SECOND, "c"]] * 2
    assert ((found["difference_low"] < 0.35) & (found["difference_high"] > 0.35)).all()
    assert result.sizes.to_dict() == dict.fromkeys("abc", 3000)
    assert (
        result.fits["c"].couplings_[FIRST, SECOND]
        > result.fits["a"].couplings_[FIRST, SECOND] + 0.2
    )


def test_a_stronger_network():
    result = compare_networks(table([MODEL, altered(scale=1.4)], [2000, 2000]), "g")
    (strength,) = result.strengths.itertuples()
    assert result.strength_p_value < 0.001
    assert strength.difference_low < 0.4 * abs(MODEL.couplings).sum() / 2 < strength.difference_high


def test_repeated_rows_of_a_unit_are_no_further_evidence():
    once = table([MODEL, altered(by=0.1)], [300, 300]).rename_axis("who").reset_index()
    fivefold = compare_networks(once.loc[once.index.repeat(5)], "g", units="who").pairs
    plain = compare_networks(once, "g", exclude="who").pairs
    assert np.allclose(fivefold["difference_high"], plain["difference_high"], atol=0.05)


def test_a_covariate_that_varies_more_in_one_group():
    random = np.random.default_rng(0)
    age = np.append(random.normal(40, 2, 1000), random.normal(40, 15, 1000))
    items = pd.DataFrame((age[:, None] - 40) / 10 + random.logistic(size=(2000, 6)) > 0)
    items["g"] = np.repeat([1, 2], 1000)
    assert compare_networks(items, "g").p_value < 0.01
    adjusted = compare_networks(items.assign(age=age), "g", covariates="age")
    assert adjusted.p_value > 0.05
    assert all(fit.edges_.empty for fit in adjusted.fits.values())


def test_columns_that_say_nothing():
    cells = table([MODEL, MODEL], [300, 300]).assign(never=-1)
    cells.loc[:299, 0] = -1
    result = compare_networks(cells, "g")
    silent = result.pairs.query("source == 0 or target == 'never'")
    assert (silent["p_adjusted"] > 0.9).all()
    assert "hardly ever changed" in result.cautions[0]


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (np.zeros(600), {}, "one value"),
        (np.arange(600) % 30, {}, "past the limit"),
        (np.arange(600) < 5, {}, "fewer than 20 rows"),
        (np.arange(600) % 2, {"method": "ebic"}, "takes no method"),
        (np.arange(600) % 2, {"cutt": 1}, "no option"),
    ],
)
def test_refusals(groups, options, message):
    with pytest.raises(InputError, match=message):
        compare_networks(table([MODEL, MODEL], [300, 300]).assign(g=groups), "g", **options)


def test_each_groups_fit_is_that_of_its_rows_alone():
    rows = table([MODEL, altered(by=0.5)], [400, 600]).rename(columns=str)
    random = np.random.default_rng(0)
    rows = rows.assign(age=random.normal(size=1000), wt=random.uniform(0.5, 2, 1000))
    options = {"covariates": "age", "weights": "wt"}
    for name, fit in compare_networks(rows, "g", **options).fits.items():
        own = rows[rows["g"] == name]
        alone = IsingSelector(exclude="g", **options).fit(own)
        pd.testing.assert_frame_equal(fit.pairs_, alone.pairs_, atol=1e-6)
        assert fit.score(own) == pytest.approx(alone.score(own))


def test_the_command_and_a_data_set_give_what_python_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = table([MODEL, altered(by=0.5)], [500, 500]).rename(columns={0: "<b>"})
    cells.replace({"g": {"a": "<i>"}}).to_csv("rows.csv", index=False)
    said = CliRunner().invoke(main, ["compare", "rows.csv", "--group", "g", "--out", "out"])
    assert said.exit_code == 0, said.output
    write_dataset(FitOptions(path="rows.csv", group="g"), Path("set"), Path("handover"))
    expected = compare_networks(pd.read_csv("rows.csv"), "g")
    for folder in Path("out"), Path("set/groups"):
        assert json.loads((folder / "compare.json").read_text())["p_value"] == expected.p_value
        assert np.allclose(
            pd.read_csv(folder / "pairs.csv")["p_adjusted"], expected.pairs["p_adjusted"]
        )
        page = (folder / "report.html").read_text()
        assert "The networks differ" in page
        assert "<b>" not in page
        assert "= <i>" not in page
    assert len(pd.read_csv("set/nodes.csv")) == MODEL.n

    write_dataset(FitOptions(path="rows.csv", exclude="g"), Path("set"), Path("handover"))
    assert not list(Path("set/groups").glob("[!.]*"))
