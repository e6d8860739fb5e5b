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
from pipeline.estimators.verdicts import count_verdicts, verdict_matrix
from pipeline.reports.contents import FIT_RESULTS
from pipeline.reports.source import Source
from pipeline.selection.evidence import VERDICTS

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
    assert "<i>Sleeps" not in page
    for name in "network", "matrix", "centrality", "intervals", "node_comparisons":
        assert "&lt;i&gt;Sleeps, badly" in Path(f"out/{name}.svg").read_text()
    for verdict, count in selector.pairs_["verdict"].value_counts().items():
        assert f"<strong>{count} {verdict}</strong>" in page
    assert "800 observations of 6 binary variables" in page
    assert "Minka, T. P." in page
    assert not re.search("heat_bath|van Borkulo|Bartlett|lacks the covariates", page)


def test_the_further_analyses_are_those_of_python(table):
    random = np.random.default_rng(0)
    ratings = (3 + table + random.integers(0, 2, table.shape)).assign(arm=list("xy") * 400)
    ratings.to_csv("t.csv", index=False)
    flags = "--neighbouring-cuts --common-factor --interventions --hide-undecided --log-odds"
    fit("--cut", "4", "--covariates", "arm", *flags.split())
    selector = IsingSelector(cut=4, covariates="arm").fit(ratings)
    factor = selector.compare_with_factor()
    expected = {
        "covariate_effects": selector.covariate_effects(),
        "interventions": selector.interventions(),
        "cuts_summary": selector.neighbouring_cuts(ratings).summary,
        "factor_loadings": factor.loadings.reset_index(),
    }
    for name, own in expected.items():
        written = pd.read_csv(f"out/{name}.csv")[own.columns]
        pd.testing.assert_frame_equal(written, own, check_dtype=False)
    square = selector.compare_edges()
    for row in pd.read_csv("out/edge_comparisons.csv").itertuples():
        assert row.probability == pytest.approx(square.loc[row[1:3], row[3:5]])
    matrix = pd.read_csv("out/weight_matrix.csv", index_col=0)
    assert list(matrix) == list(matrix.index) == NAMES
    assert np.allclose(matrix, selector.weights_.toarray())
    record = json.loads(Path("out/fit.json").read_text())
    assert record["common_factor"]["difference"] == pytest.approx(factor.difference)

    page = Path("out/report.html").read_text()
    for text in "show no cause", "rows better than a single", "neighbouring cuts?", "|log OR|":
        assert text in page
    Path("out/.ising-select.json").unlink()  # Each file must be known by its provenance too.
    fit("--cut", "4", "--exclude", "arm")
    assert not any(Path(f"out/{name}.csv").exists() for name in expected)


def test_a_refused_analysis_does_not_cost_the_network(table):
    table.assign(ward=np.arange(800) % 8).to_csv("t.csv", index=False)
    assert "needs 20 independent" in fit("--units", "ward", "--common-factor")
    assert "was not compared with a common factor" in Path("out/report.html").read_text()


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
    assert "adjusted for “site” (categorical, with 2 levels)" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--node-groups", "prefx"), "prefix, communities"),
        (("--node-groups", "x=A1,A2,y=Z*"), "“y” has “Z*”"),
        (("--labels", "Z=Sleeps badly"), "none of the nodes"),
        (("--layout", "places.csv"), "no place for “A2”"),
        (("--neighbouring-cuts",), "needs a cut"),
        (("--common-factor", "--min-sum", "1"), "cannot allow for the selection"),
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
    matrix = verdict_matrix(fitted, np.arange(510))
    counts = np.bincount(matrix[np.triu_indices(510, 1)], minlength=3)
    assert (matrix[0, 1:] == VERDICTS.index("undecided")).all()
    assert counts[VERDICTS.index("absent")] > 100_000
    assert [count_verdicts(fitted)[name] for name in VERDICTS] == list(counts)
