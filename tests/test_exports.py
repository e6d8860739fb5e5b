"""Files as people save them, through the command's options."""

import shlex

import click
import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pipeline import InputError, IsingSelector, read_table
from pipeline.cli.parameters import given
from pipeline.cli.table_options import table_options
from pipeline.data.options import FitOptions
from pipeline.data.validation import validated
from pipeline.reports.source import Source
from references import DATA

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
EXPORTS = DATA / "exports"
TRUTH = pd.read_csv(EXPORTS / "truth.csv")
TEXT = TRUTH.to_csv(index=False)
NAMES = list(TRUTH)
QUESTIONS = "--columns Q1,Q2,Q3,Q4,Q5,Q6"


@click.command()
@click.argument("path")
@table_options
def _fit(**options):
    return IsingSelector()._keep(Source(validated(FitOptions, given(options))).fit())


def fit(path, options=""):
    """As `ising-select fit` would, without the report."""
    return _fit.main([str(EXPORTS / path), *shlex.split(options)], standalone_mode=False)


def refusal(path, options=""):
    with pytest.raises(InputError) as caught:
        fit(path, options)
    return str(caught.value)


def advice(path, options=""):
    return refusal(path, options).splitlines()[-1].strip()


def assert_fits_like(result, table=TRUTH):
    expected = IsingSelector().fit(table)
    assert np.allclose(result.couplings_.toarray(), expected.couplings_.toarray())
    assert np.allclose(result.nodes_["share_yes"], table.mean())


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("none_is_yes.csv", "", "sleep"),
        ("words_vote.csv", "", "sleep"),
        ("surveymonkey.csv", "--no ''", "sleep"),
        ("qualtrics3.csv", QUESTIONS, "Q1"),
        ("qualtrics3.csv", f"{QUESTIONS} --header 1-3", "Q1"),
        ("duplicate_unused.csv", f"--columns {','.join(NAMES)}", "sleep"),
        ("likert.csv", "--cut 1", "sleep"),
        ("abundance.csv", "--cut 1", "sleep"),
        ("cp1252.csv", "", "Müdigkeit"),
        ("utf16.txt", "", "sleep"),
        ("truth.dta", "", "sleep"),
        ("comma_names.csv", "--exclude 'Age, years'", "Felt down, depressed, or hopeless"),
        ("yes1_no2_mixed.csv", "--yes sleep,fatigue,focus=1", "sleep"),
        ("yes1_no2_mixed.csv", "--no sleep=2,fatigue=2 --no focus=2", "sleep"),
    ],
)
def test_exports_give_the_true_network(name, options, first):
    result = fit(name, options)
    assert_fits_like(result)
    assert result.nodes_["node"][0] == first


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("yes1_no2_mixed.csv", "", "--yes 1"),
        ("likert.csv", "", "--cut 1"),
        ("abundance.csv", "", "--cut 1"),
        ("three_covariates.csv", "", "--exclude age,site,total"),
        ("dash_absent.csv", "--no ''", "--no -"),
        ("surveymonkey.csv", "", "--no ''"),
        ("comma_names.csv", "", """--exclude '"Age, years"'"""),
        ("qualtrics3.csv", f"{QUESTIONS} --header 1", "--exclude-rows 2,3"),
    ],
)
def test_following_the_advice_gives_the_true_network(name, options, expected):
    assert advice(name, options) == expected
    assert_fits_like(fit(name, f"{options} {expected}"))


LIKERT = pd.read_csv(EXPORTS / "likert.csv")
ABUNDANCE = pd.read_csv(EXPORTS / "abundance.csv")
ROWS = np.arange(300)
WORDS = ["Never", "Sometimes", "Often", "Yes, always"]
OF_THE_SAME_KINDS = {
    "totals": TEXT + ",".join(map(str, TRUTH.sum())) + "\n",
    "named totals": pd.concat([TRUTH, TRUTH.sum().to_frame("Total").T]).to_csv(),
    "totals of counts": pd.concat([ABUNDANCE, ABUNDANCE.sum().to_frame().T]),
    "scores from 1": LIKERT + 1,
    "scores beside an age and a total": LIKERT.assign(age=20 + ROWS % 50, all=LIKERT.sum(axis=1)),
    "scores in words": LIKERT.map(WORDS.__getitem__),
    "shares": ABUNDANCE / 64,
    "ticks": TRUTH.map(["", "x"].__getitem__).assign(id=ROWS),
    "a slip of spelling": TRUTH.map(["No", "Yes"].__getitem__).to_csv().replace("Yes", "Yes!", 1),
    "a repeated header": TEXT.replace("\n0,1,1,1,1,0\n", f"\n{','.join(NAMES)}\n0,1,1,1,1,0\n", 1),
    "odd names": TRUTH.assign(**{"it's $x": ROWS % 7, 'a "b", c=d': ROWS % 9, "-v": ROWS % 4}),
    "names used twice": TRUTH.assign(a=ROWS % 3, b=ROWS % 5).rename(columns={"b": "a"}),
    "totals and means": pd.concat([TRUTH, TRUTH.agg(["sum", "mean"])]),
    "a yes of minus one": TRUTH.assign(mood=-TRUTH["mood"]),
    "unfinished forms": pd.concat([TRUTH.assign(Finished=1), (TRUTH[:80] * 0).assign(Finished=0)]),
    "whole-number measures": TRUTH.assign(income=(ROWS * 7919) % 90001),
}


@pytest.mark.parametrize("kind", OF_THE_SAME_KINDS)
def test_one_round_of_advice_is_enough(saved, kind):
    path = saved(OF_THE_SAME_KINDS[kind])
    assert_fits_like(fit(path, advice(path)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("likert.csv", "has the values 0, 1, 2, 3"),
        ("long.csv", "one column for each variable"),
        ("node_named_id.csv", "column 'ID': the value '9' is neither 0 nor 1"),
        ("dontknow.csv", '--missing "Don\'t know"'),
        ("histogram.csv", "--counts V1"),
    ],
)
def test_messages_name_the_cause(name, message):
    assert message in refusal(name)


def test_a_row_of_totals_is_named(saved):
    assert "row 301 (line 302) holds" in refusal(saved(OF_THE_SAME_KINDS["totals"]))


def test_a_code_for_no_answer_is_not_taken_for_a_score(saved):
    gappy = LIKERT.mask(np.random.default_rng(0).random(LIKERT.shape) < 0.05, 99)
    path = saved(gappy)
    assert advice(path) == "--cut 1 --missing 99"
    assert "--missing 99" in refusal(path, "--cut 1")
    assert_fits_like(fit(path, advice(path)), TRUTH.mask(gappy == 99))


@pytest.mark.parametrize(
    ("no", "yes", "gap"),
    [(0, 1, -1), (-1, 1, 0), (1, 2, 9), ("Nay", "Yea", "Paired"), ("No", "Yes", "Not sure, sorry")],
)
def test_a_third_value_that_is_no_answer(saved, no, yes, gap):
    is_gap = np.random.default_rng(0).random(TRUTH.shape) < 0.1
    path = saved(TRUTH.map([no, yes].__getitem__).mask(is_gap, gap))
    assert_fits_like(fit(path, advice(path)), TRUTH.mask(is_gap))


def test_a_third_code_in_one_column_of_roll_calls(saved):
    votes = TRUTH.map([1, 6].__getitem__)
    assert advice(saved(votes.assign(mood=votes["mood"].mask(ROWS < 130, 0)))) == "--missing 0"


def test_empty_rows_where_an_empty_cell_is_no(saved):
    ticks = TRUTH.map(["", "x"].__getitem__).to_csv(index=False)
    assert_fits_like(fit(saved(ticks + "\n\n"), "--no ''"))
    (caution,) = fit(saved(ticks + ",,,,,\n" * 60), "--no ''").cautions_
    assert caution.endswith("-361")


def test_a_histogram_is_read_as_counts():
    total = pd.read_csv(EXPORTS / "histogram.csv", header=None)[0].sum()
    assert f"stand for {total:,} rows" in " ".join(fit("histogram.csv", "--counts V1").notes_)


def test_unopened_forms():
    assert advice("redcap.csv") == "--where symptoms_complete=2"
    assert fit("redcap.csv", advice("redcap.csv")).edges_.empty
    cautions = fit("redcap.csv", "--exclude symptoms_complete").cautions_
    assert "--where symptoms_complete=2" in cautions[0]


def test_rows_that_are_variables():
    assert "--transpose" in fit("species_as_rows.csv").cautions_[0]
    species = pd.read_csv(EXPORTS / "species_as_rows.csv", index_col=0).T
    turned = fit("species_as_rows.csv", "--transpose")
    assert_fits_like(turned, species)
    assert turned.nodes_["node"].tolist() == list(species)


def test_a_gate_is_named():
    assert "“sleep” is a gate: “fatigue”, “focus”" in " ".join(fit("skip_na.csv").cautions_)


def test_spss_nulls_are_missing():
    table = pd.read_csv(EXPORTS / "spss_null.csv", na_values="#NULL!")
    assert_fits_like(fit("spss_null.csv"), table)


def test_qualtrics_with_two_header_rows(saved):
    lines = (EXPORTS / "qualtrics3.csv").read_text().splitlines(keepends=True)
    assert_fits_like(fit(saved("".join(lines[:2] + lines[3:])), QUESTIONS))


def test_spss_labels_and_declared_missing_values(tmp_path):
    table = (2.0 - TRUTH).assign(mood=LIKERT["mood"] + 1.0, worry=TRUTH["worry"] + 1.0)
    table.loc[:9, "sleep"] = 9
    labels = {name: {1: "Yes", 2: "No", 9: "Refused"} for name in NAMES[:4]}
    labels |= {"mood": {1: "Never", 4: "Always"}, "worry": {1: "Male", 2: "Female"}}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges={"sleep": [9]})
    expected = TRUTH.assign(sleep=TRUTH["sleep"].mask(ROWS < 10))
    assert fit(path, "--cut 2").labels_[-1] == "worry = Female"
    assert_fits_like(fit(path, "--cut 2"), expected)
    assert_fits_like(fit(path, "--cut 2 --no worry=1"), expected)


def test_stata_labels(tmp_path):
    words = TRUTH.apply(lambda bits: pd.Categorical.from_codes(1 - bits, ["yes", "no"]))
    words.to_stata(tmp_path / "t.dta", write_index=False)
    assert_fits_like(fit(tmp_path / "t.dta"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.rds", b"\x1f\x8b\x08\0", "an R file.*write.csv"),
        ("t.csv", b"SQLite format 3\0" + bytes(200), "sqlite.*Export it as CSV"),
        ("t.csv", (EXPORTS / "truth.dta").read_bytes(), "binary file"),
        ("t.sav", TEXT, "cannot read"),
    ],
    ids=["R", "SQLite", "renamed", "not SPSS"],
)
def test_other_formats_are_named(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content, name))


def test_an_encoding_can_be_named(saved):
    path = saved(TRUTH.map(["нет", "да"].__getitem__).to_csv(index=False).encode("cp1251"))
    assert_fits_like(fit(path, "--encoding cp1251"))


def test_long_names(saved):
    names = [f"{number:070}x" for number in range(2000)]
    cells = np.random.default_rng(0).integers(2, size=(30, 2000))
    assert list(read_table(saved(pd.DataFrame(cells, columns=names)))) == names


@pytest.mark.parametrize("delimiter", [" ", ","])
@pytest.mark.parametrize("title", ["", "Made by a script that we ran on the third of May\n"])
def test_numpys_savetxt(tmp_path, delimiter, title):
    np.savetxt(tmp_path / "t.txt", TRUTH, delimiter=delimiter, header=title + delimiter.join(NAMES))
    result = fit(tmp_path / "t.txt")
    assert_fits_like(result)
    assert result.nodes_["node"].tolist() == NAMES


def test_the_header_can_be_pointed_out(saved):
    path = saved("a,b,c,d,e,f\n" + TEXT)
    assert list(read_table(path)) == list("abcdef")
    assert list(read_table(path, header=2)) == NAMES
    assert len(read_table(path, header="none")) == 302


@pytest.mark.parametrize("first", [[0, 1, 2, 3, 0, 1], [77, 61, 93, 88, 0, 64]])
def test_no_row_is_lost_without_a_header(saved, first):
    table = pd.concat([pd.DataFrame([first], columns=NAMES), LIKERT])
    assert len(read_table(saved(table.to_csv(header=False, index=False)))) == 301


def test_a_damaged_parquet_file_is_refused(tmp_path):
    path = tmp_path / "t.parquet"
    TRUTH.to_parquet(path, write_page_checksum=True, compression=None, use_dictionary=False)
    content = bytearray(path.read_bytes())
    content[content.index(TRUTH["sleep"].to_numpy().tobytes()[:64])] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        read_table(path)
