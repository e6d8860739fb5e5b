"""This module decides which values of each column mean yes, no and missing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.errors import InputError, require
from pipeline.io.table import Column, Table
from pipeline.io.tokens import MISSING_MARKS, is_number, token
from pipeline.preprocessing import words
from pipeline.preprocessing.advice import quoted
from pipeline.preprocessing.request import Declared
from pipeline.preprocessing.words import KNOWN_PAIRS, Pair
from pipeline.selection.cells import Cells
from pipeline.spins import Spins

_NOTHING: frozenset[str] = frozenset()
_MOST_CODES_NOTED = 12


def listed_options(text: str, separator: str) -> set[str]:
    """Return the tokens of the options that a cell of a multi-select column lists."""
    return set(map(token, text.split(separator))) - {""}


@dataclass(frozen=True)
class Code:
    """A code maps the tokens of one variable to yes, no or missing.

    With a `cut`, a number that is not listed is yes if it is at least the cut. With a `separator`,
    each cell is a list, and is yes if it includes the yes token.
    """

    no: frozenset[str]
    yes: frozenset[str]
    missing: frozenset[str] = MISSING_MARKS
    cut: float | None = None
    suspected_missing: frozenset[str] = _NOTHING  # These values are not dichotomised.
    separator: str = ""
    yes_as_typed: str = field(default="", compare=False)

    @classmethod
    def of(cls, pair: Sequence[str]) -> "Code":
        return cls(frozenset(pair[:-1]), frozenset(pair[-1:]))

    def spin(self, text: str) -> int | None:
        """Return 1 for yes, −1 for no, 0 for missing, and None for a token that is not covered."""
        if text in self.suspected_missing:
            return None
        if text in self.yes or text in self.no:
            return 1 if text in self.yes else -1
        if text in self.missing:
            return 0
        if self.separator:
            return 1 if self.yes <= listed_options(text, self.separator) else -1
        if self.cut is not None and is_number(text):
            return 1 if float(text) >= self.cut else -1
        return None

    def uncovered(self, column: Column) -> list[str]:
        """Return the column's tokens that this code does not cover."""
        return [text for text in column.counts if self.spin(text) is None]

    def spellings(self) -> Pair:
        """Return descriptions of the values that are no and of those that are yes."""
        if self.separator:
            return "not listed", "listed"
        no = sorted(self.no)
        yes = sorted(self.yes)
        if self.cut is not None:
            no.insert(0, f"below {token(self.cut)}")
            yes.insert(0, f"{token(self.cut)} or more")
        return " or ".join(no), " or ".join(yes)

    def condition(self) -> str:
        """Return the operator and value of a `where` condition that keeps the yes rows."""
        return f"={','.join(sorted(self.yes))}" if self.cut is None else f">={token(self.cut)}"

    @property
    def needs_label(self) -> bool:
        """Return whether a reader could not tell from the values which of them is yes."""
        is_pair = len(self.no) == len(self.yes) == 1 and self.cut is None
        return is_pair and not words.is_self_evident(*self.no, *self.yes)


@dataclass(frozen=True)
class Coding:
    """A coding gives each node's column position in the table, its name and its code."""

    positions: Sequence[int]
    names: Sequence[Hashable]
    codes: list[Code]

    def spellings(self, side: int) -> list[str]:
        """Return each node's description of no (side 0) or of yes (side 1)."""
        shown = {code: code.spellings()[side] for code in set(self.codes)}
        return [shown[code] for code in self.codes]

    def labels(self) -> list[str]:
        """Return the nodes' labels for figures, as in "sex = Male" where yes is not evident."""
        unclear = (code for code in set(self.codes) if code.needs_label)
        suffixes = {code: f" = {code.yes_as_typed or min(code.yes)}" for code in unclear}
        pairs = zip(self.names, self.codes, strict=True)
        return [f"{name}{suffixes.get(code, '')}" for name, code in pairs]

    def notes(self) -> Iterator[str]:
        """Yield sentences that say which values were taken as yes and no."""
        spellings = {code: code.spellings() for code in set(self.codes)}
        by_code = defaultdict(list)
        for name, code in zip(self.names, self.codes, strict=True):
            if (code.yes and code.no) or code.cut is not None:  # Constant columns are skipped.
                by_code[spellings[code]].append(name)
        for (no, yes), names in list(by_code.items())[:_MOST_CODES_NOTED]:
            where = "every column" if len(names) == len(self.names) else quoted(names)
            no, yes = (f"“{text}”" if text else "an empty cell" for text in (no, yes))
            yield f"In {where}, {yes} is yes (+1) and {no} is no (−1)."
        if len(by_code) > _MOST_CODES_NOTED:
            yield "The table of nodes has the codes of the other columns."


def require_coded(table: Table, column: Column, code: Code, context: str = "") -> None:
    """Raise an error that names the first cell that the code does not cover, if there is one."""
    for text in code.uncovered(column):
        no, yes = code.spellings()
        raise InputError(f"{table.locate_value(column, text)} is neither {no} nor {yes}{context}")


def pack_plain(numbers: Any) -> tuple[Cells, Code] | None:
    """Pack an array or a sparse matrix of 0/1 or ±1, in which NaN is missing, into bits.

    Return the cells and their code, or None if any other value occurs.
    """
    if sparse.issparse(numbers):
        if not (numbers.data == 1).all():
            return None
        return Cells(Spins.pack_sparse(numbers)), Code.of(("0", "1"))
    packed = Spins.pack_numbers(numbers)
    missing = None
    if packed is None and numbers.dtype.kind == "f" and (is_nan := np.isnan(numbers)).any():
        packed = Spins.pack_numbers(np.where(is_nan, 1, numbers))
        missing = Spins.pack(~is_nan)
    if packed is None:
        return None
    spins, lowest = packed
    if missing is not None:
        np.bitwise_or(spins.words, missing.words, out=spins.words)
    if numbers.dtype.kind == "b":
        return Cells(spins), Code.of(("false", "true"))
    return Cells(spins, missing=missing), Code.of((str(lowest if spins.words.any() else 0), "1"))


def pack_columns(columns: Sequence[Column], codes: Sequence[Code], m: int) -> Cells:
    """Pack the columns into bits. A value that its code does not cover counts as missing."""
    not_up = np.zeros((len(columns), -(-m // 8)), np.uint8)
    missing = np.zeros_like(not_up)
    for place, (column, code) in enumerate(zip(columns, codes, strict=True)):
        spins = column.expand(np.array([code.spin(text) or 0 for text in column.tokens], np.int8))
        not_up[place] = np.packbits(spins <= 0, bitorder="little")
        missing[place] = np.packbits(spins == 0, bitorder="little")
    return Cells(
        Spins.from_bytes(not_up, m), missing=Spins.from_bytes(missing, m) if missing.any() else None
    )


def infer_codes(columns: Sequence[Column], declarations: Sequence[Declared]) -> list[Code]:
    """Return the most plausible code of each column. `checks` reports any uncovered values."""
    has_signs = any("+" in column.counts for column in columns)
    signs = {"-"} if has_signs else _NOTHING  # Beside a plus, a dash means no and not missing.
    marks = [
        column.spelled(declared.missing_marks - (signs - declared.missing))
        for column, declared in zip(columns, declarations, strict=True)
    ]
    tallies = list(map(Column.tally, columns, marks))
    pairs = Counter(frozenset(tally) for tally in tallies if len(tally) == 2)
    ranked = [(count, _in_order(pair)) for pair, count in pairs.items()]
    ranked.sort(key=lambda item: (item[0], item[1] in KNOWN_PAIRS, item[1]))
    usual = ranked[-1][1] if ranked else _commonest_known(tallies)

    codes: list[Code] = []
    for column, tally, declared, missing in zip(columns, tallies, declarations, marks, strict=True):
        code = _by_cut(column, tally, declared) or _as_declared(column, tally, declared)
        code = code or _by_values(column, tally, usual, has_cut=declared.cut is not None)
        typed = column.shown(min(code.yes, default=""))
        codes.append(replace(code, missing=missing, yes_as_typed=typed))
    codes = _with_reserved_numbers(codes, columns, declarations)
    return _with_constants_aligned(codes, tallies, declarations)


def _commonest_known(tallies: Sequence[Counter[str]]) -> Pair | None:
    """Return the known no/yes pair that fills the most cells, or None if none occurs."""
    pooled: Counter[str] = Counter()
    for tally in tallies:
        pooled.update(tally)
    known = [pair for pair in KNOWN_PAIRS if pair[0] in pooled and pair[1] in pooled]
    return max(known, key=lambda pair: pooled[pair[0]] + pooled[pair[1]], default=None)


def _by_cut(column: Column, tally: Counter[str], declared: Declared) -> Code | None:
    """Return the code that dichotomises the column at the declared cut, or None if none applies.

    A cut that is shared by all columns does not apply to those with two values or without numbers.
    """
    if declared.cut is None:
        return None
    no, yes = (
        frozenset(code for code in codes if declared.is_own or not is_number(code))
        for codes in (declared.no, declared.yes)
    )
    values = set(tally) - no - yes
    if len(values) == 2 and not declared.is_own:
        return None
    cut = column.number(declared.cut)
    if declared.cut in column.order and cut is None:
        place = column.order.index(declared.cut)
        return Code(no | set(column.order[:place]), yes | set(column.order[place:]))
    has_numbers = any(column.number(text) is not None for text in values)
    require(
        cut is not None or not (has_numbers or declared.is_own),
        f"a cut must be a number, or a level of an ordered column; got {declared.cut!r}",
    )
    if cut is None or not has_numbers:
        require(
            not declared.is_own, f"column {column.name!r} has no numbers to cut; use yes and no"
        )
        return None
    labels = {text for text in values & set(column.label_numbers) if not words.is_nonresponse(text)}
    above = {text for text in labels if column.label_numbers[text] >= cut}
    return Code(no | (labels - above), yes | above, cut=cut)


def _as_declared(column: Column, tally: Counter[str], declared: Declared) -> Code | None:
    """Return the code with the declared yes and no, or None if they do not apply to the column.

    If only one of the two is declared, the commonest remaining answer is the other.
    """
    no = column.spelled(declared.no)
    yes = column.spelled(declared.yes)
    met = set(tally) & (no | yes)
    if not met and not (declared.is_own and (no or yes)):
        return None
    require(
        met or len(tally) < 2,
        f"column {column.name!r} never holds {' or '.join(sorted(no | yes))}",
    )
    rest = [text for text, _ in tally.most_common() if text not in met]
    if not any(map(is_number, met)):  # An empty cell or "maybe" may be declared beside 0 and 1.
        for pair in KNOWN_PAIRS:
            is_covered = set(rest) == set(pair) or (not yes and rest == [pair[0]] != ["1"])
            if is_covered and not (no and yes):
                return Code(no | {pair[0]}, yes | {pair[1]})
    suspected_missing = words.reserved_numbers(tally) if len(rest) > 1 else set()
    other = frozenset(
        [t for t in rest if t not in suspected_missing and not words.is_nonresponse(t)][:1]
    )
    return Code(no or other, yes or other)


def _by_values(column: Column, tally: Counter[str], usual: Pair | None, has_cut: bool) -> Code:
    """Return the code that the values suggest. `usual` is the commonest pair in the table."""
    values = set(tally)
    stated = words.stated_order(values) if len(values) == 2 else None
    if len(column.order) == 2 and not (stated and min(map(words.polarity, stated)) < 0):
        return Code.of(column.order)
    if stated:
        return Code.of(stated)
    if len(values) == 2 and values <= column.label_numbers.keys() and _are_two_answers(values):
        return Code.of(_in_order(values, column.label_numbers))
    if len(values) == 2 and has_cut and all(map(is_number, values)):
        return Code.of(_in_order(values))
    if len(values) > 1 and values <= words.NO_SPELLINGS | words.YES_SPELLINGS:
        return Code(words.NO_SPELLINGS & values, words.YES_SPELLINGS & values)
    if usual and values <= set(usual):
        return Code.of(usual)
    for pair in KNOWN_PAIRS:
        if values <= set(pair):
            return Code.of(pair)
    known = _commonest_known([tally])
    if usual and values & set(usual) and (set(usual) <= values or not known):
        is_own_pair = len(values) == 2 and usual not in KNOWN_PAIRS
        if not is_own_pair:  # A column of 1 and 9 in a table of 0 and 1 takes the table's code.
            return Code.of(usual)
    if known:
        return Code.of(known)
    if len(values) == 2 and _are_two_answers(values):
        return Code.of(_in_order(values, column.label_numbers))
    answers = [text for text, _ in tally.most_common() if not words.is_nonresponse(text)][:2]
    if len(answers) == 2:
        return Code.of(_in_order(answers, column.label_numbers))
    is_no = all(words.polarity(text) < 0 for text in answers)
    return Code(frozenset(answers), _NOTHING) if is_no else Code.of(answers)


def _are_two_answers(values: Collection[str]) -> bool:
    """Return whether both values are answers, as "Don't know" is beside "Know" but not "Yes"."""
    answers = [text for text in values if not words.is_nonresponse(text)]
    return len(answers) == 2 or any(not (is_number(t) or words.polarity(t)) for t in answers)


def _in_order(values: Collection[str], label_numbers: dict[str, float] | None = None) -> Pair:
    """Order two values as no and yes: by their meaning, or else by number or by alphabet."""

    def rank(text: str) -> tuple[bool, bool, bool, float, str]:
        number = (label_numbers or {}).get(text, float(text) if is_number(text) else np.inf)
        return text != "0", not words.is_nonresponse(text), words.polarity(text) > 0, number, text

    no, yes = sorted(values, key=rank)
    return words.stated_order(values) or (no, yes)


def _with_reserved_numbers(
    codes: list[Code], columns: Sequence[Column], declarations: Sequence[Declared]
) -> list[Code]:
    """Return the codes with numbers off the scale, such as 99 or −1, marked as suspect.

    Such a number is not dichotomised unless the user declares it as yes or no. Columns that share a
    cut are assumed to share a scale.
    """
    scales = defaultdict(list)
    for place, code in enumerate(codes):
        if code.cut is not None:
            scales[place if declarations[place].is_own else None].append(place)
    for places in scales.values():
        numbers: set[str] = set()
        for place in places:
            labels = columns[place].label_numbers
            tally = columns[place].tally(codes[place].missing)
            numbers.update(token(labels[text]) if text in labels else text for text in tally)
        reserved = frozenset(words.reserved_numbers(numbers))
        for place in places if reserved else ():
            column, declared = columns[place], declarations[place]
            known = column.spelled(declared.yes | declared.no) | codes[place].missing
            codes[place] = replace(codes[place], suspected_missing=column.spelled(reserved) - known)
    return codes


def _with_constants_aligned(
    codes: list[Code], tallies: list[Counter[str]], declarations: Sequence[Declared]
) -> list[Code]:
    """Return the codes, with each constant column coded like other columns that hold its value."""
    shown = Counter(code for code, tally in zip(codes, tallies, strict=True) if len(tally) > 1)
    code_of_token = {
        text: code for code, _ in shown.most_common()[::-1] for text in code.no | code.yes
    }
    for place, (tally, declared) in enumerate(zip(tallies, declarations, strict=True)):
        if len(tally) == 1 and codes[place].cut is None and not declared.is_own:
            (text,) = tally
            codes[place] = replace(
                code_of_token.get(text, codes[place]), missing=codes[place].missing
            )
    return codes
