"""This module matches the names, codes and conditions in a user's options with a table."""

import operator
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError, require
from pipeline.io.table import Table
from pipeline.io.tokens import MISSING_MARKS, folded, is_number, token
from pipeline.preprocessing.advice import Problem, quoted, refusal
from pipeline.specs.options import EVERY_COLUMN, FitOptions, TableOptions

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATOR = re.compile(r"[!<>=]=|[<>=]")
_SPAN = re.compile(r"(\d+)-(\d+)")


@dataclass(frozen=True)
class Declared:
    """These are the tokens that the user declared for a column. They override any inference."""

    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    cut: str | None = None
    is_own: bool = False  # It is true if yes, no or the cut was given for this column by name.

    def __post_init__(self) -> None:
        for code in (self.yes & self.no) | ((self.yes | self.no) & self.missing):
            raise InputError(f"the code {code!r} is declared with two meanings")

    @property
    def missing_marks(self) -> frozenset[str]:
        """Return all tokens that mark a missing value, whether by default or by declaration."""
        return (MISSING_MARKS | self.missing) - self.yes - self.no


class Condition(NamedTuple):
    """A condition of `where` compares the column at `position` with a value."""

    position: int
    sign: str
    value: str


class Request:
    """A request resolves the user's options against one table.

    Its methods identify columns by position. Unknown names are collected, so that one error can
    report them all.
    """

    def __init__(self, table: Table, options: TableOptions) -> None:
        self.table = table
        self.options = options
        self._unknown: list[str] = []

    @cached_property
    def _places(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """Return the columns' positions by exact name, and by folded name."""
        exact = defaultdict(list)
        loose = defaultdict(list)
        for position, name in enumerate(self.table.names):
            exact[str(name)].append(position)
            loose[folded(name)].append(position)
        return dict(exact), dict(loose)

    def find(self, name: str) -> list[int]:
        """Return the columns with this name. Without an exact match, compare folded names."""
        exact, loose = self._places
        return exact.get(name) or loose.get(folded(name), [])

    def matching(self, name: str) -> list[int]:
        """Return the columns with this name, or else those that match it with * as a wildcard."""
        if self.find(name) or "*" not in name:
            return self.find(name)
        pattern = re.compile(".*".join(map(re.escape, folded(name).split("*"))))
        names = map(folded, self.table.names)
        return [position for position, own in enumerate(names) if pattern.fullmatch(own)]

    def named(self, names: Iterable[str]) -> list[int]:
        """Return the columns that match any of the names, and remember the unknown names."""
        found = {name: self.matching(name) for name in names}
        self._unknown += [name for name, positions in found.items() if not positions]
        return [position for positions in found.values() for position in positions]

    def one(self, name: str) -> int:
        """Return the position of the only column with this name, or raise an error."""
        if not self.find(name):
            self._unknown.append(name)
            self.require_known()
        require(len(self.find(name)) == 1, f"two columns are named {name!r}; rename one")
        return self.find(name)[0]

    def require_known(self) -> None:
        """Raise one error for all the unknown names so far."""
        problems = [
            Problem(f"there is no column {name!r}; {self._hint(name)}")
            for name in dict.fromkeys(self._unknown)
        ]
        if problems:
            raise refusal(problems, self.options)

    def _hint(self, name: str) -> str:
        if all(map(self.find, name.split(","))):
            return (
                "give several columns as a list, or in the command with commas and no spaces. The "
                "units, strata and weights take one column each: to cross two, combine "
                "them first"
            )
        close = get_close_matches(name, self._places[0], n=1)
        if close:
            return f"did you mean {close[0]!r}?"
        return f"the columns are {quoted(self.table.names, 20)}"

    def _by_column(self, codes: Mapping[str, Collection[str]]) -> dict[int | None, frozenset[str]]:
        """Return the codes as tokens by column position. The key None holds the shared codes."""
        tokens: dict[int | None, frozenset[str]] = defaultdict(frozenset)
        for name, own in codes.items():
            for position in [None] if name == EVERY_COLUMN else self.named([name]):
                tokens[position] |= set(map(token, own))
        for code in codes.get(EVERY_COLUMN, ()):
            name, sign, value = code.partition("=")
            require(
                not (sign and self.find(name)),
                f"give the codes of one column as a dictionary: { ({name: value}) }, not {code!r}",
            )
        return dict(tokens)

    @cached_property
    def _codes(self) -> list[dict[int | None, frozenset[str]]]:
        options = self.options
        cuts = {name: [cut] for name, cut in options.cut.items()}
        given = (options.yes, options.no, options.missing_values, cuts)
        return [self._by_column(codes) for codes in given]

    @cached_property
    def coded(self) -> set[int]:
        """Return the columns that have their own yes, no or cut."""
        yes, no, _, cuts = self._codes
        return {position for position in (*yes, *no, *cuts) if position is not None}

    @cached_property
    def strata(self) -> list[int]:
        """Return a list with the column of the strata, or an empty list."""
        return [self.one(self.options.strata)] if self.options.strata else []

    @cached_property
    def chosen(self) -> set[int]:
        """Return the columns that the option `columns` names."""
        return set(self.named(self.options.columns))

    def own(self, position: int | None) -> Declared:
        """Return the codes that were given for this column by name, or for None the shared ones."""
        yes, no, missing, cuts = (codes.get(position, frozenset()) for codes in self._codes)
        require(len(cuts) < 2, f"a column takes one cut; got {quoted(sorted(cuts))}")
        return Declared(yes, no, missing, next(iter(cuts), None), position in self.coded)

    @cached_property
    def shared(self) -> Declared:
        """Return the codes that were given for all variables. Other columns do not use them."""
        return self.own(None)

    def declared(self, position: int) -> Declared:
        """Return a variable's own codes, with the shared codes that those do not override."""
        shared = self.shared
        if not any(position in codes for codes in self._codes):
            return shared
        own = self.own(position)
        taken = own.yes | own.no | own.missing
        missing = own.missing | (shared.missing - taken)
        if own.is_own:
            no = own.no | ((shared.no & MISSING_MARKS) - taken)
            return Declared(own.yes, no, missing, own.cut, is_own=True)
        return Declared(shared.yes - taken, shared.no - taken, missing, shared.cut)

    @cached_property
    def _conditions(self) -> list[list[Condition]]:
        """Parse `where` into lists of alternatives. A row must meet one from every list."""
        alternatives: dict[Hashable, list[Condition]] = defaultdict(list)
        for entry in self.options.where:
            parts = entry.split("|")
            is_union = all(self._signs_after_a_name(part) for part in parts)
            conditions = [self._condition(part) for part in (parts if is_union else [entry])]
            # No cell equals two values, so several equalities for one column are alternatives.
            is_equality = len(conditions) == 1 and conditions[0].sign == "="
            alternatives[conditions[0].position if is_equality else entry] += conditions
        return list(alternatives.values())

    def _signs_after_a_name(self, text: str) -> list[re.Match[str]]:
        return [sign for sign in _OPERATOR.finditer(text) if self.find(text[: sign.start()])]

    def _condition(self, text: str) -> Condition:
        signs = self._signs_after_a_name(text) or list(_OPERATOR.finditer(text))
        require(signs, f"where needs a condition like site=A or age>=18; got {text!r}")
        name, sign, value = text[: signs[0].start()], signs[0][0], text[signs[0].end() :]
        return Condition(self.one(name.strip()), sign.replace("==", "="), value)

    @cached_property
    def filters(self) -> set[int]:
        """Return the columns that `where` uses, unless they are also named as variables."""
        used = {condition.position for own in self._conditions for condition in own}
        return used - self.chosen - self.coded

    @cached_property
    def _excluded(self) -> dict[str, np.ndarray]:
        """Return an (M,) mask of the rows that each entry of `exclude_rows` refers to."""
        if not self.options.exclude_rows:
            return {}
        index = self.table.index
        labels = index.map(str)
        excluded = {}
        for entry in self.options.exclude_rows:
            excluded[entry] = labels == entry
            if (span := _SPAN.fullmatch(entry)) and index.inferred_type == "integer":
                excluded[entry] = (index >= int(span[1])) & (index <= int(span[2]))
        return excluded

    def unmatched_rows(self) -> Iterator[str]:
        """Yield a warning if an entry of `exclude_rows` matches no row.

        For a file, this is an error instead. In Python the table may be a subset of the rows, as in
        cross-validation.
        """
        if unmatched := [entry for entry, rows in self._excluded.items() if not rows.any()]:
            text = f"no row has the {self.table.index.name or 'index'} {quoted(unmatched)}"
            require(not isinstance(self.options, FitOptions), text)
            yield f"exclude_rows had nothing to leave out, since {text}."

    def rows(self) -> np.ndarray:
        """Return an (M,) mask of the rows that `where` and `exclude_rows` keep."""
        kept = np.ones(self.table.m, bool)
        for is_meant in self._excluded.values():
            kept &= ~is_meant
        for alternatives in self._conditions:
            kept &= np.any([self._meeting(*condition) for condition in alternatives], axis=0)
        require(
            kept.any(),
            f"no row is left where {' and '.join(self.options.where)}. A missing cell meets no "
            "condition, unless that asks for it, as NAME= does for empty cells",
        )
        return kept

    def _meeting(self, position: int, sign: str, value: str) -> np.ndarray:
        """Return an (M,) mask of the rows that meet a condition.

        A missing value is neither above, below nor different from any value.
        """
        column = self.table.column(position)
        declared = self.own(position) if position in self.filters else self.declared(position)
        missing = column.spelled(declared.missing_marks)
        if sign in _COMPARISONS:
            require(is_number(token(value)), f"{sign} needs a number; got {quoted([value])}")
            others = [text for text in column.tally(missing) if column.number(text) is None]
            require(
                not others,
                f"column {column.name!r} holds {quoted(others, 3)}, not only numbers. Declare a "
                "missing value there with --missing NAME=VALUE",
            )
            numbers = np.where(column.holds(missing), np.nan, column.numbers())
            return _COMPARISONS[sign](numbers, float(token(value)))
        is_one = token(value) in column.counts and not is_number(token(value))
        wanted = column.spelled(frozenset(map(token, [value] if is_one else value.split(","))))
        absent = sorted(wanted - set(column.counts))
        require(
            not absent,
            f"column {column.name!r} never holds {quoted(absent)}; its values are "
            f"{quoted(map(column.shown, column.counts))}",
        )
        return column.holds(wanted) if sign == "=" else ~column.holds(wanted | missing)
