"""How problems with a table are put to the user: in one message, with options to paste."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipeline.errors import InputError
from pipeline.specs.options import EVERY_COLUMN, TableOptions

_MOST_PROBLEMS = 30  # that are spelled out; the options to paste cover all


class Remedy(NamedTuple):
    """A value to add to an option.

    A remedy never makes a scientific choice, such as where to cut a score or which answer is yes.
    For those, a problem's text shows what each choice would do.
    """

    option: str
    value: str
    column: str = EVERY_COLUMN  # the one that a code is for


@dataclass(frozen=True)
class Problem:
    text: str
    remedies: Sequence[Remedy] = ()


def quoted(names: Iterable[Any], most: int = 12) -> str:
    shown = [f"“{name}”" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * int(number != 1)


def refusal(problems: Sequence[Problem], options: TableOptions) -> InputError:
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
    """The values, by option and column."""
    values: dict[tuple[str, str], list[str]] = {}
    for option, value, column in dict.fromkeys(remedies):
        values.setdefault((option, column), []).append(value)
    return values


def _as_keywords(remedies: Iterable[Remedy], options: TableOptions) -> str:
    """A keyword replaces the value that was given before, so that value is repeated in it."""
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
    flags = []
    for (option, column), values in _grouped(remedies).items():
        flag = "--missing" if option == "missing_values" else f"--{option.replace('_', '-')}"
        if option not in ("counts", "where"):  # which do not take lists
            prefix = "" if column == EVERY_COLUMN else f"{_in_a_list(column)}="
            values = [prefix + ",".join(map(_in_a_list, values))]
        flags += [f"{flag} {_for_a_shell(value)}" for value in values]
    return " ".join(flags)


def _in_a_list(item: str) -> str:
    return '"' + item.replace('"', '""') + '"' if re.search('[,="\n]', item) else item


def _for_a_shell(text: str) -> str:
    """Quote the text, with double quotes where they are safe, since Windows knows no others."""
    posix = shlex.quote(text)
    is_safe = text and not re.search(r'["$`\\!%]', text)
    return f'"{text}"' if posix != text and is_safe else posix
