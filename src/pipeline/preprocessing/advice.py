"""This module reports a table's problems in one message, with options that the user can paste."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.errors import InputError
from pipeline.specs.options import EVERY_COLUMN, TableOptions

_MOST_PROBLEMS = 30  # A message describes this many problems, but its remedies cover all.


class Remedy(NamedTuple):
    """A remedy is a value that the user can add to an option to resolve a problem.

    A remedy never makes a scientific choice, such as where to cut a score or which answer is yes.
    For those, a problem's text shows what each choice would do.
    """

    option: str
    value: str
    column: str = EVERY_COLUMN  # A code can apply to one column only.


@dataclass(frozen=True)
class Problem:
    """A problem is a reason to stop reading a table, with any remedies for it."""

    text: str
    remedies: Sequence[Remedy] = ()


def quoted(names: Iterable[Any], most: int = 12) -> str:
    """Return the first `most` names in quotation marks, and the number of any others."""
    shown = [f"“{name}”" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def counted(number: int, noun: str) -> str:
    """Return the number with the noun, in the plural if need be."""
    return f"{number:,} {noun}" + "s" * int(number != 1)


def refusal(problems: Sequence[Problem], options: TableOptions) -> InputError:
    """Return an error that lists the problems, and their remedies for Python and the command."""
    lines = [problem.text for problem in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"and {len(problems) - _MOST_PROBLEMS:,} more like these.")
    if len(lines) > 1:
        lines = [f"{len(problems):,} things need a decision.", *(f"- {line}" for line in lines)]
    if remedies := [remedy for problem in problems for remedy in problem.remedies]:
        keywords = _as_keywords(remedies, options)
        lines += [
            f"If these are what you mean, set in Python or the config: {keywords}",
            "or add to the command:",
            f"  {as_flags(remedies)}",
        ]
    return InputError("\n".join(lines))


def _grouped(remedies: Iterable[Remedy]) -> dict[tuple[str, str], list[str]]:
    """Return the remedies' values by option and column."""
    values: dict[tuple[str, str], list[str]] = {}
    for option, value, column in dict.fromkeys(remedies):
        values.setdefault((option, column), []).append(value)
    return values


def _as_keywords(remedies: Iterable[Remedy], options: TableOptions) -> str:
    """Format the remedies as Python keywords, which include the values that were already given."""
    keywords: dict[str, Any] = {}
    for (option, column), values in _grouped(remedies).items():
        given = keywords.get(option, getattr(options, option))
        if isinstance(given, dict):
            codes = {name: list(own) for name, own in given.items()}
            keywords[option] = codes | {column: [*codes.get(column, []), *values]}
        else:
            keywords[option] = [*given, *values] if isinstance(given, tuple) else values[0]
    for option, value in keywords.items():
        if isinstance(value, dict) and list(value) == [EVERY_COLUMN]:
            keywords[option] = value[EVERY_COLUMN]
    return ", ".join(f"{option}={value!r}" for option, value in keywords.items())


def as_flags(remedies: Iterable[Remedy]) -> str:
    """Format the remedies as command-line options."""
    flags = []
    for (option, column), values in _grouped(remedies).items():
        flag = "--missing" if option == "missing_values" else f"--{option.replace('_', '-')}"
        if option not in ("counts", "where"):  # These two options do not take lists.
            prefix = "" if column == EVERY_COLUMN else f"{_in_a_list(column)}="
            values = [prefix + ",".join(map(_in_a_list, values))]
        flags += [f"{flag} {_for_a_shell(value)}" for value in values]
    return " ".join(flags)


def _in_a_list(item: str) -> str:
    return '"' + item.replace('"', '""') + '"' if re.search('[,="\n]', item) else item


def _for_a_shell(text: str) -> str:
    """Quote the text for a shell, with double quotes where they are safe, for Windows' sake."""
    posix = shlex.quote(text)
    is_safe = text and not re.search(r'["$`\\!%]', text)
    return f'"{text}"' if posix != text and is_safe else posix
