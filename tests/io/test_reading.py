import numpy as np
import pandas as pd
import pytest

from pipeline import InputError, read_model, read_table
from pipeline.preprocessing.intake import read_dataset
from pipeline.specs.options import TableOptions
from references import DATA

BASE = pd.read_csv(DATA / "awkward" / "base.csv")
TEXT = BASE.to_csv(index=False)
CELLS = 2 * BASE.to_numpy() - 1


def read(path, yes=(), no=(), missing=(), **choices):
    options = TableOptions(yes=yes, no=no, missing_values=missing, **choices)
    dataset = read_dataset(read_table(path), options)
    return dataset.cells.unpack(), dataset.coding


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


SPELLINGS = {
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", " "),
    "padded": TEXT.replace(",", ", "),
    "a NUL after a cell": TEXT.replace("1\n", "1\0\n", 1),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title": "My survey, wave 1\n\n" + TEXT,
    "padded title": "My survey,,,\nExported,2024,,\n,,,\n" + TEXT,
    "units": TEXT.replace("d\n", "d\n-,-,-,-\n"),
    "footer": TEXT + "\nSource: the survey\n\n",
    "aligned": (2 * BASE - 1).to_string(index=False),
    "signs": BASE.map("-+".__getitem__).to_csv(index=False),
    "negation": BASE.map(["Unchecked", "Checked"].__getitem__).to_csv(index=False),
    "excel hint": "sep=;\n" + TEXT.replace(",", ";"),
    "empty rows": TEXT.replace("\n0,0,0,1\n", "\n\n,,,\n0,0,0,1\n") + "\n\n",
    "trailing separators": TEXT.replace("\n", ",\n"),
    "decimal commas": BASE.astype(float).to_csv(index=False, sep=";", decimal=","),
    "pandas index": BASE.to_csv(),
    "R row names": BASE.to_csv(index_label=False),
    "id": BASE.assign(who=[f"p{row}" for row in range(100)]).to_csv(index=False),
    "letter case": BASE.map(["FALSE", "true"].__getitem__)
    .to_csv(index=False)
    .replace("true", "True", 9),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_text_as_people_save_it(saved, name):
    cells, coding = read(saved(SPELLINGS[name]))
    assert coding.names == list("abcd")
    assert np.array_equal(cells, CELLS)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xlsx", lambda path: BASE.to_excel(path, index=False, startrow=2, startcol=1)),
        ("t.parquet", BASE.astype(bool).to_parquet),
        ("t.csv.gz", BASE.to_csv),
        (
            "t.parquet",
            BASE.apply(
                lambda bits: pd.Categorical.from_codes(bits, ["slow", "fast"], True)
            ).to_parquet,
        ),
        ("t.npy", lambda path: np.save(path, BASE)),
        ("no_header.csv", lambda path: BASE.to_csv(path, header=False, index=False)),
        ("numbered.csv", lambda path: BASE.to_csv(path, header=list("0123"), index=False)),
    ],
)
def test_other_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert np.array_equal(read(tmp_path / name)[0], CELLS)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (TEXT + "1,0\n", "t.csv", "line 102 has 2 cells"),
        (TEXT.replace("d\n", "d\n9,8,7,6\n"), "t.csv", "line 2.*'9'"),
        ("", "t.csv", "no table"),
        (TEXT.replace("a,b", "a,a"), "t.csv", "two columns are named “a”"),
        (TEXT + "\n\n0,1,maybe,1\n", "t.csv", r"line 104\), column 'c': the value 'maybe'"),
        (BASE.assign(e=[9] + [1] * 99).to_csv(index=False), "t.csv", "column 'e': the value '9'"),
        (
            BASE.assign(e=np.linspace(0, 1, 100)).to_csv(index=False),
            "t.csv",
            "(?s)column 'e'.*--exclude e$",
        ),
        (
            BASE.assign(Freq=range(100)).to_csv(index=False),
            "t.csv",
            "(?s)column 'Freq'.*--counts Freq$",
        ),
        (TEXT, "t.xlsx", "cannot read"),
        (TEXT, "t.parquet", "cannot read"),
        (TEXT, "t.npy", "cannot read"),
    ],
)
def test_what_cannot_be_read_names_its_cause(saved, content, name, message):
    with pytest.raises(InputError, match=message):
        read(saved(content, name))


def test_declared_codes_and_chosen_columns(saved):
    path = saved("id,a,b,age\n1,1,6,30\n2,2,9,41\n3,6,1,30\n4,?,5,52\n5,1,6,41\n")
    cells, coding = read(path, yes=[1, 2], no=[5, 6], missing=9, exclude="age")
    assert cells.T.tolist() == [[1, 1, -1, 0, 1], [-1, 0, 1, -1, -1]]
    assert coding.names == ["a", "b"]
    assert np.array_equal(read(path, [1, 2], [5, 6], 9, columns=["a", "b"])[0], cells)


def test_a_constant_column_follows_the_tables_coding(saved):
    assert (read(saved((BASE + 1).assign(e=1).to_csv(index=False)))[0][:, -1] == -1).all()


def test_edge_lists(saved):
    nodes = saved("node,field\nlone,0.5\nb,-1\n", "fields.csv")
    model = read_model(
        saved("My network\nSource;Target;Coupling\na;b;0,25\n\nb;a;0,25\nb;c;-1e-1\n"), nodes
    )
    assert model.names == ["lone", "b", "a", "c"]
    assert model.fields.tolist() == [0.5, -1, 0, 0]
    assert model.couplings.toarray()[1].tolist() == [0, 0, 0.25, -0.1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\na,b,1\n", "convention"),
        ("source,target,coupling\na,b,1\nb,a,2\n", "line 3.* another coupling"),
        ("source,target,coupling\na,a,1\nb,c,1\n", "itself"),
        ("source,target,coupling\na,b,strong\n", "'strong' is not a number"),
        ("from,to\na,b\n", "source"),
        ("source,target\nsad,b\nSad,c\n", "'sad' and 'Sad' may be one node"),
        ("source,target\nsad,b\nsad.,c\n", "may be one node"),
        ("source,target\nq1,b\nq\uff11,c\n", "may be one node"),
    ],
)
def test_bad_edge_lists(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_model(saved(text))


def test_similar_names_are_two_nodes_if_the_node_table_lists_both(saved):
    edges = saved("source,target\na,A\n")
    assert read_model(edges, saved("node\na\nA\n", "listed.csv")).names == ["a", "A"]
    with pytest.raises(InputError, match="may be one node"):
        read_model(edges, saved("node\na\n", "listed.csv"))


def test_an_accent_is_the_same_however_it_is_composed(saved):
    model = read_model(saved("source,target\ncaf\xe9,b\ncafe\u0301,c\n"))
    assert model.names == ["caf\xe9", "b", "c"]
    table = saved(TEXT.replace("a", "cafe\u0301", 1))
    assert read(table, exclude="caf\xe9")[1].names == ["b", "c", "d"]


def test_a_row_of_totals_is_no_node(saved):
    edges = saved("source,target\na,b\n")
    with pytest.raises(InputError, match=r"line 4.* is a total"):
        read_model(edges, saved("node,field\na,0.5\nb,0.25\nTotal,0.75\n", "listed.csv"))
    assert read_model(edges, saved("node,field\na,0.5\nb,0.25\ntotal,0.1\n", "listed.csv")).n == 3


@pytest.mark.parametrize("name", ["BMI", "MZ_twin", "PAR1", "ID3", "µg ± 5", "€"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_first_name_is_text(saved, name, encoding):
    assert list(read_table(saved((name + TEXT[1:]).encode(encoding)))) == [name, *"bcd"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,125", "1,250", "2"], [0.125, 1.25, 2]),
        (["1,125", "12,500", "3,000"], [1.125, 12.5, 3]),
        (["1,250", "1,250,000", "950"], [1250, 1_250_000, 950]),
    ],
)
def test_a_column_shows_what_its_commas_are(cells, numbers):
    table = BASE.assign(w=np.resize(cells, 100), z=np.resize(cells, 100))
    options = TableOptions(weights="w", covariates={"z": "number"})
    dataset = read_dataset(table, options, side=["z"])
    assert dataset.side["z"][:3].tolist() == numbers
    assert dataset.cells.weights[:3] / dataset.cells.weights[0] == pytest.approx(
        np.divide(numbers, numbers[0])
    )


def test_a_comma_that_could_be_either_stops_the_fit():
    with pytest.raises(InputError, match=r"'1,250' could be 1\.250 or 1250"):
        read_dataset(BASE.assign(w=["950", "1,250"] * 50), TableOptions(weights="w"))
