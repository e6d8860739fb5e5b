"""The colours that all figures share."""

from collections.abc import Iterable

POSITIVE = "#0173b2"  # this blue and this orange are from seaborn's colour-blind palette
NEGATIVE = "#d55e00"
MUTED = "#9a9a9a"
INK = "#333333"
PALE_INK = "#666666"


def sign_colours(values: Iterable[float]) -> list[str]:
    return [POSITIVE if value > 0 else NEGATIVE for value in values]
