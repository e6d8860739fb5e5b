"""Ising model selection: which binary variables interact, and how much data it takes to tell."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command and the workflow's jobs load only what they need.
_HOMES = {
    "ConvergenceError": "errors",
    "DataWarning": "errors",
    "InputError": "errors",
    "GraphFamily": "models.families",
    "IsingModel": "models.model",
    "IsingLasso": "estimators.lasso",
    "IsingSelector": "estimators.selector",
    "asymptotic_prediction": "theory.limit",
    "local_prediction": "theory.local",
    "plan_samples": "planning.plan",
    "plot_plan": "plots.plan",
    "read_model": "data.networks",
    "read_table": "data.tables",
    "replica_prediction": "theory.replica",
    "sample_complexity": "theory.limit",
    "sample_complexity_bound": "theory.limit",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
