"""This module transposes tables that have a row for each variable."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.io.table import Column, Table
from pipeline.io.tokens import MISSING_MARKS, is_number
from pipeline.preprocessing.request import Request
from pipeline.specs.options import TableOptions

_NEARLY_ALL = 0.9  # In a column of names, more than this proportion of the cells are distinct.
_LONGEST_SCALE = 10  # A column with more distinct numbers than this can hold names.


def transposed(table: Table, options: TableOptions) -> tuple[Table, TableOptions]:
    """Return the transposed table and its options. `exclude` may name columns of either table."""
    if not isinstance(table.data, pd.DataFrame):
        data = sparse.csc_array(table.data.T) if sparse.issparse(table.data) else table.data.T
        m, n = data.shape
        return Table(data, range(n), pd.RangeIndex(m), np.arange(m)), options
    request = Request(table, options)
    old = [] if pd.api.types.is_integer_dtype(table.data.columns) else options.exclude
    dropped = {position for name in old for position in request.matching(name)}
    exclude = tuple(name for name in options.exclude if not (old and request.matching(name)))
    columns = table.columns(p for p in range(len(table.names)) if p not in dropped)
    is_filled = np.zeros(table.m, bool)
    for column in columns:
        is_filled |= ~column.holds([""])

    names = table.index[is_filled].tolist()
    if columns and _holds_names(columns[0]):
        first = columns.pop(0)
        names = [str(name).strip() for name in _cells(first)[is_filled]]
    elif table.index.name == "line":
        names = [f"V{place + 1}" for place in range(len(names))]
    cells = np.array([_cells(column)[is_filled] for column in columns], object)
    index = pd.Index([column.name for column in columns], name="column", tupleize_cols=False)
    result = replace(table, data=cells, names=names, index=index, positions=np.arange(len(index)))
    return result, options.model_copy(update={"exclude": exclude})


def _cells(column: Column) -> np.ndarray:
    return column.expand(np.fromiter(column.values, object))


def _holds_names(column: Column) -> bool:
    """Return whether the column holds the variables' names rather than an observation."""
    tally = column.tally(MISSING_MARKS)
    is_distinct = len(tally) > _NEARLY_ALL * tally.total()
    return is_distinct and (len(tally) > _LONGEST_SCALE or not all(map(is_number, tally)))
