"""A list in the config is an axis, and a section with lists stands for every combination."""

from itertools import product
from math import floor, log, prod
from typing import Any

from pipeline.errors import InputError, require
from pipeline.specs.spec import LARGEST_NUMBER, as_number

MOST_POINTS = 10_000
_LEAST_FACTOR = 1.1  # below it, values that are rounded to two digits would repeat
_ROUNDING = 1e-9  # lets a range include an end that it misses only by rounding


def is_axis(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, dict) and "from" in value)


def values_of(value: Any) -> list[Any]:
    """Return the values of a list, a range or a single value, as a list.

    >>> values_of({"from": 100, "to": 1000, "factor": 2})
    [100.0, 200.0, 400.0, 800.0]
    """
    if not is_axis(value):
        return [value]
    return _range(value) if isinstance(value, dict) else list(value)


def combinations(section: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a copy of the section, with single values, for each combination of its axes."""
    values = {}
    for key, value in section.items():
        try:
            values[key] = values_of(value)
            require(values[key], "the list is empty")
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    count = prod(map(len, values.values()))
    require(count <= MOST_POINTS, f"{count:,} combinations are past the limit of {MOST_POINTS:,}")
    return [dict(zip(values, point, strict=True)) for point in product(*values.values())]


def _is_usable(number: Any) -> bool:
    return isinstance(number, int | float) and abs(number) <= LARGEST_NUMBER


def _range(given: dict[str, Any]) -> list[float]:
    usage = "a range is {from: 1, to: 3, step: 0.5} or {from: 100, to: 1e4, factor: 2}"
    require(given.keys() in ({"from", "to", "step"}, {"from", "to", "factor"}), usage)
    numbers = {key: as_number(value) for key, value in given.items()}
    require(all(_is_usable(number) for number in numbers.values()), usage)
    first = numbers["from"]
    last = numbers["to"]
    require(first <= last, "a range runs from the lower value to the higher")
    if (step := numbers.get("step")) is not None:
        require(step > 0, "step must be above 0")
        require(last - first <= step * MOST_POINTS, f"a range has at most {MOST_POINTS:,} values")
        places = range(floor((last - first) / step + _ROUNDING) + 1)
        return [round(first + step * place, 12) for place in places]
    factor = numbers["factor"]
    require(
        first > 0 and factor >= _LEAST_FACTOR,
        f"from must be above 0, and factor at least {_LEAST_FACTOR}",
    )
    places = range(floor((log(last) - log(first)) / log(factor) + _ROUNDING) + 1)
    return [float(f"{first * factor**place:.2g}") for place in places]
