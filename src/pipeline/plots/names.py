"""Users' names, made fit for a figure."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def one_line(name: object) -> str:
    """Without control characters, which would spoil an SVG file."""
    return _NOT_IN_XML.sub("\ufffd", " ".join(str(name).split()))


def shorten(name: object, length: int = 28) -> str:
    text = one_line(name)
    return text if len(text) <= length else text[: length - 1] + "…"


def short_label(label: object, length: int = 28) -> str:
    """Shorten a name, and keep the value that its label says is yes."""
    name, sign, yes = str(label).rpartition(" = ")
    ending = f" = {shorten(yes, length // 2)}"
    return shorten(name, length - len(ending)) + ending if sign else shorten(label, length)


def short_labels(labels: Sequence[str], length: int = 26) -> list[str]:
    """Long labels lose the words that all start with, and get the network figure's numbers."""
    if max(map(len, labels)) <= length:
        return [one_line(label) for label in labels]
    words = [label.split() for label in labels]
    by_place = zip(*(own[:-1] for own in words), strict=False)
    shared = len(list(takewhile(lambda place: len(set(place)) == 1, by_place)))
    return [
        f"{number} " + short_label("…" * bool(shared) + " ".join(own[shared:]), length - 3)
        for number, own in enumerate(words, 1)
    ]


def pair_label(first: str, second: str) -> str:
    """A name in a right-to-left script would pull the dash, and a number after it, into its run."""
    is_leftward = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in first)
    return first + "\N{LEFT-TO-RIGHT MARK}" * is_leftward + f" – {second}"
