"""The look that all figures share, and saving them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from pipeline.data.storage import replacing

POSITIVE, NEGATIVE, MUTED = "#0173b2", "#d55e00", "#9a9a9a"

_SETTINGS = {
    "text.parse_math": False,  # users' names are text, whatever dollar signs they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "ising-select",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 200,
}
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None, "Creator": None}}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def shorten(name: object, length: int = 28) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= length else text[: length - 1] + "…"


@styled()
def save(figure: Figure, path: str | Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, metadata=_UNDATED.get(draft.suffix))


@styled()
def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=_UNDATED[".svg"])
    return "<svg" + text.getvalue().partition("<svg")[2]
