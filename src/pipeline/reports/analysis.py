"""All that a fit's folder says of its network. Each part is worked out once."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.options import FitOptions
from pipeline.errors import ConvergenceError
from pipeline.estimators.case_drop import CaseDrop
from pipeline.estimators.centrality import COMMUNITIES
from pipeline.estimators.findings import Findings
from pipeline.estimators.fitted import FittedNetwork
from pipeline.generative.fit_check import FitCheck
from pipeline.reports.source import Source


@dataclass(frozen=True)
class Analysis:
    source: Source
    network: FittedNetwork
    groups: Any  # None unless the user has groups of nodes of their own
    nodes: pd.DataFrame  # with all measures of centrality
    check: FitCheck | None  # None if there is no model to check; a caution then says why
    case_drop: CaseDrop | None

    @property
    def options(self) -> FitOptions:
        return self.source.options

    @property
    def findings(self) -> Findings:
        return self.network.findings

    @property
    def has_uncertainty(self) -> bool:
        return self.findings.method.has_posterior or bool(self.options.replicates)


def analyse(source: Source, network: FittedNetwork, communities: Future[np.ndarray]) -> Analysis:
    """The `communities` are asked for last, since another process may still be finding them."""
    options = source.options
    groups = None if options.node_groups == COMMUNITIES else options.node_groups
    check = None
    with suppress(ConvergenceError):
        check = network.check_fit()
    case_drop = None
    if options.case_drop:
        case_drop = network.case_drop(options.case_drop, groups, source.random())
    nodes = network.centrality(groups, communities.result())
    return Analysis(source, network, groups, nodes, check, case_drop)
