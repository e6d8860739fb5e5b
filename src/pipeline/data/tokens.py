"""One spelling for each value, however it was typed."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import pandas as pd

MISSING_MARKS = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "null", "?", ".", "-", "–", "—", "#n/a", "<na>", "#null!")
)

# Three digits after a comma could be thousands, so they are not read as a number.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[+-]?\d+)?")
_LOOKALIKES = str.maketrans({"−": "-", "’": "'", "\u200b": None, "\ufeff": None, "\0": None})
_EXACT_DIGITS = 15  # that a float holds


class Labelled(str):
    """A value label of SPSS or Stata, which remembers the number that it stands for."""

    number: float


def token(value: Any) -> str:
    """Lower case and trimmed, with 1, 1.0, +1 and 1,0 all as "1", and "" for no value."""
    if type(value) is float and value == value:  # weights and covariates can have a million
        return _spell_number(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    return _spelling(str(value))


@lru_cache(2**12)
def _spelling(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    text = " ".join(text.strip().strip("\"'").casefold().split())
    is_long_id = len(text) > _EXACT_DIGITS and text.isdecimal()
    if is_number(text) and not is_long_id:
        return _spell_number(float(text.replace(",", ".")))
    return text


def _spell_number(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")  # the sum turns −0 into 0


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None
