"""This module prints the notes and warnings of a running command."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

_COMPILING = "Compiling for this CPU, which takes some seconds. Later runs reuse it."


def announce_compilation() -> None:
    """Print a notice the first time that numba compiles a kernel during this command."""
    from numba.core import event

    class Listener(event.Listener):
        is_done = False

        def on_start(self, _: Any) -> None:
            if not self.is_done:
                self.is_done = True
                click.echo(_COMPILING, err=True)

        def on_end(self, _: Any) -> None:
            pass

    click.get_current_context().with_resource(event.install_listener("numba:compile", Listener()))


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each of Python's warnings once, without the line of code that raised it."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def tell(notes: list[str], cautions: list[str]) -> None:
    """Print the notes, and mark those that are among the `cautions` as warnings."""
    for note in notes:
        click.echo("Warning: " * (note in cautions) + note)
