"""All that a fit's folder says of its network. Each part is worked out once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pipeline.data.options import FitOptions
from pipeline.errors import ConvergenceError
from pipeline.estimators.case_drop import CaseDrop
from pipeline.estimators.centrality import COMMUNITIES
from pipeline.estimators.findings import Findings
from pipeline.estimators.fitted import FittedNetwork
from pipeline.generative.fit_check import FitCheck
from pipeline.models import IsingModel
from pipeline.reports.source import Source

_UNFINISHED = (
    "the model had not been fitted when these results were written. If the run has stopped, "
    "run it again"
)


@dataclass(frozen=True)
class Analysis:
    name: str  # of the table
    options: FitOptions
    settings: dict[str, Any]  # what the stored files record
    network: FittedNetwork
    groups: Any  # None unless the user has groups of nodes of their own
    nodes: pd.DataFrame  # with all measures of centrality
    case_drop: CaseDrop | None
    model: IsingModel | None = None
    check: FitCheck | None = None
    failure: str | None = _UNFINISHED  # why the model or its check is missing

    @property
    def findings(self) -> Findings:
        return self.network.findings

    @property
    def has_uncertainty(self) -> bool:
        return self.findings.method.has_posterior or bool(self.options.replicates)


def analyse(source: Source, network: FittedNetwork) -> Analysis:
    """Work out all that does not need the model."""
    options = source.options
    groups = None if options.node_groups == COMMUNITIES else options.node_groups
    case_drop = None
    if options.case_drop:
        case_drop = network.case_drop(options.case_drop, groups, source.random())
    nodes = network.centrality(groups)
    return Analysis(source.name, options, source.settings, network, groups, nodes, case_drop)


def with_model(fit: Analysis) -> Analysis:
    """Fit the model and check it against the data. If either step refuses, keep its reason."""
    check = model = failure = None
    try:
        check = fit.network.check_fit()
    except ConvergenceError as error:
        failure = str(error)
    # There can be a model even if it cannot be checked. The network remembers its first attempt.
    with suppress(ConvergenceError):
        model = fit.network.to_model()
    return replace(fit, model=model, check=check, failure=failure)
