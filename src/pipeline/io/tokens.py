"""A token is the normalised spelling of a cell, so that " Yes" equals "yes" and 1.0 equals 1."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pandas as pd

MISSING_MARKS = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "null", "?", ".", "-", "–", "—", "#n/a", "<na>", "#null!")
)

# 1,234 could be a little over one or over a thousand. Only the rest of its column can tell.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(rf"(?!{_AMBIGUOUS.pattern}$)[+-]?(\d+(\.\d*|,\d+)?|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_LOOKALIKES = str.maketrans({"−": "-", "’": "'", "\u200b": None, "\ufeff": None, "\0": None})
_EXACT_DIGITS = 15  # A float holds this many digits exactly.


class Labelled(str):
    """A value label of SPSS or Stata keeps the number that it stands for."""

    number: float


def token(value: Any) -> str:
    """Return the value as trimmed lower-case text. 1, 1.0, +1 and 1,0 give "1"; None gives ""."""
    if type(value) is float and value == value:  # This shortcut serves long columns of weights.
        return _spell_number(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    return _spelling(str(value))


def tokens_of(values: Sequence[Any]) -> list[str]:
    """Return a column's tokens. 1,234 becomes a number if other cells show what a comma means."""
    tokens = [token(value) for value in values]
    grouped = {text for text in tokens if "," in text and _GROUPED.fullmatch(text)}
    if not grouped:
        return tokens
    numbers = [str(value) for value, text in zip(values, tokens, strict=True) if is_number(text)]
    has_decimal_commas = any("," in number for number in numbers)
    has_thousands = any("." in number for number in numbers) or not all(map(is_ambiguous, grouped))
    if has_decimal_commas == has_thousands:
        return tokens
    mark = "." if has_decimal_commas else ""
    return [token(text.replace(",", mark)) if text in grouped else text for text in tokens]


def folded(name: object) -> str:
    """Return a name in a form that ignores letter case, spacing and Unicode composition."""
    text = unicodedata.normalize("NFKC", str(name)).translate(_LOOKALIKES)
    return " ".join(text.casefold().split())


@lru_cache(2**12)
def _spelling(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    text = " ".join(text.strip().strip("\"'").casefold().split())
    is_long_id = len(text) > _EXACT_DIGITS and text.isdecimal()
    if is_number(text) and not is_long_id:
        return _spell_number(float(text.replace(",", ".")))
    return text


def _spell_number(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")  # Adding zero turns −0 into 0.


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_fraction(text: str) -> bool:
    return "." in text and is_number(text)


def is_ambiguous(text: str) -> bool:
    """Return whether the token is a number whose comma could mark decimals or thousands."""
    return _AMBIGUOUS.fullmatch(text) is not None
