"""From a user's table and options to the cells that are fitted. All reading goes through here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.data import remarks
from pipeline.data.advice import refusal
from pipeline.data.coding import Coding
from pipeline.data.columns import Column, Table, as_table
from pipeline.data.nodes import Nodes, read_nodes, recode
from pipeline.data.options import TableOptions
from pipeline.data.request import Request
from pipeline.data.tokens import is_number
from pipeline.data.transposing import transposed
from pipeline.data.units import Units, find_units
from pipeline.data.weights import Weighting, row_weights, weigh
from pipeline.errors import InputError, require
from pipeline.selection.cells import Cells


@dataclass(frozen=True, eq=False)
class Intake:
    """M rows were kept, in the table's order."""

    cells: Cells
    coding: Coding
    positions: np.ndarray  # (M,): where each row stood in the table that was given
    side: dict[Hashable, np.ndarray]  # each (M,): floats with NaN, or else text with None
    weighting: Weighting | None  # "counts" or "survey", if there are weights
    unit_name: Hashable | None  # the column or index behind `cells.units`
    notes: list[str]
    cautions: list[str]

    def take_rows(self, rows: np.ndarray) -> "Intake":
        """`rows` are positions among the M."""
        return replace(
            self,
            cells=self.cells.take_rows(rows),
            positions=self.positions[rows],
            side={name: values[rows] for name, values in self.side.items()},
        )


def take_in(
    data: Any,
    options: TableOptions,
    sample_weight: Any = None,
    *,
    weighting: Weighting = "auto",
    side: Sequence[Hashable] = (),
    most_columns: int | None = None,
    coding: Coding | None = None,
) -> Intake:
    """Choose, code and weigh the rows and columns of a DataFrame, an array or a sparse matrix.

    `weighting` says what `sample_weight` holds. The `side` columns are no nodes, and come back as
    they are. With the `coding` of an earlier table, nothing is inferred.
    """
    given = as_table(data)
    if options.transpose:
        given, options = transposed(given, options)
    request = Request(given, options)
    table = given
    if options.where or options.exclude_rows:
        table = given.take_rows(np.flatnonzero(request.rows()))

    sides = request.named([str(name) for name in side])
    weight_name = options.counts or options.weights
    weight_columns = [request.one(weight_name)] if weight_name else []
    units = find_units(request, table) if coding is None else Units()
    if coding is None:
        nodes = read_nodes(
            request, table, [*sides, *weight_columns, *units.positions], most_columns
        )
    else:
        if options.transpose:  # scikit-learn has checked the columns of any other table
            found = [table.names[place] for place in coding.positions if place < len(table.names)]
            require(found == list(coding.names), "the variables must be those that were fitted")
        nodes = Nodes(recode(table, coding), coding)
    if problems := [*nodes.problems, *units.problems]:
        raise refusal(problems, options)
    n = nodes.cells.n
    require(n > 1, f"a network needs two or more binary columns; found {n} feature(s)")

    has_data = _rows_with_data(table, nodes, options)
    weights = row_weights(sample_weight, given.m)
    require(
        weights is None or not weight_columns, "give sample_weight or a column of weights, not both"
    )
    if weight_columns:
        weights = _column_weights(table, table.column(weight_columns[0]), has_data)
        weighting = "counts" if options.counts else "survey"
    elif weights is not None:
        weights = weights[table.positions]
    rows = _usable_rows(table, nodes.cells, has_data, weights, options)
    cells = nodes.cells if len(rows) == table.m else nodes.cells.take_rows(rows)
    if weights is not None:
        weights, weighting = weigh(cells, weights[rows], weighting)
    cells = replace(cells, weights=weights, units=units.codes(rows))

    taken_as = None if weights is None else weighting
    unit_name = units.column.name if units.column and cells.units is not None else None
    left_out = {
        "that the options rule out": given.m - table.m,
        "without data": table.m - int(has_data.sum()),
        "with a missing cell or no weight": int(has_data.sum()) - len(rows),
    }
    return Intake(
        cells=cells,
        coding=nodes.coding,
        positions=table.positions[rows],
        side={table.names[place]: _side_values(request, table, place)[rows] for place in sides},
        weighting=taken_as,
        unit_name=unit_name,
        notes=list(remarks.notes(table, nodes, cells, left_out, taken_as, unit_name)),
        cautions=list(remarks.cautions(table, nodes, options)),
    )


def _rows_with_data(table: Table, nodes: Nodes, options: TableOptions) -> np.ndarray:
    """(M,) bool. Where an empty cell means no, a row is empty only if it lacks its id too."""
    has_data = nodes.cells.row_gaps() < nodes.cells.n
    others = sorted(set(range(len(table.names))) - set(nodes.coding.positions))
    if "" in options.no and others:
        is_empty = np.ones(table.m, bool)
        for column in table.columns(range(len(table.names))):
            is_empty &= column.holds([""])
        if any(column.counts[""] == is_empty.sum() for column in table.columns(others)):
            has_data &= ~is_empty
    return has_data


def _column_weights(table: Table, column: Column, kept: np.ndarray) -> np.ndarray:
    weights = np.where(kept, column.numbers(), 0)
    if (faulty := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(faulty.argmax())
        shown = column.cell(row)
        raise InputError(
            f"{table.locate(row)}, column {column.name!r}: {shown!r} is not a number of 0 or "
            "more; write it like 0.25"
        )
    return weights


def _usable_rows(
    table: Table,
    cells: Cells,
    has_data: np.ndarray,
    weights: np.ndarray | None,
    options: TableOptions,
) -> np.ndarray:
    """Their positions."""
    kept = has_data if weights is None else has_data & (weights > 0)
    if options.missing == "drop":
        kept = kept & (cells.row_gaps() == 0)
    wanted = "complete row" if options.missing == "drop" else "row with data"
    require(kept.any(), f"no {wanted} is left")
    least = options.min_sum
    if least and (short := kept & (cells.row_sums() + cells.row_gaps() < least)).any():
        where = table.locate(int(short.argmax()))
        raise InputError(f"min_sum is {least}, but {where} has fewer yeses")
    return np.flatnonzero(kept)


def _side_values(request: Request, table: Table, position: int) -> np.ndarray:
    column = table.column(position)
    gaps = column.spelled(request.declared(position).gaps)
    if all(map(is_number, column.tally(gaps))):
        return np.where(column.holds(gaps), np.nan, column.numbers())
    spellings = dict(zip(column.tokens[::-1], column.values[::-1], strict=True))
    shown = [None if text in gaps else str(spellings[text]).strip() for text in column.tokens]
    return column.spread(np.array(shown, object))
