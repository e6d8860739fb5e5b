"""Tables with the faults that users report."""

import numpy as np
import pandas as pd
import pytest

from pipeline import DataWarning, InputError, IsingSelector, read_table
from references import DATA, edge_set

CHAIN = {frozenset("ab"), frozenset("bc")}
pytestmark = [
    pytest.mark.parametrize("method", ["adaptive", "ebic"]),
    pytest.mark.filterwarnings("error"),
]


def fit(name, method, **options):
    return IsingSelector(method, **options).fit(read_table(DATA / "awkward" / f"{name}.csv"))


@pytest.mark.parametrize(
    ("name", "yes"), [("coded12", "2"), ("pm1", "1"), ("yesno", "yes"), ("strings", "1")]
)
def test_codings(method, name, yes):
    result, base = fit(name, method), fit("base", method)
    pd.testing.assert_frame_equal(result.edges_, base.edges_)
    assert np.array_equal(result.fields_, base.fields_)
    assert edge_set(base) == CHAIN
    assert f"“{yes}” is yes" in " ".join(result.notes_)


def test_a_stray_value(method):
    with pytest.raises(
        InputError, match=r"(?s)row 1 \(line 2\), column 'a': the value '9'.*--missing 9"
    ):
        fit("stray9", method)
    assert edge_set(fit("stray9", method, missing_values=9)) == CHAIN


@pytest.mark.parametrize(
    ("name", "signs"), [("constant", {"zero": -1, "one": 1}), ("singleton", {"r": -1})]
)
def test_columns_that_hardly_vary(method, name, signs):
    result = fit(name, method)
    assert edge_set(result) == CHAIN
    for column, sign in signs.items():
        assert 2 < sign * result.nodes_.set_index("node")["field"][column] < 4
        assert f"“{column}”" in " ".join(result.notes_)


def test_resampling_loses_a_rare_value(method):
    for each in (method, "cv"):
        assert 5 < fit("rare2", each, n_bootstrap=50).nodes_["replicates_set_aside"].iloc[-1] < 35


def test_one_missing(method):
    result = fit("one_missing", method)
    assert edge_set(result) == CHAIN
    assert result.nodes_["missing"].tolist() == [1, 0, 0, 0]


def test_two_columns(method):
    assert edge_set(fit("two_columns", method)) == {frozenset("ab")}


@pytest.mark.parametrize(
    ("name", "copy", "sign"), [("duplicate", "b2", 1), ("complement", "nb", -1)]
)
def test_copies(method, name, copy, sign):
    with pytest.warns(DataWarning, match=f"identical.*: “b”, “{copy}”"):
        result = fit(name, method)
    assert edge_set(result) >= CHAIN
    J = result.couplings_.toarray()
    assert J[0, 1] + sign * J[0, 4] == pytest.approx(fit("base", method).couplings_[0, 1], abs=0.01)
    assert sign * J[1, 4] > 2


def test_separation(method):
    message, flag = ("logical OR", "tied") if method == "adaptive" else ("Separation", "separated")
    with pytest.warns(DataWarning, match=message):
        result = fit("separation", method)
    assert result.edges_["coupling"].abs().max() <= (5 if method == "adaptive" else 2.5)
    assert set(result.nodes_["flag"]) == {flag}


def test_eight_rows(method):
    with pytest.warns(DataWarning, match="too few"):
        assert fit("eight_rows", method).edges_.empty


def test_selection_on_a_sum_score(method):
    with pytest.warns(DataWarning, match="look selected.*min_sum=3"):
        fit("sumscore", method)
    assert fit("sumscore", method, min_sum=3).edges_.empty
    with pytest.raises(InputError, match="lower sum score"):
        fit("sumscore", method, min_sum=4)
