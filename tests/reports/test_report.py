import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pipeline import ConvergenceError, GraphFamily, InputError, IsingSelector, read_model
from pipeline.cli import main
from pipeline.estimators.result import NetworkResult
from pipeline.reports.contents import FIT_RESULTS
from pipeline.reports.fit_page import _count_verdicts, _verdict_matrix
from pipeline.reports.source import Source

NAMES = ["A1", "A2", "A3", "B1", "B2", "B3"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(GraphFamily(family="chain").build(6).sample(800, seed=0), columns=NAMES)
    table.to_csv("t.csv", index=False)
    return table


def fit(*options, fails=False):
    result = CliRunner().invoke(main, ["fit", "t.csv", "--out", "out", *options])
    assert bool(result.exit_code) == fails, result.output
    return result.output


def test_the_folder_has_what_python_gives(table):
    Path("items.csv").write_text("Node;Group;Label\nA1;x;<i>Sleeps, badly\nA2;X;\nA3;x;\nB1;y;\n")
    fit("--node-groups", "items.csv", "--labels", "items.csv", "--case-drop", "20")
    selector = IsingSelector().fit(table)
    expected = selector.centrality({"x": "A*", "y": "B1"}).select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_csv("out/nodes.csv")[expected.columns], expected)
    for pair in pd.read_csv("out/node_comparisons.csv").itertuples():
        assert pair.strength == pytest.approx(selector.compare_nodes().loc[pair.node, pair.other])
    coefficients = selector.case_drop(20, "items.csv").coefficients.to_dict()
    assert json.loads(Path("out/fit.json").read_text())["cs_coefficients"] == coefficients

    page = Path("out/report.html").read_text()
    assert page.count("&lt;i&gt;Sleeps, badly") == 2  # the legend and the table
    for verdict, count in selector.pairs_["verdict"].value_counts().items():
        assert f"<strong>{count} {verdict}</strong>" in page
    assert "6 binary variables from 800 observations" in page
    assert "Minka, T. P." in page
    assert not re.search("heat_bath|van Borkulo|Bartlett|lacks the covariates", page)


def test_a_second_fit_takes_the_layout_and_cites_its_own_method():
    fit("--layout", "circle", "--node-groups", "first=A*", "--node-groups", "second=B1,B2,B3")
    assert pd.read_csv("out/nodes.csv")["group"].tolist() == ["first"] * 3 + ["second"] * 3
    before = pd.read_csv("out/layout.csv")[["x", "y"]]
    fit("--layout", "out", "--method", "ebic", "--gamma", "0.5", "--bootstrap", "0")
    assert np.allclose(pd.read_csv("out/layout.csv")[["x", "y"]], before)
    assert not list(Path("out").glob("node_comparisons.*"))
    page = Path("out/report.html").read_text()
    assert "γ = 0.5 (van Borkulo" in page
    assert "Minka" not in page


def test_the_page_has_the_terminals_warnings_and_the_covariates(table):
    table.assign(copy=table["A1"], site=list("xy") * 400).to_csv("t.csv", index=False)
    warnings = re.findall("^Warning: (.*)", fit("--covariates", "site"), re.MULTILINE)
    page = Path("out/report.html").read_text()
    assert warnings
    assert re.findall('class="caution">(.*?)</p>', page) == warnings
    assert "lacks the covariates" in page
    assert "adjusted for “site” (categorical)" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--node-groups", "prefx"), "prefix, communities"),
        (("--node-groups", "x=A1,A2,y=Z*"), "“y” has “Z*”"),
        (("--labels", "Z=Sleeps badly"), "none of the nodes"),
        (("--layout", "places.csv"), "no place for “A2”"),
        (("--out", "t.csv/out"), "cannot write in t.csv/out"),
    ],
)
def test_mistakes_are_found_before_the_fit_and_write_nothing(options, message, monkeypatch):
    Path("places.csv").write_text("node,x,y\nA1,0,0\n")
    monkeypatch.delattr(Source, "fit")
    assert message in fit(*options, fails=True)
    assert not Path("out").exists()


def stored(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_the_network_is_written_before_the_model_is_fitted(monkeypatch):
    def watch(network):
        meanwhile.update(stored())
        return check_fit(network)

    meanwhile = {}
    check_fit = NetworkResult.check_fit
    monkeypatch.setattr(NetworkResult, "check_fit", watch)
    fit()
    final = stored()
    assert final.keys() - meanwhile.keys() == {
        "model_edges.csv",
        "model_nodes.csv",
        "fit_check.svg",
    }
    changed = {name for name in meanwhile if meanwhile[name] != final[name]}
    assert changed == {"report.html", "fit.json"}
    assert b"There is no fit check" in meanwhile["report.html"]
    assert b"There is no fit check" not in final["report.html"]


@pytest.mark.parametrize(
    ("error", "reason"),
    [(ConvergenceError("too cold"), "too cold"), (KeyboardInterrupt, "had not been fitted")],
)
def test_a_model_that_refuses_or_is_interrupted_leaves_a_whole_folder(error, reason, monkeypatch):
    def fail(*arguments, **keywords):
        raise error

    fit("--exclude", "B3")  # This run's model must not pass for that of the next.
    monkeypatch.setattr("pipeline.estimators.result.fit_likelihood", fail)
    fit(fails=error is KeyboardInterrupt)
    files = stored()
    assert files.keys() >= {*FIT_RESULTS.always, "pairs.csv"}
    assert not files.keys() & {"model_edges.csv", "model_nodes.csv", "fit_check.svg"}
    assert re.search(f"There is no fit check: .*{reason}", files["report.html"].decode())
    assert read_model("out/edges.csv").names == NAMES
    with pytest.raises(InputError, match=reason):
        read_model("out")


def test_a_wide_tables_unlisted_pairs_are_absent_unless_a_column_is_constant():
    rows = np.random.default_rng(0).random((4000, 510)) < 0.5
    rows[:, 0] = False
    fitted = IsingSelector().fit(rows)._result
    matrix = _verdict_matrix(fitted, np.arange(510))
    counts = np.bincount(matrix[np.triu_indices(510, 1)], minlength=3)
    assert (matrix[0, 1:] == 1).all()
    assert counts[2] > 100_000
    assert [_count_verdicts(fitted)[name] for name in ("present", "undecided", "absent")] == list(
        counts
    )
