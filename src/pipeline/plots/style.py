"""The look that all of matplotlib's figures share, and saving them."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from pipeline.data.storage import replacing
from pipeline.errors import require

POINTS_PER_INCH = 72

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


@lru_cache(1024)
def text_width(text: str) -> float:
    """At size 1."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=1), False)[0]


@styled()
def save(figure: Figure, path: str | Path) -> None:
    kinds = figure.canvas.get_supported_filetypes()
    require(Path(path).suffix[1:].lower() in kinds, f"{path} should end in .pdf, .svg or .png")
    with replacing(path) as draft:
        figure.savefig(draft, metadata=_UNDATED.get(draft.suffix))


@styled()
def in_all_formats(figure: Figure) -> dict[str, bytes]:
    """By suffix. The SVG lacks the XML prologue, so that it can stand in a page as it is."""
    files = {}
    for suffix in "svg", "png", "pdf":
        content = io.BytesIO()
        figure.savefig(content, format=suffix, metadata=_UNDATED.get(f".{suffix}"))
        files[suffix] = content.getvalue()
    return files | {"svg": files["svg"][files["svg"].index(b"<svg") :]}
