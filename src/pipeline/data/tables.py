"""A file as a table, wherever its header is and whatever separates its cells."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from pipeline.data.storage import as_text, from_text, replacing
from pipeline.data.tokens import MISSING_MARKS, is_number, token
from pipeline.errors import InputError, require

LARGEST_FILE = 4 * 2**30
CELL_FORMATS = (".csv", ".tsv", ".parquet", ".npy")
_HEAD = 200  # rows that are searched for the header
_SEPARATORS = ",;\t| "
_PADDING = re.compile(r"^ +| +(?= |\r?$)", re.MULTILINE)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(
    path: str | Path, *, sheet: str | None = None, header_has: str | None = None
) -> pd.DataFrame:
    """Read CSV, TSV, a workbook, Parquet or npy. Text and workbook rows are labelled by line.

    The header is the last row above the data, or the first with the cell `header_has`. Without
    one, the columns are V1, V2, and so on.
    """
    path = Path(path)
    require(path.is_file(), f"{path}: no such file")
    require(
        path.stat().st_size <= LARGEST_FILE, f"{path} is past the limit of {LARGEST_FILE >> 30} GiB"
    )
    suffix = path.suffix.lower()
    require(sheet is None or suffix in _WORKBOOKS, f"{path} is not a workbook, so it has no sheets")
    try:
        if suffix in (".parquet", ".pq"):
            return pd.read_parquet(path)
        if suffix == ".npy":
            array = np.load(path)
            require(array.ndim == 2, f"it has {array.ndim} dimensions, where a table has 2")
            return pd.DataFrame(array, columns=_names([], array.shape[1]), copy=False)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, sheet, header_has)
        return _read_text(path, header_has)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as “CSV UTF-8”, or as xlsx."
        ) from error
    except (
        OSError,
        ValueError,
        EOFError,
        csv.Error,
        zipfile.BadZipFile,
        CalamineError,
        pa.ArrowException,
    ) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _read_workbook(path: Path, sheet: str | None, header_has: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    if sheet is None:
        tables = [name for name, cells in sheets.items() if min(cells.shape) > 1]
        require(tables, "it holds no table")
        require(
            len(tables) == 1,
            f"several sheets hold tables ({', '.join(tables)}); choose one with the sheet option",
        )
        sheet = tables[0]
    require(sheet in sheets, f"it has no sheet {sheet!r}, only {', '.join(sheets)}")
    cells = sheets[sheet]
    header, first = _find_header(cells.head(_HEAD).astype(str).to_numpy().tolist(), header_has)
    return _label(cells.iloc[first:], header, np.arange(first, len(cells)) + 1)


def _read_text(path: Path, header_has: str | None) -> pd.DataFrame:
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", newline="") as file:  # may be .gz
        lines = list(islice(file, _HEAD))
    if any("\0" in line for line in lines):
        raise UnicodeError
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(lines, candidate))
    source: Any = path
    if separator == " ":  # columns may be aligned, with any number of spaces between them
        lines = [_PADDING.sub("", line) for line in lines]
        source = io.BytesIO(_PADDING.sub("", pa.input_stream(path).read().decode()).encode())
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    header, first = _find_header(rows, header_has)
    width = _usual_width(rows[first:])[0] or len(header)
    if len(header) == width - 1 and any(
        row[-1].strip() for row in rows[first:] if len(row) == width
    ):
        header = ["", *header]  # R leaves out the name of its row names
    require(
        not any(header[width:]), f"its header has {len(header)} cells, but its rows have {width}"
    )
    if first == len(rows):
        return _label(pd.DataFrame(columns=range(width)), header, np.arange(0))

    cells, lines_used = _read_body(source, separator, ends[first], width)
    return _label(cells, header, lines_used)


def _read_body(
    source: Any, separator: str, above: int, width: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows below the first `above` lines, as categories, with their line numbers."""
    others: list[Any] = []

    def set_aside(row: Any) -> str:
        others.append(row)
        return "skip"

    names = [str(position) for position in range(width)]
    cells = pyarrow.csv.read_csv(
        source,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=2**24, skip_rows=above, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
        ),
    ).to_pandas()
    lines = np.arange(len(cells) + len(others)) + above + 1
    lines = lines[~np.isin(lines, [row.number for row in others])]
    for row in others:
        if row.text.startswith("#") or not row.text.strip(f"{separator} "):
            continue
        is_footer = row.actual_columns == 1 and (
            cells.iloc[lines > row.number].head(_HEAD) == ""
        ).all(axis=None)
        require(
            is_footer,
            f"line {row.number} has {row.actual_columns} cells, where the others have {width}: "
            f"{row.text[:60]!r}",
        )
    return cells, lines


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row that has any, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(cell.strip() for cell in row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _regularity(lines: list[str], separator: str) -> tuple[bool, bool, float, bool, int]:
    """The true separator cuts most lines alike. Spaces and decimal commas can too, and yield."""
    rows = list(csv.reader(lines, delimiter=separator))
    width, count = _usual_width(rows)
    splits = width > 1
    return splits, splits and separator != " ", count, separator != ",", width


def _find_header(rows: list[list[str]], header_has: str | None) -> tuple[list[str], int]:
    """The names, if there are any, and the position of the first row of data."""
    cells = [[token(cell) for cell in row] for row in rows]
    if header_has is not None:
        found = [position for position, row in enumerate(cells) if header_has in row]
        require(found, f"it needs a header row with a column named {header_has!r}")
        return rows[found[0]], found[0] + 1
    widest = max((sum(map(bool, row)) for row in cells), default=0)
    require(widest > 1, "it holds no table of two or more columns")
    # Data repeat down a column, where names and titles do not.
    tallies = Counter((j, cell) for row in cells for j, cell in enumerate(row) if cell)
    header, most_names = None, 2
    for position, row in enumerate(cells):
        filled = [cell for cell in row if cell]
        repeated = sum(tallies[j, cell] > 1 for j, cell in enumerate(row))
        names = len(set(filled) - MISSING_MARKS)
        is_numbering = names == len(filled) > 2 and all(map(str.isdigit, filled))
        if header is None and is_numbering:
            header, most_names = position, names
        elif repeated > (max(1, len(filled) / 2) if header is None else 0):
            break
        elif names >= most_names and (header is None or not all(map(is_number, filled))):
            header, most_names = position, names
    else:  # nothing repeats, so the first full row is all there is to go by
        header = next(place for place, row in enumerate(cells) if sum(map(bool, row)) == widest)
    if header is None or 2 * sum(map(bool, cells[header])) < widest:
        return [], position
    return rows[header], header + 1


def _names(header: list[str], width: int) -> list[str]:
    given = [from_text(name.strip()) for name in header[:width]]
    return [
        name or f"V{position + 1}"
        for position, name in enumerate(given + [""] * (width - len(given)))
    ]


def _label(cells: pd.DataFrame, header: list[str], lines: np.ndarray) -> pd.DataFrame:
    """Name the rows and columns, and drop the columns that have neither a name nor a value."""
    named = [bool(name.strip()) for name in header] + [False] * cells.shape[1]
    keep = [
        j for j in range(cells.shape[1]) if named[j] or any(map(token, cells.iloc[:, j].unique()))
    ]
    labelled = cells.set_axis(_names(header, cells.shape[1]), axis=1)
    return labelled.set_axis(pd.Index(lines, name="line")).iloc[:, keep]


def write_cells(cells: np.ndarray, names: list[str], path: Path) -> None:
    """A matrix of ±1, in the format that the suffix names."""
    suffix = path.suffix.lower()
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, cells)
            return
        columns = list(np.ascontiguousarray(cells.T))
        if suffix == ".parquet":
            pyarrow.parquet.write_table(pa.table(columns, names), file)
        else:
            options = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
            pyarrow.csv.write_csv(pa.table(columns, list(map(as_text, names))), file, options)
