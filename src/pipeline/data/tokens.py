"""One spelling for each value, however it was typed."""

import re
from typing import Any

import pandas as pd

from pipeline.errors import InputError

MISSING_MARKS = frozenset(
    ("", "na", "n/a", "n.a.", "nan", "null", "?", ".", "-", "–", "—", "#n/a", "<na>")
)

# Three digits after a comma could be thousands, so they are not read as a number.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[+-]?\d+)?")


def token(value: Any) -> str:
    """Lower case and trimmed, with 1, 1.0, +1 and 1,0 all as "1", and "" for no value."""
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    text = str(value).strip().strip("\"'").strip().casefold().replace("−", "-")
    if _NUMBER.fullmatch(text):
        return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")
    return text


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def locate(table: pd.DataFrame, position: int) -> str:
    label = table.index[position]
    return f"row {position + 1} ({table.index.name or 'index'} {label})"


def numbers(table: pd.DataFrame, column: Any, *, small: bool = False) -> pd.Series:
    """A column of numbers, or an error at the first other cell. `small` ones have no thousands."""
    codes, values = pd.factorize(table[column], use_na_sentinel=False)
    texts = [token(str(value).replace(",", ".") if small else value) for value in values]
    for code, text in enumerate(texts):
        if not is_number(text):
            where = locate(table, int((codes == code).argmax()))
            raise InputError(
                f"{where}, column {column!r}: {values[code]!r} is not a number; write it like 0.25"
            )
    return pd.Series(texts).astype(float).take(codes).set_axis(table.index)


def drop_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    filled = pd.Series(False, table.index)
    for _, column in table.items():
        filled |= ~column.isin([value for value in column.unique() if not token(value)])
    return table[filled.to_numpy()]
