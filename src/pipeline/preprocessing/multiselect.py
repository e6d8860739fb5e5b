"""This module expands multi-select columns, whose cells list the options that were ticked."""

from collections import Counter

from pipeline.io.table import Column
from pipeline.io.tokens import is_number, token
from pipeline.preprocessing import words
from pipeline.preprocessing.coding import Code, listed_options
from pipeline.preprocessing.request import Declared

_SEPARATORS = ",;|"
_LEAST_LISTED = 0.1  # Lists fill this proportion of the cells. Others may hold free text.


def option_codes(column: Column, declared: Declared) -> dict[str, Code]:
    """Return a code for each option by its node's name, or nothing if the column has no lists."""
    if declared.is_own or not any(isinstance(value, str) for value in column.values):
        return {}
    missing = declared.missing_marks
    cells = column.tally(missing)
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in text for text in cells))
    if not any(separator in text for text in cells) or any(map(is_number, cells)):
        return {}
    lists = {text: listed_options(text, separator) for text in cells}
    uses = Counter(option for options in lists.values() for option in options)
    combined = {option for option, count in uses.items() if count > 1}
    if not _are_combinations([text for text in cells if lists[text] <= combined], lists, cells):
        return {}

    alone = uses.keys() - combined
    nothing = {option for option in alone if words.polarity(option) == -2}  # "None" is one.
    nonresponses = set(filter(words.is_nonresponse, alone))
    written_in = {option for text in cells if cells[text] == 1 for option in lists[text] & alone}
    if not nothing and "" not in declared.missing:  # An empty cell then ticks nothing.
        missing -= {""}
    spellings = {
        token(option): option.strip()
        for text in cells
        for option in column.shown(text).split(separator)
    }
    return {
        f"{column.name}: {spellings.get(option, option)}": Code(
            frozenset(), frozenset([option]), missing | nonresponses, separator=separator
        )
        for option in sorted(uses.keys() - nothing - nonresponses - written_in)
    }


def _are_combinations(texts: list[str], lists: dict[str, set[str]], cells: Counter[str]) -> bool:
    """Return whether the lists differ in length, outnumber their options and fill many cells.

    Phrases such as "Yes, often", places such as "Paris, France" and free text fail that test.
    """
    options = {option for text in texts for option in lists[text]}
    lengths = {len(lists[text]) for text in texts}
    rows = sum(cells[text] for text in texts)
    return len(lengths) > 1 and len(texts) > len(options) and rows > _LEAST_LISTED * cells.total()
