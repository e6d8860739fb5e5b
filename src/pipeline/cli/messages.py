"""What commands say while they work."""

from collections.abc import Callable
from typing import Any

import click

_COMPILING = "Compiling for this CPU, which takes some seconds. Later runs reuse it."


def on_first_compilation(action: Callable[[], object]) -> None:
    """Do it once, if a kernel turns out not to be in the cache before this command ends."""
    from numba.core import event

    class Listener(event.Listener):
        is_done = False

        def on_start(self, _: Any) -> None:
            if not self.is_done:
                self.is_done = True
                action()

        def on_end(self, _: Any) -> None:
            pass

    click.get_current_context().with_resource(event.install_listener("numba:compile", Listener()))


def announce_compilation() -> None:
    on_first_compilation(lambda: click.echo(_COMPILING, err=True))


def tell(notes: list[str], cautions: list[str]) -> None:
    for note in notes:
        click.echo("Warning: " * (note in cautions) + note)
