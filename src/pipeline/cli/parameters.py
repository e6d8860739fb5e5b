"""The parts that the options of several commands are made of."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def together(*options: Callable) -> Callable:
    """Several decorators as one."""

    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user typed."""
    return {name: value for name, value in options.items() if value is not None}
