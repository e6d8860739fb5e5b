"""Which value of each column means yes, which no, and which that the cell is missing."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.tokens import MISSING_MARKS, is_number, locate, token
from pipeline.errors import InputError, require

Code = tuple[frozenset[str], frozenset[str]]  # the spellings of no, and of yes

_NUMERIC_PAIRS = (("0", "1"), ("-1", "1"), ("1", "2"))
_KNOWN_PAIRS = (
    *_NUMERIC_PAIRS, ("n", "y"), ("no", "yes"), ("false", "true"), ("f", "t"), ("-", "+"),
    ("nay", "yea"), ("absent", "present"), ("off", "on"), ("wrong", "right"), ("low", "high"),
    ("negative", "positive"), ("none", "any"), ("none", "some"), ("fail", "pass"), ("down", "up"),
    ("control", "case"), ("never", "ever"), ("nein", "ja"), ("falsch", "wahr"), ("non", "oui"),
    ("faux", "vrai"),
)  # fmt: skip
_NEGATIONS = ("un", "in", "dis", "non", "non-", "no ", "not ")
_COUNT_NAME = re.compile(r"(.*[\W_])?(n|counts?|freq|frequency|weights?|wt)")
_ID_NAME = re.compile(r"(.*[\W_])?id|index|row|case|name|subject|participant|respondent|unnamed: 0")


@dataclass(frozen=True)
class Declared:
    """The codes that the user gave. They come before anything that would be inferred."""

    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()

    @classmethod
    def of(cls, yes: Any, no: Any, missing: Any) -> "Declared":
        declared = cls(*(frozenset(map(token, as_list(codes))) for codes in (yes, no, missing)))
        for code, count in Counter([*declared.yes, *declared.no, *declared.missing]).items():
            require(count == 1, f"the code {code!r} is declared with two meanings")
        return declared

    @property
    def gaps(self) -> frozenset[str]:
        return (MISSING_MARKS | self.missing) - self.yes - self.no


@dataclass(frozen=True)
class Coding:
    """How the columns at `positions` of a table become ±1, with 0 for a missing cell."""

    positions: list[int]
    names: list[Hashable]
    codes: list[Code]
    gaps: frozenset[str]
    ids: list[Hashable]  # columns that were set aside because they identify rows

    def apply(self, table: pd.DataFrame) -> np.ndarray:
        if (
            len(set(self.codes)) == 1
            and (plain := _encode_plain(table, self.positions, self.codes[0], self.gaps))
            is not None
        ):
            return plain
        cells = np.empty((len(self.positions), len(table)), np.int8)
        for out, position, code in zip(cells, self.positions, self.codes, strict=True):
            column = _Column(table, position)
            spins = (
                dict.fromkeys(self.gaps, 0) | dict.fromkeys(code[0], -1) | dict.fromkeys(code[1], 1)
            )
            column.require_within(spins, code)
            out[:] = np.array([spins[text] for text in column.tokens], np.int8)[column.indices]
        return np.ascontiguousarray(cells.T)

    def spellings(self, side: int) -> list[str]:
        """Of no (0) or yes (1), for each column."""
        shown = {code: " or ".join(sorted(code[side])) for code in set(self.codes)}
        return [shown[code] for code in self.codes]


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def encode(
    table: pd.DataFrame, declared: Declared, columns: Any = None, exclude: Any = None
) -> tuple[np.ndarray, Coding]:
    """Infer the coding of the chosen columns, and apply it."""
    positions, labels = _choose(table, as_list(columns), as_list(exclude)), table.columns.tolist()
    if not (declared.yes or declared.no):
        for pair in _NUMERIC_PAIRS:
            cells = _encode_plain(table, positions, _code(pair), declared.gaps)
            if cells is not None:
                names = [labels[position] for position in positions]
                return cells, Coding(
                    positions, names, [_code(pair)] * len(names), declared.gaps, []
                )

    read, gaps = {position: _Column(table, position) for position in positions}, declared.gaps
    if any("+" in column.tokens for column in read.values()):
        gaps -= {"-"} - declared.missing
    tallies = {position: column.tally(gaps) for position, column in read.items()}
    ids = [j for j in positions if columns is None and _is_id(labels[j], tallies[j])]
    positions = [position for position in positions if position not in ids]
    pairs = Counter(_ordered(tallies[j]) for j in positions if len(tallies[j]) == 2)
    usual = max(pairs, key=lambda pair: (pairs[pair], pair in _KNOWN_PAIRS, pair), default=None)
    codes = [_infer(tallies[j], read[j].order, usual, declared) for j in positions]
    coding = Coding(
        positions, [labels[j] for j in positions], codes, gaps, [labels[j] for j in ids]
    )
    return coding.apply(table), coding


def _choose(table: pd.DataFrame, columns: list[Any], exclude: list[Any]) -> list[int]:
    labels = table.columns
    for name in columns + exclude:
        require(name in labels, f"there is no column {name!r}; the columns are {_some(labels)}")
    kept = ~labels.isin(exclude) & (labels.isin(columns) if columns else True)
    repeated = labels[kept][labels[kept].duplicated()]
    require(not len(repeated), f"two columns are named {_some(repeated)}; give each its own name")
    return np.flatnonzero(kept).tolist()


def _some(names: Sequence[Any]) -> str:
    return ", ".join(map(repr, list(names[:8]))) + (", …" if len(names) > 8 else "")


def _encode_plain(
    table: pd.DataFrame, positions: list[int], code: Code, gaps: frozenset[str]
) -> np.ndarray | None:
    """All at once, for a table of numbers that holds nothing but this pair and NaN."""
    texts = [*code[0], *code[1]]
    if (
        len(texts) != 2
        or len(code[0]) != 1
        or not all(map(is_number, texts))
        or gaps & set(texts)
        or "" not in gaps
    ):
        return None
    chosen = table if len(positions) == table.shape[1] else table.iloc[:, positions]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(chosen.dtypes)):
        return None
    values, (no, yes) = (
        chosen.to_numpy(),
        (int(text) if text.lstrip("-").isdigit() else float(text) for text in texts),
    )
    cells = (values == yes).view(np.int8) - (values == no).view(np.int8)
    gap_count = np.count_nonzero(np.isnan(values)) if values.dtype.kind == "f" else 0
    return (
        np.ascontiguousarray(cells) if np.count_nonzero(cells) + gap_count == cells.size else None
    )


class _Column:
    def __init__(self, table: pd.DataFrame, position: int) -> None:
        self.table, self.name = table, table.columns[position : position + 1].tolist()[0]
        try:
            self.indices, values = pd.factorize(table.iloc[:, position], use_na_sentinel=False)
        except TypeError as error:
            raise InputError(
                f"column {self.name!r} holds lists or other nested values; exclude it"
            ) from error
        self.indices = self.indices.astype(np.min_scalar_type(len(values)))
        self.values = values.tolist()
        is_ordered = getattr(values.dtype, "ordered", False)
        self.order = [token(value) for value in values.categories] if is_ordered else []
        self.tokens = [token(value) for value in self.values]

    def tally(self, gaps: frozenset[str]) -> Counter[str]:
        tally: Counter[str] = Counter()
        for text, count in zip(self.tokens, np.bincount(self.indices).tolist(), strict=True):
            if text not in gaps:
                tally[text] += count
        return tally

    def require_within(self, allowed: dict[str, int], code: Code) -> None:
        for index, text in enumerate(self.tokens):
            if text not in allowed:
                where = locate(self.table, int(np.argmax(self.indices == index)))
                no, yes = (" or ".join(sorted(side)) or "no" for side in code)
                raise InputError(
                    f"{where}, column {self.name!r}: the value {self.values[index]!r} is neither "
                    f"{no} nor {yes}. If it marks a missing cell, declare it: --missing {text} "
                    "(missing_values in Python and the config). If the column is not binary, leave "
                    "it out with --exclude, or name it with --counts or --weights."
                )


def _is_id(name: Hashable, tally: Counter[str]) -> bool:
    if len(tally) > 2 and _ID_NAME.fullmatch(str(name).casefold()):
        return True
    is_measured = all(map(is_number, tally)) and any("." in text for text in tally)
    is_measured = is_measured or _COUNT_NAME.fullmatch(str(name).casefold()) is not None
    return len(tally) >= 5 and len(tally) >= 0.95 * tally.total() and not is_measured


def _ordered(values: Iterable[str]) -> tuple[str, ...]:
    """No, then yes: as known, by a negating prefix, or else by number or by alphabet."""
    values = set(values)
    known = next((pair for pair in _KNOWN_PAIRS if set(pair) == values), None)
    ordered = tuple(sorted(values, key=float if all(map(is_number, values)) else str))
    is_negated = any(ordered[-1] == prefix + ordered[0] for prefix in _NEGATIONS if ordered)
    return known or (ordered[::-1] if is_negated else ordered)


def _code(pair: Sequence[str]) -> Code:
    return frozenset(pair[:-1]), frozenset(pair[-1:])


def _infer(
    tally: Counter[str], order: list[str], usual: tuple[str, ...] | None, declared: Declared
) -> Code:
    """The column's coding. Values that it leaves out are errors, which `apply` reports."""
    values = set(tally)
    if values & (declared.yes | declared.no):
        other = frozenset(
            [text for text, _ in tally.most_common() if text not in declared.yes | declared.no][:1]
        )
        return declared.no or other, declared.yes or other
    if len(order) == 2:
        return _code(order)
    if usual and values <= set(usual):
        return _code(usual)
    for pair in _KNOWN_PAIRS:
        if values <= set(pair):
            return _code(pair)
    if usual and values & set(usual):  # such as 1 and 9 in a table of 0 and 1
        return _code(usual)
    known = [pair for pair in _KNOWN_PAIRS if set(pair) <= values]
    if known:
        return _code(max(known, key=lambda pair: tally[pair[0]] + tally[pair[1]]))
    return _code(_ordered(text for text, _ in tally.most_common(2)))
