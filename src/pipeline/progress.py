"""Long steps show progress bars if their outermost caller has turned them on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm.auto import tqdm

_QUIET_SECONDS = 2  # By default, a step that ends sooner shows no bar.
_wanted: ContextVar[bool | None] = ContextVar("progress", default=False)


@contextmanager
def showing_progress(wanted: bool | None) -> Iterator[None]:
    """Turn progress bars on or off in this block and thread. None shows them on terminals only."""
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[tqdm]:
    """Yield a progress bar, and hide the bars of any steps that are nested in the block."""
    wanted = _wanted.get()
    hidden = None if wanted is None else not wanted
    delay = 0 if wanted else _QUIET_SECONDS
    bar = tqdm(
        desc=description, total=total, unit=" steps", disable=hidden, delay=delay, leave=False
    )
    with bar, showing_progress(False):
        yield bar
