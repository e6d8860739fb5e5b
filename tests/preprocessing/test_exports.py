"""Files as people save them, through the command's options."""

import shlex

import click
import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pipeline import InputError, IsingSelector, read_table
from pipeline.cli.parameters import given
from pipeline.cli.table_options import row_options, table_options
from pipeline.reports.source import Source
from pipeline.specs.options import FitOptions
from pipeline.specs.validation import validated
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
@row_options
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
        ("ru114.dta", "--encoding cp1251", "sleep"),
        ("ru114.dta", "", "sleep"),
        ("date.dta", "--exclude when", "sleep"),
        ("yes1_no2_mixed.csv", "--yes 1", "sleep"),
        ("qualtrics3.csv", "--columns 'q*'", "Q1"),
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
    "ticks": TRUTH.map(["", "x"].__getitem__).assign(id=ROWS),
    "a repeated header": TEXT.replace("\n0,1,1,1,1,0\n", f"\n{','.join(NAMES)}\n0,1,1,1,1,0\n", 1),
    "odd names": TRUTH.assign(**{"it's $x": ROWS % 17, 'a "b", c=d': ROWS % 19, "-v": ROWS % 14}),
    "totals and means": pd.concat([TRUTH, TRUTH.agg(["sum", "mean"])]),
    "unfinished forms": pd.concat([TRUTH.assign(Finished=1), (TRUTH[:80] * 0).assign(Finished=0)]),
    "whole-number measures": TRUTH.assign(income=(ROWS * 7919) % 90001),
}


@pytest.mark.parametrize("kind", OF_THE_SAME_KINDS)
def test_one_round_of_advice_is_enough(saved, kind):
    path = saved(OF_THE_SAME_KINDS[kind])
    assert_fits_like(fit(path, advice(path)))


@pytest.mark.parametrize(
    ("table", "shown", "choice"),
    [
        (LIKERT + 1, "41% at 2, 27% at 3, 14% at 4", "--cut 2"),
        (ABUNDANCE / 64, "41% at 0.015625, 25% at 0.375", "--cut 0.01"),
        (
            LIKERT.assign(age=20 + ROWS % 50, all=LIKERT.sum(axis=1)),
            "41% at 1, 27% at 2, 14% at 3",
            "--cut 1 --exclude age,all",
        ),
        (
            LIKERT.map(WORDS.__getitem__),
            "“Never” (59%), “Sometimes” (14%)",
            "--no never --yes 'sometimes,often,Yes, always'",
        ),
        (TRUTH.assign(mood=-TRUTH["mood"]), "“0” (64%), “-1” (36%)", "--yes mood=-1"),
        (
            TRUTH.map(["No", "Yes"].__getitem__).to_csv().replace("Yes", "Yes!", 1),
            "the value 'Yes!' is neither no nor yes",
            "--yes yes,yes!",
        ),
    ],
    ids=["ratings", "ratios", "ratings and measures", "words", "minus one", "typo"],
)
def test_a_scientific_choice_is_shown_and_not_made(saved, table, shown, choice):
    message = refusal(saved(table))
    assert shown in message
    assert "add to the command" not in message
    assert_fits_like(fit(saved(table), choice))


def test_no_advice_drops_real_answers():
    message = refusal("modal_answer_missing.csv")
    assert "“Freq” (51%), “Some” (39%), “None” (10%)" in message
    assert "add to the command" not in message
    result = fit("modal_answer_missing.csv", "--yes exercise=freq,some")
    assert result.nodes_["share_yes"].iloc[-1] == pytest.approx(0.9)
    assert fit("doesnt_know.csv").labels_[-1] == "group = Knows it"


def test_totals_of_counts_are_not_cut_like_a_count(saved):
    path = saved(pd.concat([ABUNDANCE, ABUNDANCE.sum().to_frame().T]))
    assert advice(path, "--cut 1") == "--exclude-rows 302"


def test_negative_codes_are_not_cut_like_a_score():
    assert advice("negative_codes.csv", "--cut 3") == "--missing -1"
    assert fit("negative_codes.csv", "--cut 3 --missing -1").edges_.empty
    assert not fit("negative_codes.csv", "--cut 3 --no -1").nodes_["missing"].any()


def test_a_missing_code_may_be_a_covariates_category():
    result = fit("code_7_is_real.csv", "--missing 9,7 --covariates ethnicity=category")
    assert result.notes_[0] == "Used 900 rows of 6 columns."
    assert "“ethnicity” (6 levels)" in " ".join(result.notes_)


def test_follow_ups_that_were_filled_with_no():
    (caution,) = (text for text in fit("skip_zeros.csv").cautions_ if "skip pattern" in text)
    assert "“q7” are never yes in the 855 rows without a yes in “q1”, “q2”" in caution
    asked = fit("skip_zeros.csv", caution.rpartition(" add ")[2])
    assert asked.notes_[0] == "Used 645 rows of 5 columns."
    assert asked.edges_.empty


def test_stacked_imputations(saved):
    random = np.random.default_rng(0)
    is_imputed = np.tile(random.random((300, 10)) < 0.2, (20, 1))
    cells = np.tile(random.integers(2, size=(300, 10)), (20, 1))
    table = pd.DataFrame(np.where(is_imputed, random.integers(2, size=cells.shape), cells))
    path = saved(
        table.add_prefix("q").assign(**{".imp": np.repeat(range(20), 300), ".id": [*ROWS] * 20})
    )
    assert "imputed copies" in refusal(path)
    assert fit(path, "--exclude .imp").edges_.empty
    assert "“.id” repeats across the clusters" in fit(path, "--units .imp").cautions_[0]


def test_a_list_of_ticked_options():
    nodes = fit("multi_select.csv").nodes_.set_index("node")
    symptoms = pd.read_csv(EXPORTS / "multi_select.csv")["symptoms"].str.get_dummies(", ")
    assert list(nodes.index) == ["smoker", "female", *symptoms.add_prefix("symptoms: ")]
    assert np.allclose(nodes["share_yes"][2:], symptoms.mean())
    assert fit("multi_select.csv", "--missing symptoms=").nodes_["missing"].iloc[-1] == 51


def test_scale_points_that_are_labelled_with_dots():
    assert_fits_like(fit("dots.sav", "--cut 4"), pyreadstat.read_sav(EXPORTS / "dots.sav")[0] >= 4)


def test_a_labelled_missing_code_is_not_cut_like_a_score(tmp_path):
    table = LIKERT.assign(mood=LIKERT["mood"].mask(ROWS < 9, -8)).astype(float)
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels={"mood": {-8: "Inap."}})
    assert advice(tmp_path / "t.sav", "--cut 1") == "--missing Inap."


def test_a_sas_transport_file(tmp_path):
    table = LIKERT.set_axis([f"DPQ0{item}0" for item in range(1, 7)], axis=1)
    pyreadstat.write_xport(
        table.assign(SEQN=ROWS, DPQ100=0), tmp_path / "t.XPT", file_format_version=5
    )
    assert_fits_like(fit(tmp_path / "t.XPT", "--columns 'DPQ0*' --cut 'DPQ0*=1'"))


def test_a_wide_parquet_file_is_refused_from_its_schema(tmp_path, monkeypatch):
    wide = pd.DataFrame(np.zeros((1, 5001), np.int8)).add_prefix("q")
    pd.concat([TRUTH, wide], axis=1).to_parquet(tmp_path / "t.parquet")
    options = {"path": tmp_path / "t.parquet", "method": "ebic"}
    Source(FitOptions(**options, exclude="q*"))
    monkeypatch.setattr("pipeline.reports.source.read_table", None)
    with pytest.raises(InputError, match="5,007 columns are past the limit"):
        Source(FitOptions(**options))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--yes '1, 2' --yes a,b=3,4", {"*": ["1", "2"], "a": ["3", "4"], "b": ["3", "4"]}),
        ("--yes a=1,b=2", {"a": ["1"], "b": ["2"]}),
        ("--yes 'Age, years=>=65'", {"Age, years": [">=65"]}),
        ("""--yes '"a,b=c"="x,y",z'""", {"a,b=c": ["x,y", "z"]}),
    ],
)
def test_the_commands_lists_are_parsed_without_the_table(arguments, expected):
    assert _fit.make_context("fit", ["t.csv", *shlex.split(arguments)]).params["yes"] == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yes1_no2_mixed.csv", "1 would be yes in “guilt”"),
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
    assert advice(path) == "--missing 99"
    assert "--missing 99" in refusal(path, "--cut 1")
    assert_fits_like(fit(path, "--cut 1 --missing 99"), TRUTH.mask(gappy == 99))


@pytest.mark.parametrize(
    ("no", "yes", "gap"),
    [(0, 1, -1), (-1, 1, 0), (1, 2, 9), ("Nay", "Yea", "Paired"), ("No", "Yes", "Not sure, sorry")],
)
def test_a_third_value_that_is_no_answer(saved, no, yes, gap):
    is_gap = np.random.default_rng(0).random(TRUTH.shape) < 0.1
    path = saved(TRUTH.map([no, yes].__getitem__).mask(is_gap, gap))
    assert "--missing" in refusal(path)
    assert_fits_like(fit(path, f"--missing '{gap}'"), TRUTH.mask(is_gap))


def test_a_third_code_in_one_column_of_roll_calls(saved):
    votes = TRUTH.map([1, 6].__getitem__)
    message = refusal(saved(votes.assign(mood=votes["mood"].mask(ROWS < 130, 0))))
    assert message.endswith("use --missing NAME=VALUE.")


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


def test_a_skip_pattern_is_named():
    (caution,) = (text for text in fit("skip_na.csv").cautions_ if "skip pattern" in text)
    assert "“fatigue”, “focus” are missing whenever “sleep” is no" in caution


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
        ("t.csv", b"SQLite format 3\0" + bytes(200), "binary file.*as CSV"),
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
