"""The look that all figures share, and saving them."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from pipeline.errors import require
from pipeline.io.storage import replacing
from pipeline.plots.fonts import font_families, warn_of_missing_glyphs

POINTS_PER_INCH = 72
PAGE_WIDTH = 490  # in points: a journal's two columns, or 173 mm

_SETTINGS: dict[Any, Any] = {
    # Users' names are plain text, whatever dollar signs or underscores they hold.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    # Text stays editable, and the same figure always gives the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "ising-select",
    "svg.image_inline": True,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 200,
}
_UNDATED: dict[str, dict[str, Any]] = {
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None, "Creator": None},
}


@contextmanager
def styled(texts: Iterable[str] = ()) -> Iterator[None]:
    """Apply the shared style inside the block, with fonts that can draw the user's `texts`."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        mpl.rcParams["font.family"] = font_families(texts)
        # `save` gives one warning in place of these.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def plain_text() -> dict[str, Any]:
    """Return the style's text properties, for ticks and titles that a user's axes already have."""
    return {"parse_math": False, "usetex": False, "family": mpl.rcParams["font.family"]}


def text_width(text: str) -> float:
    """Return the width of the text in points, at a font size of 1."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=1), False)[0]


@styled()
def save(figure: Figure, path: str | Path, creator: str | None = None) -> None:
    """Write the figure in the format of the path's suffix. `creator` goes into its metadata."""
    suffix = Path(path).suffix.lower()
    kinds = figure.canvas.get_supported_filetypes()
    require(suffix[1:] in kinds, f"{path} should end in .pdf, .svg or .png")
    metadata = _UNDATED.get(suffix, {}) | ({"Creator": creator} if creator else {})
    with replacing(path) as draft:
        figure.savefig(draft, metadata=metadata or None)
    if suffix != ".svg":
        warn_of_missing_glyphs(figure)
