"""From tables in Python to the cells that are fitted."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pipeline import (
    DataWarning,
    GraphFamily,
    InputError,
    IsingLasso,
    IsingSelector,
    compare_networks,
    read_table,
)
from pipeline.selection.skips import confounded_pairs, find_filled_skips, find_skips
from references import DATA

pytestmark = pytest.mark.filterwarnings("ignore::pipeline.errors.DataWarning")
TRUTH = pd.read_csv(DATA / "exports" / "truth.csv")
SPINS = 2 * TRUTH.to_numpy() - 1


def taken(table, *arguments, side=(), **options):
    from pipeline.preprocessing.intake import read_dataset
    from pipeline.specs.options import TableOptions

    return read_dataset(table, TableOptions(**options), *arguments, side=side)


def assert_same_network(table, expected=TRUTH, **options):
    fit = IsingSelector(**options).fit(table)
    assert np.allclose(fit.couplings_.toarray(), IsingSelector().fit(expected).couplings_.toarray())
    assert np.allclose(fit.nodes_["share_yes"], np.mean(expected, axis=0))
    return fit


@pytest.mark.parametrize(
    "pair",
    [
        (b"unchecked", b"checked"),
        ("Not selected", "Can't sleep"),
        ("No pain", "Aches"),
        ("Doesn't smoke", "Daily"),
        ("never", "always"),
        ("non-smoker", "current"),
        ("Nein", "Häufig"),
        ("inactive", "active"),
    ],
)
def test_what_negates_is_no(pair):
    assert_same_network(TRUTH.assign(focus=TRUTH["focus"].map(pair.__getitem__)))


def test_a_polars_enum_keeps_its_order():
    words = TRUTH.map(["slow", "fast"].__getitem__).to_dict("list")
    assert_same_network(pl.DataFrame(words).cast(pl.Enum(["slow", "fast"])))


def test_labels_show_a_yes_that_the_values_do_not():
    table = TRUTH.assign(mood=TRUTH["mood"].map(["Female", "Male"].__getitem__))
    assert assert_same_network(table).labels_[3:] == ["guilt", "mood = Male", "worry"]


def test_codes_and_cuts_for_each_column():
    table = TRUTH.assign(
        sleep=2 - TRUTH["sleep"],
        focus=TRUTH["focus"] * 40 + TRUTH.index % 30,
        guilt=TRUTH["guilt"] * (2 + TRUTH.index % 2) + (TRUTH.index % 5 == 0),
        mood=np.where(TRUTH["mood"], np.resize(["Yes, often", "daily"], 300), "rarely"),
    )
    fit = assert_same_network(
        table, yes={"sleep": 1, "mood": ["Yes, often", "daily"]}, cut={"*": 2, "focus": 35}
    )
    assert fit.nodes_["yes"].tolist()[:4] == ["1", "1", "35 or more", "2 or more"]
    assert fit.score(table) == pytest.approx(IsingSelector().fit(TRUTH).score(TRUTH))


def test_a_cut_at_a_level_of_an_ordered_column():
    levels = TRUTH * 2 + (TRUTH.index % 2).to_numpy()[:, None]
    names = ["never", "rarely", "often", "always"]
    table = levels.apply(lambda codes: pd.Categorical.from_codes(codes, names, ordered=True))
    assert_same_network(table, cut="often")


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("age>=40", lambda t: t["age"] >= 40),
        ({"site": ["A", "c"]}, lambda t: t["site"] != "B"),
        (["site!=A", "age < 50"], lambda t: (t["site"] != "A") & (t["age"] < 50)),
    ],
)
def test_a_filter_on_rows(where, kept):
    table = pd.read_csv(DATA / "exports" / "three_covariates.csv")
    assert_same_network(table, TRUTH[kept(table)], where=where, columns=list(TRUTH))


def test_every_unknown_name_is_reported_at_once():
    with pytest.raises(InputError, match=r"(?s)'slep'; did you mean 'sleep'.*no column 'z'"):
        IsingSelector(exclude=["slep", "z"]).fit(TRUTH)
    with pytest.raises(InputError, match="no column 'mod'"):
        IsingSelector(yes={"mod": 0}).fit(TRUTH)


@pytest.mark.parametrize(
    "table", [TRUTH.T, TRUTH.T.reset_index(), SPINS.T, sparse.csr_array(TRUTH.to_numpy().T)]
)
def test_transposing(table):
    assert_same_network(table, transpose=True)


def test_side_columns_come_back_with_the_rows_that_were_kept():
    table = TRUTH.assign(age=np.arange(300.0), sex=np.resize(["F", "m", "f ", "NA"], 300))
    table.loc[9, list(TRUTH)] = np.nan
    kept = [row for row in range(5, 300) if row % 4 < 3 and row != 9]
    dataset = taken(table, side=["age", "sex"], where="age>4")
    assert dataset.positions.tolist() == dataset.side["age"].tolist() == kept
    assert dataset.side["sex"][:6].tolist() == ["m", "f", "f", "f", "f", "m"]
    assert np.array_equal(dataset.cells.unpack(), SPINS[dataset.positions])


def test_units():
    people = np.arange(300) % 60
    table = TRUTH.assign(ParticipantID=people)
    for data, options in [
        (table, {}),
        (table, {"columns": list(TRUTH)}),
        (table.set_index("ParticipantID"), {}),
        (TRUTH.assign(family=people), {"units": "family"}),
    ]:
        cells = taken(data, **options).cells
        assert cells.n == 6
        assert np.array_equal(cells.units, people)
    assert taken(table, units=False).cells.units is None
    assert taken(TRUTH.assign(id=range(300))).cells.units is None
    with pytest.raises(InputError, match="group the rows differently"):
        taken(TRUTH.assign(item_id=people, school_id=np.arange(300) // 25))


@given(st.integers(1, 700), st.integers(2, 20), st.sampled_from([0, 0.2]), st.integers(0, 99))
def test_packed_cells_match_plain_numpy(m, n, share, seed):
    from pipeline.selection.cells import Cells

    random = np.random.default_rng(seed)
    values = (random.choice([-1, 1], (m, n)) * (random.random((m, n)) >= share)).astype(np.int8)
    rows = random.integers(m, size=m + 3)
    cells = Cells.from_values(values)
    assert np.array_equal(cells.take_rows(rows).unpack(), values[rows])
    assert np.array_equal(cells.row_sums(), (values > 0).sum(axis=1))
    assert np.array_equal(cells.missing_by_row(), (values == 0).sum(axis=1))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (sparse.coo_array(TRUTH.to_numpy()), {}),
        (sparse.csr_matrix(TRUTH.to_numpy() * (1 + np.arange(300) % 4)[:, None]), {"cut": 1}),
        (TRUTH.astype(pd.SparseDtype(int, 0)), {}),
    ],
)
def test_sparse_input_gives_the_same(table, options):
    assert_same_network(table, **options)


@pytest.mark.parametrize("estimator", [IsingLasso(lam=0.5), IsingSelector()])
def test_sparse_input_is_never_made_dense(estimator, monkeypatch):
    matrix = sparse.coo_array(TRUTH.to_numpy())

    def refuse_rows(original):
        return lambda self: original(self) if 300 not in self.shape else pytest.fail("made dense")

    for kind in (sparse.coo_array, sparse.csr_array, sparse.csc_array):
        monkeypatch.setattr(kind, "toarray", refuse_rows(kind.toarray))
    assert estimator.fit(matrix).score(matrix) == pytest.approx(estimator.score(TRUTH.to_numpy()))


def test_whole_number_weights_need_evidence():
    random = np.random.default_rng(0)
    cells = random.random((500, 50)) < 0.5
    weights = random.integers(1, 10, 500)
    with pytest.raises(InputError, match="weights='counts' or weights='survey'"):
        IsingSelector().fit(cells, sample_weight=weights)
    assert len(IsingSelector(weights="survey").fit(cells, sample_weight=weights).edges_) < 3
    counts = TRUTH.value_counts().reset_index()
    fit = IsingSelector().fit(counts[list(TRUTH)], sample_weight=counts["count"])
    assert "counts, which stand for 300 rows" in " ".join(fit.notes_)
    assert (IsingSelector(counts="count").fit(counts).couplings_ != fit.couplings_).nnz == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("estimator", [IsingSelector(), IsingLasso()])
def test_the_scale_of_weights_does_not_matter(estimator, scale):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 300)
    expected = estimator.fit(TRUTH, sample_weight=weights).couplings_.toarray()
    scaled = estimator.fit(TRUTH, sample_weight=scale * weights).couplings_.toarray()
    assert expected.any()
    assert np.allclose(scaled, expected, atol=1e-3)


def test_a_fit_does_not_follow_later_parameters():
    cells = GraphFamily(family="regular").build(30, 0).sample(100, seed=0)
    both, either = (IsingLasso(rule=rule).fit(cells).couplings_.nnz for rule in ("and", "or"))
    assert IsingLasso().fit(cells).set_params(rule="or").couplings_.nnz == both < either


@pytest.mark.parametrize(
    "options", [{"gamma": 0.5}, {"rule": "or"}, {"method": "ebic", "folds": 3}]
)
def test_an_option_without_effect_is_not_passed_over(options):
    with pytest.warns(DataWarning, match="has no effect"):
        IsingSelector(**options).fit(TRUTH)


def test_the_column_limit_counts_the_columns_that_are_used():
    wide = np.tile(SPINS[:30], 850)
    assert len(IsingSelector("ebic", exclude=range(6, 5100)).fit(wide).nodes_) == 6
    with pytest.raises(InputError, match="5,050 columns are past the limit"):
        IsingSelector("ebic", columns=range(5050)).fit(wide)


def test_scikit_learns_ways_to_give_seeds_and_threads():
    first, second = (
        IsingSelector("cv", random_state=np.random.RandomState(0), n_jobs=jobs).fit(TRUTH)
        for jobs in (-2, 1)
    )
    assert first.edges_.equals(second.edges_)


def looks_selected(cells):
    return any("look selected" in caution for caution in IsingSelector().fit(cells).cautions_)


def test_selection_on_a_sum_of_correlated_items():
    random = np.random.default_rng(0)
    cells = 1.5 * random.standard_normal((2000, 1)) + random.logistic(size=(2000, 12)) > 0
    assert looks_selected(cells[cells.sum(axis=1) >= 3])
    assert not looks_selected(cells)


def test_one_hot_columns_are_no_sign_of_selection():
    random = np.random.default_rng(0)
    groups = [np.eye(size)[random.integers(size, size=1000)] for size in (3, 4)]
    assert not looks_selected(groups[1])
    assert not looks_selected(np.hstack([*groups, random.random((1000, 4)) < 0.3]))


def test_skip_patterns_and_the_pairs_that_they_hide():
    from pipeline.selection.network import Network

    (skip,) = find_skips(taken(pd.read_csv(DATA / "exports" / "skip_na.csv")).cells)
    assert (skip.screener, skip.value, skip.follow_ups.tolist()) == (0, -1, [1, 2])
    chain = Network(np.arange(1, 5), np.arange(2, 6), np.ones(4), np.zeros(6))
    assert confounded_pairs([skip], chain).tolist() == [[0, 1], [0, 2], [0, 3]]
    random = np.random.default_rng(0)
    for share in 0.1, 0.5, 0.9:
        cells = np.where(random.random((300, 40)) < share, np.nan, random.random((300, 40)) < 0.3)
        assert not find_skips(taken(cells).cells)


def test_ebic_says_where_it_departs_from_isingfit():
    cells = GraphFamily(family="chain", coupling=1.4).build(5).sample(200, seed=2)
    with pytest.warns(DataWarning, match="smaller than IsingFit's"):
        fit = IsingSelector("ebic").fit(cells)
    assert fit.nodes_.query("flag == 'separated'")["lam"].tolist() == [1 / 400]


def test_other_containers():
    assert_same_network(sparse.csr_matrix(TRUTH.to_numpy()).todense())
    assert_same_network(TRUTH.to_numpy().astype(">i4"), yes=1)
    assert_same_network(TRUTH.assign(tags=[[1, 2]] * 300), exclude="tags")


def test_truth_values_are_zero_and_one():
    assert_same_network(TRUTH == 0, yes=0)
    fit = IsingSelector().fit(TRUTH > 0)
    assert fit.score(TRUTH) == fit.score(TRUTH > 0)


def test_a_misspelt_code_does_not_leave_the_coding_to_a_guess():
    with pytest.raises(InputError, match="no column holds “femal”"):
        IsingSelector(yes="femal").fit(TRUTH.map(["male", "female"].__getitem__))


def test_a_transposed_table_is_scored_only_with_the_same_variables():
    with pytest.raises(InputError, match="those that were fitted"):
        IsingSelector(transpose=True).fit(TRUTH.T).score(TRUTH.T[::-1])


def test_two_forms_with_few_rows_in_common_are_no_skip_pattern():
    cells = np.random.default_rng(0).integers(2, size=(3000, 4)).astype(float)
    cells[:1000, 0] = cells[1100:, 1] = np.nan
    cells[1000:, 0] = np.arange(2000) >= 400  # the 100 rows in common happen to be no
    assert not find_skips(taken(cells).cells)


def test_correlated_items_are_no_skip_pattern():
    random = np.random.default_rng(0)
    cells = 3 * random.standard_normal((2000, 1)) + random.logistic(size=(2000, 30)) > 2
    assert not find_filled_skips(taken(cells).cells)


def test_an_arrow_dictionary_keeps_its_order():
    def ordered(bits):
        return pa.DictionaryArray.from_arrays(bits.to_numpy(), ["slow", "fast"], ordered=True)

    table = pa.table({name: ordered(bits) for name, bits in TRUTH.items()})
    assert_same_network(table)
    assert_same_network(table.to_pandas(types_mapper=pd.ArrowDtype))


def test_ids_that_floats_would_merge_stay_apart(tmp_path):
    people = np.arange(300) // 2
    table = pl.DataFrame(TRUTH.to_dict("list") | {"id": [*(2**60 + people[1:]).tolist(), None]})
    table.write_parquet(tmp_path / "t.parquet")
    for data in table, table.to_arrow(), read_table(tmp_path / "t.parquet"):
        assert len(np.unique(taken(data).cells.units)) == 151
    dotted = TRUTH.assign(id=[f"{person // 30}.{person % 30}" for person in people])
    assert np.array_equal(taken(dotted).cells.units, people)


@pytest.mark.parametrize(
    ("pair", "label"),
    [
        (("abnormal", "normal"), "mood = normal"),
        (("Don't remember", "Remember"), "mood = Remember"),
        (("Refused", "Accepted"), "mood = Accepted"),
    ],
)
def test_a_pair_of_words_is_read_and_labelled(pair, label):
    table = TRUTH.assign(mood=TRUTH["mood"].map(pair.__getitem__))
    assert assert_same_network(table).labels_[4] == label


def test_a_non_answer_beside_yes_is_not_taken_for_no():
    with pytest.raises(InputError, match="Say which are yes and which no"):
        taken(TRUTH.assign(mood=TRUTH["mood"].map(["Don't know", "Yes"].__getitem__)))


@pytest.mark.parametrize(
    ("values", "reserved"),
    [
        ([-1, 1, 2, 3, 4], "-1"),
        ([-1, 0, 1, 2, 3], "-1"),
        ([-2, -1, 1, 2, 3, 4, 5], "-2"),
        ([-99, *range(101)], "-99"),
        ([-9, -2, -1, 0, 1, 2], "-9"),
        ([-1, 0, 1], None),
        ([-3, -2, -1, 1, 2, 3], None),
        (range(-10, 40), None),
        ([-3, -0.5, 0.25, 2], None),
    ],
)
@pytest.mark.parametrize("cut", [1, {"a": 1, "b": 1}])
def test_a_negative_number_is_a_score_only_on_a_signed_scale(values, reserved, cut):
    table = pd.DataFrame({"a": np.resize(values, 300), "b": np.resize(values, 300)[::-1]})
    if reserved is None:
        assert np.array_equal(taken(table, cut=cut).cells.unpack() > 0, table >= 1)
        return
    with pytest.raises(InputError, match=f"the value '{reserved}' is off the scale"):
        taken(table, cut=cut)


def test_a_missing_cell_is_not_different_from_a_value():
    table = TRUTH.assign(sex=np.resize([1, 2, np.nan], 300))
    assert taken(table, where="sex!=1").positions.tolist() == list(range(1, 300, 3))
    assert taken(table, where="sex=").positions.tolist() == list(range(2, 300, 3))


def test_shared_missing_codes_are_for_the_variables_only():
    table = TRUTH.assign(age=np.resize([7, 8, 9, 10, 99], 300))
    table.loc[1, "mood"] = 9
    dataset = taken(table, missing_values=[9, 99], where="age>=8")
    assert (dataset.cells.m, dataset.cells.missing_by_column().sum()) == (240, 1)
    (caution,) = dataset.cautions
    assert caution.endswith("--missing age=99")
    dataset = taken(table, missing_values={"*": 9, "age": 99}, where="age>=8")
    assert (dataset.cells.m, dataset.cautions) == (180, ())


def test_a_code_for_one_column_needs_a_dictionary():
    with pytest.raises(InputError, match=r"as a dictionary: .*mood.: .0"):
        taken(TRUTH, yes=["mood=0"])
    assert_same_network(TRUTH.assign(mood=TRUTH["mood"].map(["a=1", "b"].__getitem__)), no="a=1")


def test_groups_can_be_cut_and_crossed():
    table = TRUTH.assign(age=np.arange(300) % 60, sex=np.arange(300) % 2)
    sizes = compare_networks(table, "age", cut={"age": 40}, exclude="sex").sizes
    assert list(sizes.items()) == [("below 40", 200), ("from 40 up", 100)]
    sizes = compare_networks(table, ["sex", "age"], cut={"age": 40}).sizes
    assert sizes["1, from 40 up"] == 50
    with pytest.raises(InputError, match="as a list"):
        compare_networks(table, "sex,age")


def test_the_effective_sample_size_is_of_the_rows_that_have_the_covariates():
    table = TRUTH.assign(w=[1000.0] + [1.0] * 299, z=[None, *np.resize(["a", "b"], 299)])
    assert taken(table, side=["z"], weights="w").cells.size == pytest.approx(299)


def test_an_answer_that_one_row_wrote_in_is_no_variable():
    lists = ["a, my own, long; answer", *np.resize(["a", "b", "a, b", "Prefer not to say"], 299)]
    dataset = taken(TRUTH.assign(x=lists))
    assert dataset.coding.names[6:] == ["x: a", "x: b"]
    assert dataset.cells.unpack()[:5, 6:].tolist() == [[1, -1], [1, -1], [-1, 1], [1, 1], [0, 0]]


def test_phrases_with_commas_are_no_lists_of_options():
    places = ["Paris, France", "Lyon, France", "Paris, Texas", "Austin, Texas", "Monaco"]
    for values in places, ["No", "Yes, often", "Yes, rarely"]:
        with pytest.raises(InputError, match="column 'x' is not binary"):
            taken(TRUTH.assign(x=np.resize(values, 300)))


@pytest.mark.parametrize(("separator", "nothing"), [(", ", ""), (";", "None"), (",", None)])
def test_a_multi_select_column_gives_a_variable_for_each_option(separator, nothing):
    ticks = TRUTH.iloc[:, 1:]
    lists = [separator.join(ticks.columns[row > 0]) or nothing for row in ticks.to_numpy()]
    table = TRUTH[["sleep"]].assign(has=lists)
    fit = assert_same_network(table)
    assert fit.nodes_["node"].tolist() == ["sleep", *(f"has: {name}" for name in ticks)]
    assert fit.score(table[:20]) == pytest.approx(IsingSelector().fit(TRUTH).score(TRUTH[:20]))
    assert np.array_equal(taken(table, columns="has").cells.unpack(), SPINS[:, 1:])
