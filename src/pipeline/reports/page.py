"""Filling in the files in `templates`. The pages are self-contained, and extend page.html."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from pipeline import __version__
from pipeline.preprocessing.advice import counted


def render(template: str, **values: Any) -> str:
    """Fill in a template. All values are escaped, unless they are `Markup`."""
    return _environment().get_template(template).render(version=__version__, **values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "counted": counted,
        "number": _number,
        "interval": _interval,
        "thousands": "{:,}".format,
    }
    return environment


def _number(value: float, digits: int = 2) -> str:
    return "–" if value != value else f"{value:z.{digits}f}".replace("-", "−")


def _interval(ends: tuple[float, float]) -> str:
    low, high = ends
    return (
        "–"
        if low != low
        else f"{_number(low)}\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}{_number(high)}"
    )
