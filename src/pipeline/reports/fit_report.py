"""The contents of a fit's report."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pipeline.errors import ConvergenceError
from pipeline.estimators.case_drop import CaseDrop, drop_cases
from pipeline.estimators.centrality import COMMUNITIES, centrality_table
from pipeline.estimators.result import NetworkResult
from pipeline.generative.fit_check import FitCheck
from pipeline.models import IsingModel
from pipeline.reports.source import Source
from pipeline.specs.options import FitOptions

_UNFINISHED = (
    "the model had not been fitted when these results were written. If the run has stopped, "
    "run it again"
)


@dataclass(frozen=True)
class FitReport:
    """A result, with the further analyses that the options of its report ask for."""

    name: str  # of the table
    options: FitOptions
    settings: dict[str, Any]  # what the stored files record
    result: NetworkResult
    groups: Any  # None unless the user has groups of nodes of their own
    nodes: pd.DataFrame  # with all measures of centrality
    case_drop: CaseDrop | None
    model: IsingModel | None = None
    check: FitCheck | None = None
    failure: str | None = _UNFINISHED  # why the model or its check is missing
    model_cautions: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: Source, result: NetworkResult) -> "FitReport":
        """Work out all that does not need the model."""
        options = source.options
        groups = None if options.node_groups == COMMUNITIES else options.node_groups
        case_drop = None
        if options.case_drop:
            case_drop = drop_cases(result, options.case_drop, groups, source.random())
        nodes = centrality_table(result, groups)
        return cls(source.name, options, source.settings, result, groups, nodes, case_drop)

    def with_model(self) -> "FitReport":
        """Fit the model and check it against the data. If either step refuses, keep its reason."""
        check = model = failure = None
        try:
            check = self.result.check_fit()
            cautions = self.result.cautions_on_check(check)
        except ConvergenceError as error:
            failure = str(error)
            cautions = self.result.cautions_on_check(error)
        with suppress(ConvergenceError):  # There can be a model even if it cannot be checked.
            model = self.result.to_model()
        return replace(
            self, model=model, check=check, failure=failure, model_cautions=tuple(cautions)
        )

    @property
    def cautions(self) -> list[str]:
        return [*self.result.cautions, *self.model_cautions]

    @property
    def has_uncertainty(self) -> bool:
        return self.result.method.has_posterior or bool(self.options.replicates)
