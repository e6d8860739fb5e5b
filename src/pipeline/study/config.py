"""The study's settings, checked before any job starts; docs/config.md describes the keys."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML, YAMLError

from pipeline.errors import InputError, require
from pipeline.specs.options import FitOptions
from pipeline.specs.validation import validated
from pipeline.study.settings import OR_EMPTY, Count, Experiment, FigureSettings, Positive, Strict
from pipeline.study.sweep import Sweep, figure_settings, unfold, within


class Study(Strict):
    seed: Annotated[int, Field(ge=0)] = 0
    seeds_per_job: Count = 50
    max_cpu_hours: Positive = 100
    experiments: Annotated[dict[str, Experiment], OR_EMPTY] = Field({})
    datasets: Annotated[dict[str, FitOptions], OR_EMPTY] = Field({})

    @cached_property
    def sweeps(self) -> dict[str, list[Sweep]]:
        sweeps = {}
        for name, experiment in self.experiments.items():
            with within(f"experiments.{name}"):
                sweeps[name] = unfold(experiment, self.seed)
        return sweeps

    @cached_property
    def figures(self) -> dict[str, FigureSettings]:
        figures = {}
        for name, sweeps in self.sweeps.items():
            with within(f"experiments.{name}.figure"):
                figures[name] = figure_settings(self.experiments[name], sweeps)
        return figures

    @model_validator(mode="after")
    def _check_experiments(self) -> Self:
        require(
            self.figures or self.datasets, "there is nothing to run; add experiments or datasets"
        )
        return self


def load_study(paths: Iterable[str | Path], overrides: dict[str, Any] | None = None) -> Study:
    """Read and check a study's config. Later files, and then `overrides`, override earlier ones."""
    settings: dict[str, Any] = {}
    paths = [Path(path) for path in paths]
    for path in paths:
        require(path.is_file(), f"{path} is missing; `ising-select init` writes one to start from")
        try:
            values = YAML(typ="safe", pure=True).load(path)
        except (YAMLError, OSError) as error:
            reason = str(error).partition("To suppress")[0].strip()
            raise InputError(
                f"{path} is not valid YAML (UTF-8, indented with spaces): {reason}"
            ) from None
        require(isinstance(values, dict), f"{path} should hold `key: value` lines")
        settings = _merged(settings, values)
    return validated(
        Study, _merged(settings, overrides or {}), f"{', '.join(map(str, paths))}:\n  "
    )


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
