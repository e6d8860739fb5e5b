"""Rows that are no observations: totals, headings, unopened forms, and tables in long form."""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from pipeline.data import words
from pipeline.data.advice import Problem
from pipeline.data.coded import MOST_LEVELS, Coded
from pipeline.data.columns import Column, Table
from pipeline.data.identifiers import is_named_like_a_status
from pipeline.data.tokens import is_number
from pipeline.selection.cells import Cells

_FEWEST_UNOPENED = 10
_BEYOND_CHANCE = 1e-6  # that so many marked rows would all be blank; many columns are tried
_FEWEST_TO_JUDGE = 5  # rows, among which one can be odd
_WIDEST_LONG_FORM = 6  # columns


def totals_and_headings(table: Table, nodes: Sequence[Coded]) -> list[int]:
    """Rows that are no observations: totals at the end, or words where the rest are codes."""
    if table.m < _FEWEST_TO_JUDGE:
        return []
    votes = np.zeros(table.m, int)
    for node in nodes:
        if node.strays and node.has_only_slips:
            slips = [text for text in node.strays if not _is_missing_code(node, text)]
            votes += node.column.holds([text for text in slips if node.tally[text] <= 2])
    rows = np.flatnonzero((2 * votes > len(nodes)) & (votes > 1)).tolist()
    return sorted({*rows, *_totals(nodes)})


def _is_missing_code(node: Coded, text: str) -> bool:
    return words.is_non_answer(text) or text in words.reserved_numbers(node.tally)


def _totals(nodes: Sequence[Coded]) -> list[int]:
    """The row that holds the sum of the others, in most columns."""
    rows: Counter[int] = Counter()
    for node in nodes:
        if len(node.tally) > 2 and all(map(is_number, node.tally)):
            half = sum(float(text) * count for text, count in node.tally.items()) / 2
            largest = max(node.tally, key=float)
            if np.isclose(float(largest), half) and node.tally[largest] == 1:
                rows[int(node.column.holds([largest]).argmax())] += 1
    return [row for row, count in rows.items() if 2 * count > len(nodes)]


def odd_row_problem(table: Table, row: int, nodes: Sequence[Coded]) -> Problem:
    shown = [node.column.cell(row) for node in nodes[:4]]
    return Problem(
        f"{table.locate(row)} holds {', '.join(map(repr, shown))}, unlike the other rows. It looks "
        "like totals or a heading, not an observation.",
        {"exclude_rows": [str(table.index[row])]},
    )


def long_layout(nodes: Sequence[Coded], ids: Sequence[Column]) -> Problem | None:
    """One row for each person and item: two columns that cross, and hardly any variables."""
    columns = [*ids, *(node.column for node in nodes if node.strays)]
    if len(nodes) > _WIDEST_LONG_FORM or sum(not node.strays for node in nodes) > 2:
        return None
    for person, item in permutations(columns, 2):
        grid = len(person.counts) * len(item.counts)
        is_crossed = len(person.counts) >= len(item.counts) > 2 and person.m <= grid <= 2 * person.m
        if is_crossed and len(np.unique(person.groups() * grid + item.groups())) == person.m:
            return Problem(
                f"the table is in long form, with a row for each “{person.name}” and "
                f"“{item.name}”. It needs one column for each variable: pivot it first, as with "
                f"pandas' pivot(index={person.name!r}, columns={item.name!r}, values=…) or R's "
                "pivot_wider."
            )
    return None


def status_columns(inferred: Sequence[Coded], cells: Cells, names: Sequence[str]) -> list[Problem]:
    """Of two-valued ones such as Finished, which pass for nodes. `names` are those of `cells`."""
    problems = []
    for node in inferred:
        if len(node.tally) == 2 and is_named_like_a_status(node.name):
            others = np.flatnonzero([name != node.name for name in names])
            problems.append(unopened_forms(node.column, cells.take_columns(others)))
    return [problem for problem in problems if problem]


def unopened_forms(status: Column, cells: Cells) -> Problem | None:
    """Rows without a yes that one value of `status` marks, as when empty forms export as zeros."""
    if not 2 <= len(status.counts) <= MOST_LEVELS or cells.n < 2:
        return None
    is_blank = cells.row_sums() == 0
    has_answers = cells.row_gaps() < cells.n
    for text, count in status.counts.items():
        marked = status.holds([text])
        if count < _FEWEST_UNOPENED or not is_blank[marked].all() or not has_answers[marked].any():
            continue
        # A sum score's zero marks every such row, and is no reason to leave them out.
        share = is_blank[~marked].mean()
        if share**count < _BEYOND_CHANCE and (share > 0 or is_named_like_a_status(status.name)):
            others = [status.shown(other) for other in status.counts if other != text]
            condition = f"={others[0]}" if len(others) == 1 else f"!={status.shown(text)}"
            return Problem(
                f"all {count:,} rows in which {status.name!r} is {status.shown(text)!r} have no "
                "yes at all, like forms that were never filled in. If they are, they would join "
                "every variable to every other; --exclude would keep them.",
                {"where": [f"{status.name}{condition}"]},
            )
    return None
