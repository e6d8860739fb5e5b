"""This module turns pydantic's validation errors into messages that name the key and the fix."""

from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pipeline.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def validated(kind: type[Model], values: Any, origin: str = "") -> Model:
    """Return the values as this kind of model, or raise an error that starts with `origin`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [_explain(kind, problem) for problem in error.errors()]
        raise InputError(origin + "\n  ".join(problems)) from None


def _explain(kind: type[BaseModel], problem: Any) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = _keys_at(kind, path[:-1])
        same = [key for key in known if key.casefold() == path[-1].casefold()]
        close = same or get_close_matches(path[-1], known, n=1)
        message = "unknown key; " + (
            f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"
        )
    elif problem["type"] == "missing":
        message = "this key is required"
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"expected indented `key: value` lines; got {problem['input']!r}"
    elif problem["type"] != "value_error":
        message = f"{message.replace('Input should', 'should')}; got {problem['input']!r}"
    return f"{'.'.join(path)}: {message}" if path else message


def _keys_at(kind: Any, path: list[str]) -> list[str]:
    """Return the keys that are valid at this path in the config.

    Nested models are the values of dictionaries, so the path alternates between keys and names.
    """
    for key in path[::2]:
        kind = get_args(kind.model_fields[key].annotation)[1]
    return list(kind.model_fields)
