"""This module reads the columns that are not variables: covariates, groups and weights."""

import numpy as np

from pipeline.errors import InputError
from pipeline.io.table import Column, Table
from pipeline.io.tokens import is_ambiguous, is_number, token
from pipeline.preprocessing import words
from pipeline.preprocessing.coding import infer_codes, require_coded
from pipeline.preprocessing.request import Declared
from pipeline.specs.options import CovariateKind

MOST_PLAIN_LEVELS = 12  # A covariate with at most this many values is categorical by default.
_LARGEST = 1e30  # Statistics packages write numbers beyond this for a missing value.


def side_values(
    table: Table, column: Column, declared: Declared, kind: CovariateKind | None
) -> np.ndarray:
    """Return the (M,) values of a covariate or a column of groups.

    Numbers are floats, with NaN for a missing value. Categories are text, with None.
    """
    if declared.is_own:
        return _dichotomised(table, column, declared)
    missing = column.spelled(declared.missing_marks)
    if kind == "category" or (kind is None and not _holds_numbers(column, missing)):
        pairs = zip(column.tokens, column.levels, strict=True)
        levels = [None if text in missing else level for text, level in pairs]
        return column.expand(np.array(levels, object))
    numbers = np.where(column.holds(missing), np.nan, _up_to_a_factor(column, missing))
    is_faulty = ~(np.abs(numbers) < _LARGEST) & ~column.holds(missing)
    is_faulty |= column.holds(set(filter(words.is_nonresponse, column.label_numbers)) - missing)
    if is_faulty.any():
        text = _token_at(column, is_faulty)
        raise InputError(
            f"{table.locate_value(column, text)} {_fault(text)}. Correct it, or declare it missing "
            "with --missing NAME=VALUE. If the column holds categories, use --covariates "
            "NAME=category"
        )
    return numbers


def _holds_numbers(column: Column, missing: frozenset[str]) -> bool:
    """Return whether all values are numbers or, if there are many values, most cells are."""
    tally = column.tally(missing)
    if len(tally) <= MOST_PLAIN_LEVELS:
        return all(map(is_number, tally))
    cells = sum(count for text, count in tally.items() if is_number(text) or is_ambiguous(text))
    return 2 * cells > tally.total()


def _dichotomised(table: Table, column: Column, declared: Declared) -> np.ndarray:
    """Return the (M,) categories that the column's own cut, or its own yes and no, define."""
    (code,) = infer_codes([column], [declared])
    require_coded(table, column, code)
    no, yes = code.spellings()
    if code.cut is not None:  # These names sort in the order of the numbers.
        no, yes = f"below {token(code.cut)}", f"from {token(code.cut)} up"
    levels: dict[int | None, str] = {-1: no, 1: yes}
    return column.expand(np.array([levels.get(code.spin(text)) for text in column.tokens], object))


def column_weights(table: Table, column: Column, kept: np.ndarray, are_counts: bool) -> np.ndarray:
    """Return a column as (M,) non-negative weights, which are 0 outside the `kept` rows."""
    numbers = column.numbers() if are_counts else _up_to_a_factor(column, frozenset([""]))
    weights = np.where(kept, numbers, 0)
    if (is_faulty := ~(np.isfinite(weights) & (weights >= 0))).any():
        text = _token_at(column, is_faulty)
        raise InputError(
            f"{table.locate_value(column, text)} {_fault(text)}; a weight must be 0 or more, and "
            "written like 0.25"
        )
    return weights


def _up_to_a_factor(column: Column, missing: frozenset[str]) -> np.ndarray:
    """Return a column as (M,) floats, for a use in which their scale does not matter.

    If every cell is written like 1,234, then reading the comma as a decimal mark or as a thousands
    separator changes only the scale.
    """
    if not all(map(is_ambiguous, column.tally(missing))):
        return column.numbers()
    texts = ["nan" if not is_ambiguous(text) else text.replace(",", ".") for text in column.tokens]
    return column.expand(np.array(texts, float))


def _token_at(column: Column, is_faulty: np.ndarray) -> str:
    return token(column.cell(int(is_faulty.argmax())))


def _fault(text: str) -> str:
    """Return the end of a message that says why a token is not a usable number."""
    if is_ambiguous(text):
        return f"could be {text.replace(',', '.')} or {text.replace(',', '')}"
    return "is out of range" if is_number(text) else "is not a number"
