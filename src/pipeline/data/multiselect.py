"""Columns whose cells list the options that were ticked, as Google Forms and Qualtrics write."""

from collections import Counter

from pipeline.data import words
from pipeline.data.coding import Code, listed_options
from pipeline.data.columns import Column
from pipeline.data.request import Declared
from pipeline.data.tokens import is_number, token

_SEPARATORS = ";|,"
_FEWEST_OPTIONS = 2


def option_codes(column: Column, declared: Declared) -> dict[str, Code]:
    """A code for each option, by the name of its node; or none, if the column holds no lists.

    The evidence is that lists of different lengths combine the same few options. Phrases such as
    "Yes, often" and places such as "Paris, France" do not.
    """
    missing = declared.missing_marks
    if declared.is_own or not any(isinstance(value, str) for value in column.values):
        return {}
    cells = column.tally(missing)
    separator = next((mark for mark in _SEPARATORS if any(mark in text for text in cells)), None)
    if separator is None or any(map(is_number, cells)):
        return {}
    lists = [listed_options(text, separator) for text in cells]
    uses = Counter(option for options in lists for option in options)
    combined = [option for option, count in uses.items() if count > 1]
    has_any_length = len(set(map(len, lists))) > 1
    if not (has_any_length and len(combined) >= _FEWEST_OPTIONS and len(uses) < len(lists)):
        return {}
    alone = uses.keys() - combined
    nothing = {option for option in alone if words.assent(option) == -2}  # such as "None"
    non_answers = set(filter(words.is_non_answer, alone))
    if not nothing and "" not in declared.missing:  # an empty cell is then the way to tick nothing
        missing -= {""}
    spellings = {
        token(option): option.strip()
        for text in cells
        for option in column.shown(text).split(separator)
    }
    return {
        f"{column.name}: {spellings.get(option, option)}": Code(
            frozenset(), frozenset([option]), missing | non_answers, separator=separator
        )
        for option in sorted(uses.keys() - nothing - non_answers)
    }
