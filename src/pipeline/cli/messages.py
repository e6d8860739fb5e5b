"""What commands say while they work."""

from typing import Any

import click


def announce_compilation() -> None:
    """Say so, once, if a kernel turns out not to be in the cache."""
    from numba.core import event

    class Announcer(event.Listener):
        told = False

        def on_start(self, _: Any) -> None:
            if not self.told:
                click.echo(
                    "Compiling for this CPU, for up to half a minute. Later runs reuse it.",
                    err=True,
                )
            self.told = True

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


def tell(notes: list[str], cautions: list[str]) -> None:
    for note in notes:
        click.echo("Warning: " * (note in cautions) + note)
