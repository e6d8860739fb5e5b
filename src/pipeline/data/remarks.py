"""The notes and cautions on how a table was read."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from pipeline.data import odd_rows
from pipeline.data.advice import as_flags, counted, quoted
from pipeline.data.columns import Table
from pipeline.data.nodes import Nodes
from pipeline.data.options import TableOptions
from pipeline.data.transposing import transposing_hint
from pipeline.data.weights import Weighting
from pipeline.selection.cells import Cells

_MOST_CODES_NOTED = 12
_BEYOND_CHANCE = 1e-3


def notes(
    table: Table,
    nodes: Nodes,
    cells: Cells,
    left_out: dict[str, int],
    weighting: Weighting | None,
    unit_name: Hashable | None,
) -> Iterator[str]:
    coding = nodes.coding
    yield f"Used {counted(cells.m, 'row')} of {counted(cells.n, 'column')}."
    yield from table.notes
    spellings = {code: code.spellings() for code in set(coding.codes)}
    by_code = defaultdict(list)
    for name, code in zip(coding.names, coding.codes, strict=True):
        if (code.yes and code.no) or code.cut is not None:  # a constant shows no code
            by_code[spellings[code]].append(name)
    for (no, yes), names in list(by_code.items())[:_MOST_CODES_NOTED]:
        where = "every column" if len(names) == cells.n else quoted(names)
        no, yes = (f"“{text}”" if text else "an empty cell" for text in (no, yes))
        yield f"In {where}, {yes} is yes (+1) and {no} is no (−1)."
    if len(by_code) > _MOST_CODES_NOTED:
        yield "The table of nodes has the codes of the other columns."
    if nodes.ids:
        yield f"Set aside as row identifiers: {quoted(table.names[p] for p in nodes.ids)}."
    if unit_name is not None:
        yield f"Rows with the same “{unit_name}” are one unit; --units none turns that off."
    if reasons := [f"{counted(count, 'row')} {why}" for why, count in left_out.items() if count]:
        yield f"Left out {', and '.join(reasons)}."
    if weighting == "counts":
        yield f"The weights were taken as counts, which stand for {cells.size:,.0f} rows."
    if weighting == "survey":
        yield f"The weights were taken as survey weights, worth {cells.size:,.0f} unweighted rows."


def cautions(table: Table, nodes: Nodes, options: TableOptions) -> Iterator[str]:
    cells = nodes.cells
    hint = transposing_hint(table, table.columns(nodes.ids), cells.n)
    if hint and not options.transpose:
        yield hint
    if "" in options.no and len(table.names) == cells.n and (count := _empty_ending(cells)):
        yield (
            f"The last {count:,} rows are empty, and were read as all no. If they are left over "
            f"from a spreadsheet, add --exclude-rows {table.index[-count]}-{table.index[-1]}"
        )
    if len(table.names) == cells.n:
        return
    for position in sorted(set(range(len(table.names))) - set(nodes.coding.positions)):
        if problem := odd_rows.unopened_forms(table.column(position), cells):
            text = problem.text[0].upper() + problem.text[1:]
            yield f"{text} To leave them out, add {as_flags(problem.remedy)}"


def _empty_ending(cells: Cells) -> int:
    """How many rows at the end have no yes, if that is more than chance would put there."""
    has_yes = cells.row_sums() > 0
    count = int(np.argmax(has_yes[::-1]))
    share = (cells.m - count - has_yes.sum() + 1) / (cells.m - count + 1)
    return count if share**count < _BEYOND_CHANCE else 0
