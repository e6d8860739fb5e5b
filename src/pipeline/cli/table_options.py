"""The options that say how to read a table, and how to group and draw its nodes."""

import csv
from collections.abc import Callable, Sequence
from typing import Any

import click

from pipeline.cli.parameters import together


def _pieces(text: str) -> list[str]:
    return [piece.strip() for piece in next(csv.reader([text], skipinitialspace=True)) or [""]]


def _split_names(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str] | None:
    return [piece for value in values for piece in _pieces(value)] or None


def _split_codes(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str] | None:
    """Each value is `1,2`, `a=1,b=2`, or `a,b=1,2`, in which both columns take both codes."""
    entries = []
    for value in values:
        names, sign, codes = value.partition("=")
        pieces = _pieces(value)
        if not sign or all("=" in piece for piece in pieces):
            entries += pieces
        else:
            entries += [f"{names}={code}" for code in _pieces(codes)]
    return entries or None


def _names_option(*names: str, help: str, metavar: str = "NAMES") -> Callable:
    return click.option(*names, multiple=True, callback=_split_names, metavar=metavar, help=help)


def _codes_option(*names: str, help: str, metavar: str = "[NAME=]CODES") -> Callable:
    return click.option(*names, multiple=True, callback=_split_codes, metavar=metavar, help=help)


table_options = together(
    _codes_option("--yes", help="Values that mean yes, separated by commas; NAME= for one column."),
    _codes_option("--no", help="Values that mean no."),
    _codes_option(
        "--missing",
        "missing_values",
        help="Values that mark a missing cell, besides empty, NA and ?.",
    ),
    _codes_option(
        "--cut", metavar="[NAME=]NUMBER", help="For scores and counts: yes is this or more."
    ),
    _names_option("--columns", help="Use only these columns."),
    _names_option("--exclude", help="Leave out these columns."),
    click.option(
        "--where",
        multiple=True,
        callback=lambda context, option, values: values or None,
        metavar="CONDITION",
        help="Use only rows that meet it, such as site=A,B or 'age>=18'.",
    ),
    _names_option("--exclude-rows", metavar="LINES", help="Leave out the rows on these lines."),
    click.option(
        "--drop-incomplete",
        "missing",
        flag_value="drop",
        default=None,
        help="Use complete rows only.",
    ),
    click.option(
        "--counts", metavar="NAME", help="A column that says how often each row occurred."
    ),
    click.option("--weights", metavar="NAME", help="A column of survey weights."),
    click.option(
        "--units",
        metavar="NAME",
        help="A column that says whose row it is, or none.  [default: an id that repeats]",
    ),
    click.option(
        "--min-sum",
        type=int,
        help="The least number of yeses that a row needed to be in the table.",
    ),
    click.option("--transpose", is_flag=True, default=None, help="The rows are the variables."),
    click.option(
        "--header",
        metavar="LINES",
        help="The header's line, as 3 or 1-3, or none.  [default: found]",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--encoding", metavar="NAME", help="Of text that is not Unicode or Western, as cp1251."
    ),
)


def _word_file_or_pairs(_: click.Context, option: click.Parameter, values: Sequence[str]) -> Any:
    """One word or file; or `NAME=VALUE` for each, where a group's value is a list."""
    if len(values) == 1 and "=" not in values[0]:
        return values[0]
    pairs: dict[str, Any] = {}
    for value in values:
        name, sign, text = (part.strip() for part in value.partition("="))
        if not (sign and name):
            raise click.BadParameter(f"each of several should be NAME=VALUE; got {value!r}")
        if option.name == "labels":
            pairs[name] = text
            continue
        for piece in _pieces(text):
            if "=" in piece:  # the next group, as in A=a1,a2,B=b1
                name, piece = (part.strip() for part in piece.split("=", 1))
            pairs.setdefault(name, []).append(piece)
    return pairs or None


node_options = together(
    click.option(
        "--node-groups",
        multiple=True,
        callback=_word_file_or_pairs,
        metavar="GROUPS",
        help="For colours and bridges: prefix (the letters that a name starts with), communities, "
        "a file with the columns node and group, or for each group 'Mood=sad,guilt' or 'Mood=M*'.",
    ),
    click.option(
        "--labels",
        multiple=True,
        callback=_word_file_or_pairs,
        metavar="LABELS",
        help="For the legend: a file with the columns node and label, or for each 'A1=Its text'.",
    ),
    click.option(
        "--layout",
        metavar="LAYOUT",
        help="An earlier fit's folder, a file with the columns node, x and y, or circle.",
    ),
)

row_options = together(
    _names_option(
        "--covariates",
        help="Columns of numbers or categories that shift the fields, and are not nodes.",
    ),
    click.option(
        "--time-series/--no-time-series",
        default=None,
        help="Whether the rows follow each other in time.  [default: as the rows show]",
    ),
)
