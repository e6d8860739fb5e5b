"""Tables that have a row for each variable."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.io.table import Column, Table
from pipeline.io.tokens import MISSING_MARKS, is_number
from pipeline.preprocessing.request import Request
from pipeline.specs.options import TableOptions

_NEARLY_ALL = 0.9  # of names are distinct
_LONGEST_SCALE = 10  # more distinct numbers than this can be names


def transposed(table: Table, options: TableOptions) -> tuple[Table, TableOptions]:
    """The transposed table, and the options for it. `exclude` may name columns of either table."""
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
    turned = replace(table, data=cells, names=names, index=index, positions=np.arange(len(index)))
    return turned, options.model_copy(update={"exclude": exclude})


def _cells(column: Column) -> np.ndarray:
    return column.spread(np.fromiter(column.values, object))


def _holds_names(column: Column) -> bool:
    tally = column.tally(MISSING_MARKS)
    is_distinct = len(tally) > _NEARLY_ALL * tally.total()
    return is_distinct and (len(tally) > _LONGEST_SCALE or not all(map(is_number, tally)))
