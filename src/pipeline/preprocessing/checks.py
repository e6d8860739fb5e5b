"""These checks keep a table from being misread.

A `Problem` stops the fit, and a check that yields plain text gives a warning.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.io.table import Column, Table
from pipeline.io.tokens import MISSING_MARKS, is_number, token
from pipeline.preprocessing import identifiers, words
from pipeline.preprocessing.advice import Problem, Remedy, as_flags, counted, quoted
from pipeline.preprocessing.coding import Code, pack_columns
from pipeline.preprocessing.request import Declared
from pipeline.selection.cells import Cells
from pipeline.selection.select import FEWEST_ROWS

_RARE = 0.03  # Uncovered values in at most this proportion of a column's cells are typos.
_MOST_TYPOS = 3  # A column with more distinct uncovered values is not binary.
_MOST_LEVELS = 7  # A verbal scale or a form's status has at most this many levels.
_MOST_POINTS = 11  # A rating scale has at most this many points.
_MOST_MEASURES = 3  # More columns with many values than this make a table of counts.
_CUT_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_FEWEST_TO_JUDGE = 5  # Among fewer rows, none can be recognised as totals or a heading.
_FEWEST_BLANK_FORMS = 10
_BLANK_FORMS_LEVEL = 1e-6  # The test's level is low, since many columns and values are tried.
_TRAILING_ROWS_LEVEL = 1e-3


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """This pairs a column with its inferred code, and summarises how well the code fits."""

    column: Column
    code: Code

    @property
    def name(self) -> str:
        return str(self.column.name)

    @cached_property
    def tally(self) -> Counter[str]:
        return self.column.tally(self.code.missing)

    @cached_property
    def uncovered(self) -> list[str]:
        return self.code.uncovered(self.column)

    @cached_property
    def nonresponses(self) -> list[str]:
        """Return the uncovered tokens that mark nonresponse, in words or as reserved numbers."""
        if len(self.tally) == 2 and not self._are_rare(
            self.uncovered
        ):  # Beside 0, −1 may mean yes.
            return []
        reserved = words.reserved_numbers(self.tally) | self.code.suspected_missing
        return [text for text in self.uncovered if text in reserved or words.is_nonresponse(text)]

    @cached_property
    def answers(self) -> Counter[str]:
        return self.column.tally(self.code.missing | set(self.nonresponses))

    @cached_property
    def is_binary(self) -> bool:
        """Return whether the code covers the column's answers, apart from a few typos."""
        others = set(self.uncovered) - set(self.nonresponses)
        return self._are_rare(list(others)) or self.code.cut is not None

    def _are_rare(self, texts: Sequence[str]) -> bool:
        cells = sum(self.tally[text] for text in texts)
        return len(texts) <= _MOST_TYPOS and cells <= max(1, _RARE * self.tally.total())

    @cached_property
    def scores(self) -> Counter[float]:
        """Return the count of each number, if there are over two answers and most are numbers."""
        numbers = {self.column.number(text): count for text, count in self.answers.items()}
        scores = Counter({number: n for number, n in numbers.items() if number is not None})
        return scores if len(scores) > max(2, len(self.answers) / 2) else Counter()


def non_data_rows(table: Table, nodes: Sequence[CodedColumn]) -> list[Problem]:
    """Return a problem for each row that holds totals or headings rather than an observation."""
    if table.m < _FEWEST_TO_JUDGE:
        return []
    votes = np.zeros(table.m, int)
    for node in nodes:
        texts = _total(node)
        if node.is_binary:
            uncovered = set(node.uncovered) - set(node.nonresponses)
            texts += [text for text in uncovered if node.tally[text] <= 2]
        if texts:
            votes += node.column.holds(texts)
    return [
        Problem(
            f"{table.locate(row)} holds {quoted(node.column.cell(row) for node in nodes[:4])}, "
            "unlike the other rows. It looks like totals or a heading, not an observation.",
            [Remedy("exclude_rows", str(table.index[row]))],
        )
        for row in np.flatnonzero((2 * votes > len(nodes)) & (votes > 1)).tolist()
    ]


def _total(node: CodedColumn) -> list[str]:
    """Return a list with the token of a cell that equals the sum of the column's other cells."""
    if len(node.tally) <= 2 or not all(map(is_number, node.tally)):
        return []
    half = sum(float(text) * count for text, count in node.tally.items()) / 2
    largest = max(node.tally, key=float)
    return [largest] if node.tally[largest] == 1 and np.isclose(float(largest), half) else []


def uncoded_values(table: Table, nodes: Sequence[CodedColumn]) -> list[Problem]:
    """Return problems for columns that are not binary, and for cells that no code covers."""
    others = [node for node in nodes if not node.is_binary]
    binary = [node for node in nodes if node.is_binary]
    if not others:
        return list(_uncovered_cells(table, binary))
    cells = pack_columns([node.column for node in binary], [node.code for node in binary], table.m)
    has_scores = 2 * sum(bool(node.scores) for node in others) >= len(nodes)
    problems = []
    variables = binary.copy()
    for group in _by_scale(others, has_scores):
        if len(group) == 1 and not (has_scores and group[0].scores):
            problems.append(_lone_column(group[0], cells, {node.code for node in binary}))
        else:
            problems.append(Problem(_how_to_code(group)))
            variables += group
    if len(variables) < 2:
        hint = "A network needs one column for each variable, so pivot a table in long form first."
        problems = [*(Problem(problem.text) for problem in problems), Problem(hint)]
    return [*problems, *_uncovered_cells(table, variables)]


def _by_scale(nodes: Sequence[CodedColumn], has_scores: bool) -> list[list[CodedColumn]]:
    """Group the columns that seem to share a scale, since one option can dichotomise them all."""
    measures = sum(len(node.scores) > _MOST_POINTS for node in nodes)
    groups: dict[Hashable, list[CodedColumn]] = defaultdict(list)
    for node in nodes:
        if not node.scores:
            groups[frozenset(node.answers)].append(node)
        elif has_scores and measures > _MOST_MEASURES:
            groups[None].append(node)
        else:
            groups[node if len(node.scores) > _MOST_POINTS else min(node.scores)].append(node)
    return list(groups.values())


def _how_to_code(group: Sequence[CodedColumn]) -> str:
    """Describe columns of one scale, with the prevalence that each dichotomisation would give."""
    first = group[0]
    subject = f"columns {quoted(node.name for node in group)} are not binary: they have"
    prefix = ""
    if len(group) == 1:
        subject = f"column {first.name!r} is not binary: it has"
        prefix = "NAME="
    answers: Counter[str] = Counter()
    scores: Counter[float] = Counter()
    for node in group:
        answers.update(node.answers)
        scores.update(node.scores)
    if len(answers) == 2:
        subject = subject.replace("not binary", "coded unlike the others")
    missing = f"If a value marks a missing cell, use --missing {prefix}VALUE."
    if not scores:
        levels = [
            f"“{first.column.shown(text)}” ({count / answers.total():.0%})"
            for text, count in answers.most_common(_MOST_LEVELS)
        ]
        more = f" and {len(answers) - len(levels):,} more" * (len(answers) > len(levels))
        return (
            f"{subject} the values {', '.join(levels)}{more}. Say which are yes and which no, "
            f"with --yes {prefix}VALUES and --no {prefix}VALUES. {missing}"
        )
    values = np.array(sorted(scores))
    from_here = np.cumsum([scores[value] for value in values[::-1]])[::-1] / scores.total()
    places = np.arange(1, len(values))
    span = "the values " + ", ".join(map(token, values.tolist()[:_MOST_POINTS]))
    if len(values) > _MOST_POINTS:
        span = f"{len(values):,} different numbers from {values[0]:.7g} to {values[-1]:.7g}"
        quantiles = np.searchsorted(1 - from_here, _CUT_QUANTILES)
        places = np.unique(np.clip([1, *quantiles], 1, len(values) - 1))
    cuts = ", ".join(f"{from_here[place]:.0%} at {values[place]:.7g}" for place in places)
    return (
        f"{subject} {span}. With --cut {prefix}NUMBER, that number or more is yes. The prevalence "
        f"of yes would be {cuts}. {missing}"
    )


def _lone_column(node: CodedColumn, cells: Cells, codes: set[Code]) -> Problem:
    """Return the problem for a non-binary column that levels its scale with no other.

    The remedy excludes the column only where that is harmless. `cells` and `codes` are those of the
    binary columns.
    """
    text = _how_to_code([node])
    if identifiers.is_named_like_imputations(node.name):
        return Problem(
            f"column {node.name!r} seems to number imputed copies of one table, whose rows are not "
            "independent. Leave it out with --exclude, and see that a column that identifies the "
            "person gives the clusters (--units); or fit one copy, with --where NAME=1."
        )
    if problem := blank_forms(node.column, cells):
        return problem
    are_whole = node.scores and all(score >= 0 and score.is_integer() for score in node.scores)
    if are_whole and (identifiers.is_named_like_counts(node.name) or cells.is_frequency_table()):
        return Problem(
            f"column {node.name!r} seems to count how often each row occurred. If it does not, "
            "leave it out with --exclude.",
            [Remedy("counts", node.name)],
        )
    if node.scores and identifiers.is_named_like_weights(node.name):
        return Problem(f"{text} If it holds survey weights, use --weights; if not, --exclude.")
    if identifiers.comes_in_runs(node.column):
        return Problem(f"{text} If its values mark clusters, use --units; if not, --exclude.")
    if _is_a_question(node, codes):
        return Problem(text)
    return Problem(
        f"{text} If it is no variable, adjust for it with --covariates, or leave it out.",
        [Remedy("exclude", node.name)],
    )


def _is_a_question(node: CodedColumn, codes: set[Code]) -> bool:
    """Return whether the column looks like an item of the questionnaire.

    It does if it has two values, the other columns' two and a few more, or words such as "never".
    """
    if len(node.answers) > _MOST_LEVELS:
        return False
    has_their_values = node.code in codes and node.code.no | node.code.yes <= node.answers.keys()
    is_graded = any(words.polarity(answer) or words.is_degree(answer) for answer in node.answers)
    has_their_values &= len(node.uncovered) <= _MOST_TYPOS
    return len(node.answers) == 2 or has_their_values or (is_graded and not node.scores)


def _uncovered_cells(table: Table, variables: Sequence[CodedColumn]) -> Iterator[Problem]:
    """Yield a problem for each uncovered value, which names the first cell that holds it."""
    holders = defaultdict(list)
    for node in variables:
        for text in node.uncovered if node.is_binary else node.nonresponses:
            holders[text].append(node)
    for text, nodes in holders.items():
        first = nodes[0]
        no, yes = first.code.spellings()
        is_score = first.code.cut is not None or not first.is_binary
        finding = f"{table.locate_value(first.column, text)} is "
        finding += "off the scale" if is_score else f"neither {no or 'no'} nor {yes or 'yes'}"
        cells = counted(sum(node.tally[text] for node in nodes), "cell")
        finding += f" ({cells} in {counted(len(nodes), 'column')})."
        if text not in first.nonresponses:
            yield Problem(f"{finding} Correct it, or declare it with --yes, --no or --missing.")
            continue
        if text in first.code.suspected_missing:
            finding += " If it is a score, declare it with --yes or --no."
        remedy = Remedy("missing_values", first.column.shown(text))
        remedies = [remedy]
        if any(
            text in node.tally and node not in nodes for node in variables
        ):  # It is an answer there.
            remedies = [remedy._replace(column=node.name) for node in nodes]
        yield Problem(f"{finding} It may mark a missing cell.", remedies)


def clashing_numbers(inferred: Sequence[CodedColumn]) -> Iterator[Problem]:
    """Yield a problem for each number that would be yes in some columns and no in others."""
    codes = {node.code for node in inferred}
    if not {text for c in codes for text in c.yes} & {text for c in codes for text in c.no}:
        return
    meanings: dict[str, dict[int | None, list[CodedColumn]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for node in inferred:
        if len(node.answers) == 2 and node.code.cut is None and node.is_binary:
            for text in filter(is_number, node.answers):
                meanings[text][node.code.spin(text)].append(node)
    for text, sides in meanings.items():
        if sides[1] and sides[-1]:
            other = min(sides[-1][0].code.yes)
            yield Problem(
                f"{text} would be yes in {quoted(node.name for node in sides[1])}, but no in "
                f"{quoted(node.name for node in sides[-1])}, beside {other}. That decides the "
                f"signs of edges. For the latter, say which is yes: --yes NAMES={text} or "
                f"--yes NAMES={other}."
            )


def unused_codes(nodes: Sequence[CodedColumn], shared: Declared) -> Iterator[Problem]:
    """Yield a problem if a declared yes or no occurs nowhere while some coding is a guess."""
    guessed = next((node for node in nodes if node.code.needs_label), None)
    for side, codes in ("yes", shared.yes), ("no", shared.no - MISSING_MARKS):
        is_met = (node.column.spelled(codes) & node.column.counts.keys() for node in nodes)
        if guessed and codes and not any(is_met):
            yield Problem(
                f"no column holds {quoted(sorted(codes))}, which was given as {side}. Column "
                f"{guessed.name!r} has {quoted(map(guessed.column.shown, guessed.tally))}."
            )


def checkbox_columns(nodes: Sequence[CodedColumn], m: int) -> Iterator[Problem]:
    """Yield a problem if most columns hold only one value and missing values, as checkboxes do."""
    ticked = [node for node in nodes if len(node.tally) == 1 and not node.uncovered]
    ticked = [node for node in ticked if m - node.tally.total() > 1]
    varied = sum(len(node.tally) > 1 for node in nodes)
    if m < FEWEST_ROWS or not ticked or (varied and len(ticked) <= max(2, varied)):
        return
    marks = sum((node.column.counts - node.tally for node in ticked), Counter[str]())
    seen = [mark for mark, _ in marks.most_common() if mark in MISSING_MARKS]
    if seen:
        mark = f"“{ticked[0].column.shown(seen[0])}”" if seen[0] else "an empty cell"
        yield Problem(
            f"{quoted(node.name for node in ticked)} have only one value besides {mark}, which "
            "was taken for a missing cell. If it means no, declare that.",
            [Remedy("no", seen[0])],
        )


def blank_forms(status: Column, cells: Cells) -> Problem | None:
    """Return a problem if one value of `status` marks only rows with a sum score of zero.

    Survey software can export forms that were never filled in as rows of zeros.
    """
    if not 2 <= len(status.counts) <= _MOST_LEVELS or cells.n < 2:
        return None
    is_blank = cells.row_sums() == 0
    has_answers = cells.missing_by_row() < cells.n
    for text, count in status.counts.items():
        marked = status.holds([text])
        if (
            count < _FEWEST_BLANK_FORMS
            or not is_blank[marked].all()
            or not has_answers[marked].any()
        ):
            continue
        # A sum score's zero marks every such row, and is no reason to leave them out.
        blank_rate = is_blank[~marked].mean()
        is_status = blank_rate > 0 or identifiers.is_named_like_a_status(status.name)
        if is_status and blank_rate**count < _BLANK_FORMS_LEVEL:
            others = [status.shown(other) for other in status.counts if other != text]
            return Problem(
                f"all {count:,} rows in which {status.name!r} is {status.shown(text)!r} have no "
                "yes at all, like forms that were never filled in. If they are, they would join "
                "every variable to every other; --exclude would keep them.",
                [Remedy("where", f"{status.name}={other}") for other in others],
            )
    return None


def trailing_empty_rows(table: Table, cells: Cells) -> Iterator[str]:
    """Yield a warning if the table ends in more rows without a yes than chance would explain."""
    has_yes = cells.row_sums() > 0
    count = int(np.argmax(has_yes[::-1]))
    blank_rate = (cells.m - count - has_yes.sum() + 1) / (cells.m - count + 1)
    if blank_rate**count < _TRAILING_ROWS_LEVEL:
        yield (
            f"The last {count:,} rows are empty, and were read as all no. If they are left over "
            f"from a spreadsheet, add --exclude-rows {table.index[-count]}-{table.index[-1]}"
        )


def rows_as_variables(table: Table, ids: Sequence[Column], n: int) -> Iterator[str]:
    """Yield a warning if the rows have names and are fewer than the `n` variables."""
    if table.m >= n:
        return
    has_named_index = table.index.inferred_type == "string" and table.index.is_unique
    if has_named_index or any(not all(map(is_number, own.tally(MISSING_MARKS))) for own in ids):
        yield (
            f"The table has {table.m:,} named rows and {n:,} columns, and the columns were taken "
            "as the variables. If the rows are the variables, use --transpose."
        )


def unapplied_missing_codes(column: Column, shared: Declared, own: Declared) -> Iterator[str]:
    """Yield a warning if a side column or a filter holds a shared missing code off its range."""
    codes = column.spelled(shared.missing) - column.spelled(own.missing_marks)
    if not codes & column.counts.keys():
        return
    others = [column.number(text) for text in column.tally(codes | own.missing_marks)]
    numbers = [number for number in others if number is not None]
    for text in sorted(codes & column.counts.keys()):
        number = column.number(text)
        if number is None or not numbers or not min(numbers) - 1 <= number <= max(numbers) + 1:
            remedy = Remedy("missing_values", column.shown(text), str(column.name))
            yield (
                f"“{column.shown(text)}” was taken as a real value of “{column.name}” in "
                f"{counted(column.counts[text], 'row')}, since the shared missing codes are for "
                f"the variables only. If it is missing there too, add {as_flags([remedy])}"
            )
