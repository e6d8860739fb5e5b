"""This module finds the column names in a file's first rows, and the row where the data begin."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.errors import require
from pipeline.io.tokens import MISSING_MARKS, is_number, token

Rows = Sequence[Sequence[str]]  # These are a file's first rows, including titles and names.

HEAD = 200  # The header is looked for in this many rows.
_MOST_COMPARED = 300  # This many columns are enough to judge a row.
_MOST_CODES = 3  # A binary column has codes for no, yes and missing.
_MOST_DISTINCT = 0.7  # A column with a higher proportion of distinct values holds ids or measures.
_MOST_TIERS = 3  # A header has at most this many rows, and they may repeat each other.
_FEW_ROWS = 10  # In a file this short, any value that recurs counts as data.
_COMMENT = re.compile(r"#(?! of |\s*$|\d|null!|n/a)\s*", re.IGNORECASE)


class Header(NamedTuple):
    """The header occupies the rows at `places`, and the data begin at row `first`, from 0."""

    names: list[str]  # The list is empty if the file has no header.
    places: list[int]
    first: int


def locate_header(rows: Rows, lines: Sequence[int] | None, header_has: str | None) -> Header:
    """Return the header on the given `lines`, or in the row with `header_has`, or by inference."""
    if lines is None:
        return _find_header(rows) if header_has is None else _header_with(rows, header_has)
    require(max(lines, default=0) < len(rows), "it has no rows below that header")
    return _header_at(rows, [line - 1 for line in lines]) if lines else Header([], [], 0)


def _header_at(rows: Rows, places: Sequence[int]) -> Header:
    """Return the header in the rows at `places`. The first non-empty cell names each column."""
    width = max(len(rows[place]) for place in places)
    padded = [_padded(_uncommented(rows[place]), width) for place in places]
    names = [next(filter(str.strip, cells), "") for cells in zip(*padded, strict=True)]
    return Header(names, sorted(places), max(places) + 1)


def _header_with(rows: Rows, name: str) -> Header:
    """Return the first row that has a cell with this name as the header."""
    found = [place for place, row in enumerate(rows) if name in map(token, _uncommented(row))]
    require(found, f"it needs a header row with a column named {name!r}")
    return _header_at(rows, found[:1])


def _find_header(rows: Rows) -> Header:
    """Infer the header: the values of data repeat down a column, and names and titles do not."""
    head = _Head(rows)
    require(head.widest > 1, "it holds no table of two or more columns")
    full = [place for place, row in enumerate(head.cells) if _filled(row) == head.widest]
    first = next((place for place in range(len(rows)) if head.is_data(place)), None)
    if first is None:  # No value repeats, so the first full row is taken as the header.
        return _header_at(rows, full[:1])
    above = [place for place in range(first) if _filled(head.cells[place]) > 1]
    if above and above[-1] == first - 1 and head.is_second_tier(first):
        return _two_tiers(rows, first - 1)
    if head.is_ticked_with_names(first) and not any(place in full for place in above):
        return _header_at(rows, [first])
    if len(above) > 1 and above[-2] == above[-1] - 1 and head.is_second_tier(above[-1]):
        return _two_tiers(rows, above[-2])

    fitting = [p for p in above if head.widest <= 2 * _filled(head.cells[p]) and head.fits(p)]
    plain = [place for place in fitting if not _COMMENT.match(rows[place][0])]
    block = plain[-1:] or fitting[-1:]
    while block and block[0] - 1 in plain:
        block.insert(0, block[0] - 1)
    if not block:
        return Header([], [], first)
    best = max(block, key=head.names_in)
    header = _header_at(rows, [best])
    return header._replace(places=block[block.index(best) :], first=block[-1] + 1)


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _padded(row: Sequence[str], width: int) -> list[str]:
    return [*row, *[""] * (width - len(row))]


def _uncommented(row: Sequence[str]) -> Sequence[str]:
    """Return the row without the # that NumPy and others put before the names."""
    if row and (mark := _COMMENT.match(row[0])):
        return [row[0][mark.end() :], *row[1:]]
    return row


def _two_tiers(rows: Rows, top: int) -> Header:
    """Return a header of two rows, in which a question spans the options that are below it."""
    width = max(len(rows[top]), len(rows[top + 1]))
    questions = _padded(rows[top], width + 1)
    options = _padded(rows[top + 1], width)
    uses = Counter(options)
    names = []
    question = ""
    for place, option in enumerate(options):
        question = questions[place] or question
        is_spanned = not questions[place] or (place + 1 < width and not questions[place + 1])
        if not (option and is_spanned):
            names.append(questions[place] or option)
        else:
            names.append(option if uses[option] == 1 else f"{question} {option}")
    return Header(names, [top, top + 1], top + 2)


class _Head:
    """This holds a file's first rows as tokens, with summaries of each column.

    Attributes
    ----------
    lengths : each row's number of cells; `length` is the commonest.
    widest : the most filled cells of any row.
    tallies : the counts of each column's tokens; `last` has the last row of each token.
    repeating : the columns whose values repeat, as those of data do.
    """

    def __init__(self, rows: Rows) -> None:
        self.lengths = [len(row) for row in rows]
        width = min(max(self.lengths, default=0), _MOST_COMPARED)
        tokens = {cell: token(cell) for cell in set().union(*(row[:width] for row in rows))}
        self.cells = [_padded([tokens[cell] for cell in row[:width]], width) for row in rows]
        lengths = Counter(n for n, row in zip(self.lengths, self.cells, strict=True) if any(row))
        self.length = max(lengths, key=lambda length: (lengths[length], length), default=0)
        self.widest = min(max(map(_filled, self.cells), default=0), self.length)
        columns = list(zip(*self.cells, strict=True))
        self.tallies = [Counter(filter(None, column)) for column in columns]
        self.last = [{cell: place for place, cell in enumerate(column)} for column in columns]
        self.repeating = [j for j, tally in enumerate(self.tallies) if len(tally) < tally.total()]
        coded = [j for j, own in enumerate(self.tallies) if len(own) < _MOST_DISTINCT * own.total()]
        self.repeating = coded or self.repeating
        self.slack = _MOST_TIERS - 1 if len(rows) > _FEW_ROWS else 0

    def names_in(self, place: int) -> tuple[int, int]:
        """Return how many different names the row has, and how many of them are not numbers."""
        names = set(self.cells[place]) - MISSING_MARKS
        return len(names), sum(not is_number(name) for name in names)

    def fits(self, place: int) -> bool:
        """Return whether the row has at most as many cells as the data. A title may have more."""
        return _filled(self.cells[place]) <= self.length

    def _recurs(self, place: int, j: int) -> bool:
        """Return whether this row's value in column j occurs again further down."""
        return self.last[j][self.cells[place][j]] > place + self.slack

    def is_data(self, place: int) -> bool:
        """Return whether the row looks like an observation rather than a title or a header."""
        row = self.cells[place]
        judged = [j for j in self.repeating if row[j]]
        if not judged or abs(self.lengths[place] - self.length) > 1:
            return False
        recurring = sum(self._recurs(place, j) for j in judged)
        is_below_names = place > 0 and 2 * _filled(self.cells[place - 1]) > self.widest
        if all(is_number(row[j]) or row[j] in MISSING_MARKS for j in judged):
            if self._is_title(place, recurring):
                return False
            return is_below_names or not self._is_numbering(place, judged, recurring)
        return recurring > (0 if is_below_names else len(judged) / 2)

    def _is_title(self, place: int, recurring: int) -> bool:
        row = self.cells[place]
        return not recurring and 2 * _filled(row) <= self.widest

    def _is_numbering(self, place: int, judged: list[int], recurring: int) -> bool:
        """Return whether the row names the columns by numbers, such as 0, 1, 2 or years."""
        texts = [self.cells[place][j] for j in judged]
        if not (len(set(texts)) == len(texts) > 2 and all(map(is_number, texts))):
            return False
        is_rising = texts == sorted(texts, key=float)
        if is_rising:
            return recurring < len(texts)
        is_over_codes = all(len(self.tallies[j]) <= _MOST_CODES + 1 for j in judged)
        return is_over_codes and 2 * recurring <= len(texts)

    def is_ticked_with_names(self, place: int) -> bool:
        """Return whether the row names checkbox columns, whose ticked cells repeat that name."""
        row = self.cells[place]
        names = [row[j] for j in self.repeating]
        are_words = all(name and not is_number(name) for name in names)
        is_echoed = all(len(self.tallies[j]) <= 2 for j in self.repeating)
        ticks = sum(row[j] == self.tallies[j].most_common(1)[0][0] for j in self.repeating)
        is_distinct = len(set(names)) == len(names) == ticks > 1
        is_empty = (not later[j] for later in self.cells[place:] for j in self.repeating)
        return are_words and is_echoed and is_distinct and any(is_empty)

    def is_second_tier(self, place: int) -> bool:
        """Return whether the row is a header's second row, which fills the blanks of the first."""
        top = self.cells[place - 1]
        row = self.cells[place]
        start = next(j for j, cell in enumerate(top) if cell)
        blank = [j for j in range(start, len(top)) if not top[j] and self.tallies[j]]
        if not blank or not all(row[j] and not is_number(row[j]) for j in blank):
            return False
        below = [later for later in self.cells[place + 1 :] if any(later)]
        return any(
            top[j] and not row[j] and all(later[j] for later in below) for j in range(len(top))
        )
