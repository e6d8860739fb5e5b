"""The checks that keep a table from being misread, with their messages."""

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

_RARE = 0.03  # the share of a column's cells below which other values are typos, not a scale
_MOST_TYPOS = 3  # different values
_MOST_LEVELS = 7  # of a scale in words, or of a form's status
_MOST_POINTS = 11  # of a rating scale
_MOST_MEASURES = 3  # beside ratings, such as an age and a total; more make a table of counts
_CUT_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_FEWEST_TO_JUDGE = 5  # rows, among which one can be odd
_FEWEST_UNOPENED = 10
_UNOPENED_LEVEL = 1e-6  # the test's level is low, since many columns and values are tried
_EMPTY_ENDING_LEVEL = 1e-3


@dataclass(frozen=True, eq=False)
class Coded:
    """A column with its likeliest code. Its strays are the tokens that the code leaves out."""

    column: Column
    code: Code

    @property
    def name(self) -> str:
        return str(self.column.name)

    @cached_property
    def tally(self) -> Counter[str]:
        return self.column.tally(self.code.missing)

    @cached_property
    def strays(self) -> list[str]:
        return self.code.strays(self.column)

    @cached_property
    def non_answers(self) -> list[str]:
        """The strays that say there is no answer, or are numbers that surveys keep for that."""
        if len(self.tally) == 2 and not self._are_rare(self.strays):  # as −1 for yes beside 0
            return []
        reserved = words.reserved_numbers(self.tally) | self.code.doubtful
        return [text for text in self.strays if text in reserved or words.is_non_answer(text)]

    @cached_property
    def answers(self) -> Counter[str]:
        return self.column.tally(self.code.missing | set(self.non_answers))

    @cached_property
    def is_binary(self) -> bool:
        """Whether the code covers its answers, apart from a few typos."""
        others = set(self.strays) - set(self.non_answers)
        return self._are_rare(list(others)) or self.code.cut is not None

    def _are_rare(self, texts: Sequence[str]) -> bool:
        cells = sum(self.tally[text] for text in texts)
        return len(texts) <= _MOST_TYPOS and cells <= max(1, _RARE * self.tally.total())

    @cached_property
    def scores(self) -> Counter[float]:
        """The count of each number, if the answers are more than two and mostly numbers."""
        numbers = {self.column.number(text): count for text, count in self.answers.items()}
        scores = Counter({number: n for number, n in numbers.items() if number is not None})
        return scores if len(scores) > max(2, len(self.answers) / 2) else Counter()


def odd_rows(table: Table, nodes: Sequence[Coded]) -> list[Problem]:
    """Rows that are no observations: totals, or headings where the other rows hold codes."""
    if table.m < _FEWEST_TO_JUDGE:
        return []
    votes = np.zeros(table.m, int)
    for node in nodes:
        texts = _total(node)
        if node.is_binary:
            strays = set(node.strays) - set(node.non_answers)
            texts += [text for text in strays if node.tally[text] <= 2]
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


def _total(node: Coded) -> list[str]:
    """The token of the cell that holds the sum of the column's other cells, if one does."""
    if len(node.tally) <= 2 or not all(map(is_number, node.tally)):
        return []
    half = sum(float(text) * count for text, count in node.tally.items()) / 2
    largest = max(node.tally, key=float)
    return [largest] if node.tally[largest] == 1 and np.isclose(float(largest), half) else []


def uncoded_values(table: Table, nodes: Sequence[Coded]) -> list[Problem]:
    """The columns that are not binary, and the cells that are neither yes, no nor missing."""
    others = [node for node in nodes if not node.is_binary]
    binary = [node for node in nodes if node.is_binary]
    if not others:
        return list(_stray_cells(table, binary))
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
    return [*problems, *_stray_cells(table, variables)]


def _by_scale(nodes: Sequence[Coded], has_scores: bool) -> list[list[Coded]]:
    """Group the columns that seem to share a scale, since one choice settles them all."""
    measures = sum(len(node.scores) > _MOST_POINTS for node in nodes)
    groups: dict[Hashable, list[Coded]] = defaultdict(list)
    for node in nodes:
        if not node.scores:
            groups[frozenset(node.answers)].append(node)
        elif has_scores and measures > _MOST_MEASURES:
            groups[None].append(node)
        else:
            groups[node if len(node.scores) > _MOST_POINTS else min(node.scores)].append(node)
    return list(groups.values())


def _how_to_code(group: Sequence[Coded]) -> str:
    """Describe columns of one scale, with what each way to make them binary would give."""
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
        shares = [
            f"“{first.column.shown(text)}” ({count / answers.total():.0%})"
            for text, count in answers.most_common(_MOST_LEVELS)
        ]
        more = f" and {len(answers) - len(shares):,} more" * (len(answers) > len(shares))
        return (
            f"{subject} the values {', '.join(shares)}{more}. Say which are yes and which no, "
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
        f"{subject} {span}. With --cut {prefix}NUMBER, that number or more is yes. The share of "
        f"yes would be {cuts}. {missing}"
    )


def _lone_column(node: Coded, cells: Cells, codes: set[Code]) -> Problem:
    """A column that is unlike all others. Leaving it out is offered only where that is harmless.

    `cells` and `codes` are those of the binary columns.
    """
    text = _how_to_code([node])
    if identifiers.is_named_like_imputations(node.name):
        return Problem(
            f"column {node.name!r} seems to number imputed copies of one table, whose rows are not "
            "independent. Leave it out with --exclude, and see that a column that identifies the "
            "person gives the units (--units); or fit one copy, with --where NAME=1."
        )
    if problem := unopened_forms(node.column, cells):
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


def _is_a_question(node: Coded, codes: set[Code]) -> bool:
    """Whether it has two values, the other columns' two and a few more, or words such as never."""
    if len(node.answers) > _MOST_LEVELS:
        return False
    has_their_values = node.code in codes and node.code.no | node.code.yes <= node.answers.keys()
    is_graded = any(words.assent(answer) or words.is_degree(answer) for answer in node.answers)
    has_their_values &= len(node.strays) <= _MOST_TYPOS
    return len(node.answers) == 2 or has_their_values or (is_graded and not node.scores)


def _stray_cells(table: Table, variables: Sequence[Coded]) -> Iterator[Problem]:
    """One problem for each stray value, which names the first cell that holds it."""
    holders = defaultdict(list)
    for node in variables:
        for text in node.strays if node.is_binary else node.non_answers:
            holders[text].append(node)
    for text, nodes in holders.items():
        first = nodes[0]
        no, yes = first.code.spellings()
        is_score = first.code.cut is not None or not first.is_binary
        finding = f"{table.locate_value(first.column, text)} is "
        finding += "off the scale" if is_score else f"neither {no or 'no'} nor {yes or 'yes'}"
        cells = counted(sum(node.tally[text] for node in nodes), "cell")
        finding += f" ({cells} in {counted(len(nodes), 'column')})."
        if text not in first.non_answers:
            yield Problem(f"{finding} Correct it, or declare it with --yes, --no or --missing.")
            continue
        if text in first.code.doubtful:
            finding += " If it is a score, declare it with --yes or --no."
        remedy = Remedy("missing_values", first.column.shown(text))
        remedies = [remedy]
        if any(text in node.tally and node not in nodes for node in variables):  # a real answer
            remedies = [remedy._replace(column=node.name) for node in nodes]
        yield Problem(f"{finding} It may mark a missing cell.", remedies)


def clashing_numbers(inferred: Sequence[Coded]) -> Iterator[Problem]:
    """A number that would be yes in some columns and no in others."""
    codes = {node.code for node in inferred}
    if not {text for c in codes for text in c.yes} & {text for c in codes for text in c.no}:
        return
    meanings: dict[str, dict[int | None, list[Coded]]] = defaultdict(lambda: defaultdict(list))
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


def unmet_codes(nodes: Sequence[Coded], shared: Declared) -> Iterator[Problem]:
    """A yes or a no that occurs nowhere, while a column's coding is left to a guess."""
    guessed = next((node for node in nodes if node.code.needs_label), None)
    for side, codes in ("yes", shared.yes), ("no", shared.no - MISSING_MARKS):
        is_met = (node.column.spelled(codes) & node.column.counts.keys() for node in nodes)
        if guessed and codes and not any(is_met):
            yield Problem(
                f"no column holds {quoted(sorted(codes))}, which was given as {side}. Column "
                f"{guessed.name!r} has {quoted(map(guessed.column.shown, guessed.tally))}."
            )


def ticks_only(nodes: Sequence[Coded], m: int) -> Iterator[Problem]:
    """Most columns hold one value, besides a mark that was taken for missing."""
    ticked = [node for node in nodes if len(node.tally) == 1 and not node.strays]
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


def unopened_forms(status: Column, cells: Cells) -> Problem | None:
    """Rows without a yes that one value of `status` marks, as when empty forms export as zeros."""
    if not 2 <= len(status.counts) <= _MOST_LEVELS or cells.n < 2:
        return None
    is_blank = cells.row_sums() == 0
    has_answers = cells.row_gaps() < cells.n
    for text, count in status.counts.items():
        marked = status.holds([text])
        if count < _FEWEST_UNOPENED or not is_blank[marked].all() or not has_answers[marked].any():
            continue
        # A sum score's zero marks every such row, and is no reason to leave them out.
        share = is_blank[~marked].mean()
        is_status = share > 0 or identifiers.is_named_like_a_status(status.name)
        if is_status and share**count < _UNOPENED_LEVEL:
            others = [status.shown(other) for other in status.counts if other != text]
            return Problem(
                f"all {count:,} rows in which {status.name!r} is {status.shown(text)!r} have no "
                "yes at all, like forms that were never filled in. If they are, they would join "
                "every variable to every other; --exclude would keep them.",
                [Remedy("where", f"{status.name}={other}") for other in others],
            )
    return None


def empty_ending(table: Table, cells: Cells) -> Iterator[str]:
    """Warn of more rows without a yes at the table's end than chance would put there."""
    has_yes = cells.row_sums() > 0
    count = int(np.argmax(has_yes[::-1]))
    share = (cells.m - count - has_yes.sum() + 1) / (cells.m - count + 1)
    if share**count < _EMPTY_ENDING_LEVEL:
        yield (
            f"The last {count:,} rows are empty, and were read as all no. If they are left over "
            f"from a spreadsheet, add --exclude-rows {table.index[-count]}-{table.index[-1]}"
        )


def rows_as_variables(table: Table, ids: Sequence[Column], n: int) -> Iterator[str]:
    """Warn if the rows have names, and are fewer than the `n` variables."""
    if table.m >= n:
        return
    has_named_index = table.index.inferred_type == "string" and table.index.is_unique
    if has_named_index or any(not all(map(is_number, own.tally(MISSING_MARKS))) for own in ids):
        yield (
            f"The table has {table.m:,} named rows and {n:,} columns, and the columns were taken "
            "as the variables. If the rows are the variables, use --transpose."
        )


def unapplied_missing_codes(column: Column, shared: Declared, own: Declared) -> Iterator[str]:
    """Warn if a column that is no variable holds a shared missing code, outside its own range."""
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
