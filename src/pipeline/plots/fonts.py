"""Fonts for names in scripts that matplotlib's own font lacks, such as Chinese or Hindi."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def font_families(texts: Iterable[str]) -> list[str]:
    """Return the current font families, and then installed ones for characters that they lack."""
    families = list(mpl.rcParams["font.family"])
    lacking = _lacking("".join(texts), families)
    return [*families, *_fallbacks(lacking)] if lacking else families


def warn_of_missing_glyphs(figure: Figure) -> None:
    """Warn once for the whole figure, where matplotlib would warn of each character."""
    lacking = {
        character
        for text in figure.findobj(Text)
        if not text.get_text().isascii()
        for character in _lacking(text.get_text(), text.get_fontfamily())
    }
    if lacking:
        warnings.warn(
            f"No installed font has characters such as “{min(lacking)}”, so PNG and PDF figures "
            "show boxes in their place. Install a font for that script, such as one of the Noto "
            "family. Reports and SVG files use the fonts of the program that shows them.",
            stacklevel=2,
        )


def _lacking(text: str, families: list[str]) -> frozenset[str]:
    lacking = frozenset(filter(str.isprintable, text))
    for family in families:
        font_file = font_manager.findfont(font_manager.FontProperties(family=[family]))
        lacking -= _covered(font_file, lacking)
    return lacking


def _covered(font_file: str, characters: frozenset[str]) -> set[str]:
    font = font_manager.get_font(font_file)
    return {character for character in characters if font.get_char_index(ord(character))}


@cache
def _fallbacks(characters: frozenset[str]) -> list[str]:
    """Find and register installed fonts that have these characters, and return their families.

    It searches the system, since matplotlib's cached list omits fonts that were installed later.
    """
    families = []
    sans_first = sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, path))
    for path in sans_first:
        # A font that matplotlib cannot read or scale, such as one of coloured emoji, is skipped.
        with suppress(OSError, RuntimeError):
            font = font_manager.ttfFontProperty(font_manager.get_font(path))
            is_regular = font.style == "normal" and font.weight in (400, "normal")
            is_placeholder = "LastResort" in path  # macOS's font of boxes claims every character.
            if is_regular and not is_placeholder and (covered := _covered(path, characters)):
                font_manager.fontManager.addfont(path)
                families.append(font.name)
                characters -= covered
    return families
