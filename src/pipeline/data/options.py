"""The options for fitting a file, which the command and the workflow share."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pipeline.choices import Missing, Rule, Selection
from pipeline.errors import require


def listed(value: Any) -> Any:
    """A single value is as good as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _texts(values: Any) -> list[str]:
    return ["" if value is None else str(value) for value in listed(values)]


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class FitOptions(BaseModel):
    """docs/config.md describes the keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    path: Path | None = None
    builtin: Literal["digits"] | None = None
    sheet: str | None = None
    method: Selection = "adaptive"
    gamma: Annotated[float, Field(ge=0)] = 0.25
    rule: Rule = "and"
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    min_sum: Annotated[int, Field(ge=0)] = 0
    missing: Missing = "impute"
    yes: Texts = ()
    no: Texts = ()
    missing_values: Texts = ()
    columns: Texts = ()
    exclude: Texts = ()
    counts: str | None = None
    weights: str | None = None
    bootstrap: Annotated[int, Field(ge=0, le=100_000)] = 100
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.path is None) != (self.builtin is None), "give either path or builtin")
        require(self.path is None or self.path.is_file(), f"{self.path}: no such file")
        require(self.counts is None or self.weights is None, "give counts or weights, not both")
        return self
