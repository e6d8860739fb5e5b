"""A DataFrame, an array or a sparse matrix, seen one column at a time."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pipeline.errors import InputError, require
from pipeline.io.tokens import Labelled, is_fraction, is_number, token, tokens_of

NOTES = "reading notes"  # the key in a DataFrame's `attrs`


@dataclass(frozen=True, eq=False)
class Column:
    """The distinct `values` of a column of `m` cells, and which of them each cell holds."""

    name: Hashable
    m: int
    values: list[Any]
    indices: np.ndarray  # into `values`, for each of `stored`; −1 is the last value
    stored: np.ndarray | None = None  # the rows of a sparse column; the rest hold the last value
    order: Sequence[str] = ()  # the tokens of an ordered categorical

    @cached_property
    def tokens(self) -> list[str]:
        return tokens_of(self.values)

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of cells that hold each token."""
        places = self.indices.astype(np.intp) + 1
        counts = np.bincount(places, minlength=len(self.values) + 1).tolist()
        counts[-1] += counts[0] + self.m - len(places)
        tally: Counter[str] = Counter()
        for text, count in zip(self.tokens, counts[1:], strict=True):
            if count:
                tally[text] += count
        return tally

    def tally(self, missing: Collection[str]) -> Counter[str]:
        """The counts of all tokens but those that mark a missing value."""
        return Counter({text: count for text, count in self.counts.items() if text not in missing})

    @cached_property
    def label_numbers(self) -> dict[str, float]:
        """The number behind each token that is a value label."""
        pairs = zip(self.tokens, self.values, strict=True)
        return {text: value.number for text, value in pairs if isinstance(value, Labelled)}

    def number(self, text: str) -> float | None:
        return self.label_numbers.get(text, float(text) if is_number(text) else None)

    def spelled(self, codes: frozenset[str]) -> frozenset[str]:
        """The codes, with a value label or a truth value in place of its number."""
        if type(self.values[0]) is bool:
            labels = {"0": "false", "1": "true"}
        elif self.label_numbers:
            labels = {token(number): text for text, number in self.label_numbers.items()}
        else:
            return codes
        return frozenset(labels.get(code, code) for code in codes)

    @cached_property
    def _spellings(self) -> dict[str, Any]:
        """The first value behind each token."""
        return dict(zip(self.tokens[::-1], self.values[::-1], strict=True))

    def shown(self, text: str) -> str:
        """A token as the table spells it."""
        value = self._spellings.get(text, text)
        return str(value).strip() if isinstance(value, str) and not is_number(text) else text

    def cell(self, row: int) -> str:
        return self.shown(self.tokens[self.spread(range(len(self.values)))[row]])

    def spread(self, per_value: Any) -> np.ndarray:
        """(M,): each cell's entry of `per_value`, which has one for each of `values`."""
        per_value = np.asarray(per_value)
        if self.stored is None:
            return per_value.take(self.indices)
        cells = np.full(self.m, per_value[-1])
        cells[self.stored] = per_value.take(self.indices)
        return cells

    def holds(self, texts: Collection[str]) -> np.ndarray:
        """(M,) bool: whether each cell holds one of these tokens."""
        return self.spread([text in texts for text in self.tokens])

    def numbers(self) -> np.ndarray:
        """(M,) floats, with NaN for a cell that holds none."""
        return self.spread(np.array([self.number(text) for text in self.tokens], float))

    @cached_property
    def levels(self) -> list[str]:
        """Each of `values` as the name of a category. The ids 1.1 and 1.10 are two categories."""

        def level(value: Any, text: str) -> str:
            if isinstance(value, str) and is_fraction(text):
                return value.strip()
            bare = text.removesuffix(".")  # a stray full stop makes no new category
            return self.shown(bare if bare in self.counts else text)

        return list(map(level, self.values, self.tokens))

    def groups(self) -> np.ndarray:
        """(M,) whole numbers, equal for the cells of one category."""
        return self.spread(pd.factorize(np.array(self.levels, object))[0])


def as_column(name: Hashable, cells: Any) -> Column:
    """Make a column from a one-dimensional NumPy or pandas array."""
    if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_dictionary(cells.dtype.pyarrow_dtype):
        cells = pa.array(cells).to_pandas().array  # a categorical, which keeps the order
    if isinstance(cells, pd.Categorical):
        values = cells.categories.tolist()
        order = [token(value) for value in values] if cells.ordered else []
        return Column(name, len(cells), [*values, None], cells.codes, order=order)
    if isinstance(cells, pd.arrays.SparseArray):
        stored = cells.sp_index.to_int_index().indices
        return _sparse_column(name, len(cells), stored, cells.sp_values, cells.fill_value)
    if type(cells) is pd.arrays.NumpyExtensionArray:
        cells = cells.to_numpy()
    try:
        indices, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists or other nested values
        indices, values = pd.factorize(np.array([str(cell) for cell in cells], object))
    narrow = indices.astype(np.min_scalar_type(-len(values) - 1))
    return Column(name, len(cells), [*values.tolist(), None], narrow)


def _sparse_column(name: Hashable, m: int, rows: np.ndarray, cells: Any, fill: Any) -> Column:
    indices, values = pd.factorize(cells, use_na_sentinel=False)
    return Column(name, m, [*values.tolist(), fill], indices.astype(np.int32), rows)


@dataclass(frozen=True, eq=False)
class Table:
    """`data` is (M, N): a DataFrame, an array, or a sparse matrix by columns."""

    data: Any
    names: Sequence[Hashable]
    index: pd.Index
    positions: np.ndarray  # (M,): where each row stood in what the user gave
    notes: Sequence[str] = ()  # on how the file was read
    _columns: dict[int, Column] = field(default_factory=dict, init=False)

    @property
    def m(self) -> int:
        return len(self.positions)

    @cached_property
    def _arrays(self) -> list[Any]:
        return [column.array for _, column in self.data.items()]

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._read_column(position)
        return self._columns[position]

    def columns(self, positions: Iterable[int]) -> list[Column]:
        return [self.column(position) for position in positions]

    def _read_column(self, position: int) -> Column:
        name = self.names[position]
        if isinstance(self.data, pd.DataFrame):
            return as_column(name, self._arrays[position])
        if isinstance(self.data, np.ndarray):
            return as_column(name, self.data[:, position])
        part = slice(*self.data.indptr[position : position + 2])
        return _sparse_column(name, self.m, self.data.indices[part], self.data.data[part], 0)

    def plain_numbers(self, positions: Sequence[int]) -> Any:
        """Those columns as one array or sparse matrix, if they are stored as numbers; or None."""
        data = self.data
        is_whole = len(positions) == len(self.names)
        if isinstance(data, pd.DataFrame):
            types = data.dtypes.to_numpy()[positions]
            kinds = {kind.kind if isinstance(kind, np.dtype) else "O" for kind in types}
            if not (kinds <= set("iuf") or kinds == {"b"}):
                return None
            return (data if is_whole else data.iloc[:, positions]).to_numpy()
        if data.dtype.kind not in "biuf":
            return None
        return data if is_whole else data[:, positions]

    def take_rows(self, rows: np.ndarray) -> "Table":
        data = self.data.iloc[rows] if isinstance(self.data, pd.DataFrame) else self.data[rows]
        return replace(self, data=data, index=self.index[rows], positions=self.positions[rows])

    def locate(self, row: int) -> str:
        return f"row {self.positions[row] + 1} ({self.index.name or 'index'} {self.index[row]})"

    def locate_value(self, column: Column, text: str) -> str:
        """The first cell that holds a token, as the subject of a sentence."""
        row = int(column.holds([text]).argmax())
        return f"{self.locate(row)}, column {column.name!r}: the value {column.shown(text)!r}"


def as_table(data: Any) -> Table:
    """Wrap a table of pandas, polars or Arrow, an array, nested lists or a sparse matrix."""
    if isinstance(data, Table):
        return data
    if hasattr(data, "to_arrow"):  # polars
        data = data.to_arrow()
    if isinstance(data, pa.Table | pa.RecordBatch):
        data = from_arrow(data)
    elif hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame):
        require(len(data), "the table has no rows")
        notes = data.attrs.get(NOTES, ())
        return Table(data, data.columns.tolist(), data.index, np.arange(len(data)), notes)
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    if isinstance(data, np.ndarray):  # which may be a matrix, or from another kind of machine
        data = np.asarray(data, data.dtype.newbyteorder("="))
    is_plain = type(data) is np.ndarray and data.ndim == 2 and data.size
    if not (is_plain and data.dtype.kind in "biuf"):
        data = _checked_array(data)
    m, n = data.shape
    return Table(data, range(n), pd.RangeIndex.from_range(range(m)), np.arange(m))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas, which would by default round long ids to floats if one is missing."""
    return table.to_pandas(integer_object_nulls=True)


def _checked_array(data: Any) -> Any:
    from sklearn.utils import check_array  # slow to import, and files do not need it

    try:
        array = check_array(data, accept_sparse=True, dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from error
    if not sparse.issparse(array):
        return array if array.dtype.kind in "biuf" else array.astype(object)
    matrix = sparse.csc_array(array, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
