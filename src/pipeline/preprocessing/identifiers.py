"""This module recognises identifiers, weights and status columns by their names and values.

A name alone never makes a column an identifier; its values must fit too.
"""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np

from pipeline.io.table import Column
from pipeline.io.tokens import MISSING_MARKS, is_number

_PERSON = (
    r"(participant|subject|subj|respondent|patient|person|individual|user|animal|mouse|record|case)"
)
_PERSON_NAME = re.compile(rf"{_PERSON}( ?(id|no|nr|num|number|code))?|id|[psu]id|ppt")
_UNIT_NAME = re.compile(rf"{_PERSON_NAME.pattern}|(.* )?(id|uuid|identifier)|id .*")
_ROW_NAME = re.compile(r"index|row|name|unnamed 0")
_COUNT_NAME = re.compile(r"(.* )?(n|counts?|freq|frequency)")
_WEIGHT_NAME = re.compile(r"(.* )?(p?weights?|wt|wgt)")
_IMPUTATION_NAME = re.compile(r"imp|imputation( (no|nr|num|number))?|mi m|mj")
_STATUS_NAME = re.compile(r"complete|finished|status|progress|consent", re.IGNORECASE)
_FEWEST_IDS = 5  # A column with fewer distinct values could be a rating scale.
_FEWEST_UNITS = 10
_NEARLY_ALL = 0.95
_LONGEST_COUNT = 6  # Numbers that have more digits than this, and all equally many, are ids.
_WIDEST_STEP = 10  # Increasing numbers are ids if their mean step is smaller than this.


def _words(name: Hashable) -> str:
    """Return the name in lower-case words: RespondentID and respondent_id give "respondent id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)))).lower()


def is_named_like_a_unit(name: Hashable) -> bool:
    return _UNIT_NAME.fullmatch(_words(name)) is not None


def is_named_like_a_person(name: Hashable) -> bool:
    return _PERSON_NAME.fullmatch(_words(name)) is not None


def is_named_like_counts(name: Hashable) -> bool:
    return _COUNT_NAME.fullmatch(_words(name)) is not None


def is_named_like_weights(name: Hashable) -> bool:
    return _WEIGHT_NAME.fullmatch(_words(name)) is not None


def is_named_like_imputations(name: Hashable) -> bool:
    return _IMPUTATION_NAME.fullmatch(_words(name)) is not None


def is_named_like_a_status(name: Hashable) -> bool:
    return _STATUS_NAME.search(str(name)) is not None


def _has_many_values(tally: Counter[str]) -> bool:
    """Return whether there are more values than a scale has, and no two fill most of the cells."""
    commonest = sum(count for _, count in tally.most_common(2))
    return len(tally) >= _FEWEST_UNITS and 2 * commonest < tally.total()


def comes_in_runs(column: Column) -> bool:
    """Return whether the column has many values, each in one run of rows, as clusters often do."""
    groups = column.groups()
    runs = 1 + np.count_nonzero(groups[1:] != groups[:-1])
    is_many = runs >= _FEWEST_UNITS or is_named_like_a_person(column.name)
    return is_many and runs == len(np.unique(groups)) < column.m


def identifies_units(column: Column) -> bool:
    """Return whether the column is named like an id and has many values, some of which repeat."""
    if not is_named_like_a_unit(column.name):
        return False
    tally = column.tally(MISSING_MARKS)
    return _has_many_values(tally) and len(tally) < tally.total()


def identifies_rows(column: Column, has_cut: bool = False) -> bool:
    """Return whether the column holds labels or serial numbers, rather than counts or measures."""
    if len(column.counts) <= 2:
        return False
    tally = column.tally(MISSING_MARKS)
    if is_named_like_a_unit(column.name) or _ROW_NAME.fullmatch(_words(column.name)):
        return _has_many_values(tally) or len(tally) == tally.total() > 2
    if len(tally) < max(_FEWEST_IDS, _NEARLY_ALL * tally.total()):
        return False
    if 2 * sum(map(is_number, tally)) < len(tally):
        return True
    is_weight = is_named_like_counts(column.name) or is_named_like_weights(column.name)
    whole = [int(text) for text in tally if text.isdecimal()]
    if is_weight or len(whole) < _NEARLY_ALL * len(tally):
        return False
    is_serial = max(whole) - min(whole) < 2 * len(whole)
    is_fixed_width = len(str(min(whole))) == len(str(max(whole))) > _LONGEST_COUNT
    is_rising = whole == sorted(whole) and max(whole) - min(whole) < _WIDEST_STEP * len(whole)
    return is_serial or (not has_cut and (is_fixed_width or is_rising))
