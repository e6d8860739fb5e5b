"""The network that a selector fits to a table, and all that can be asked of it.

`IsingSelector` wraps this in scikit-learn's conventions. The command uses it as it is, since
importing scikit-learn takes longer than most fits.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.advice import quoted
from pipeline.data.columns import Table
from pipeline.data.intake import Intake
from pipeline.data.options import SelectorOptions, listed
from pipeline.data.weights import Weighting
from pipeline.errors import ConvergenceError, InputError, require, require_choice, require_count
from pipeline.estimators import centrality as measures
from pipeline.estimators.case_drop import DROPPED, CaseDrop, drop_cases
from pipeline.estimators.communities import find_communities
from pipeline.estimators.covariates import Covariates
from pipeline.estimators.findings import Findings
from pipeline.estimators.notes import cautions_on, notes_on
from pipeline.estimators.preparing import prepare, with_covariates
from pipeline.estimators.summaries import (
    edge_table,
    node_measures,
    node_table,
    pair_table,
    stability_table,
)
from pipeline.generative.fit_check import FitCheck, check_fit
from pipeline.generative.likelihood import Fitted, fit_likelihood
from pipeline.generative.plausible import plausible_models
from pipeline.models import IsingModel
from pipeline.selection.bootstrap import bootstrap
from pipeline.selection.cells import Cells
from pipeline.selection.imputation import filled_in
from pipeline.selection.network import Network
from pipeline.selection.node_sums import MEASURES
from pipeline.selection.prediction import Predictor
from pipeline.specs.selection import MOST_REPLICATES


def fit_table(
    table: Table,
    options: SelectorOptions,
    random: np.random.Generator,
    *,
    replicates: int = 0,
    sample_weight: Any = None,
    weighting: Weighting = "auto",
) -> "FittedNetwork":
    """`replicates` are the bootstrap's. `weighting` says what `sample_weight` holds."""
    method = options.selector
    require(
        method.has_posterior or not options.covariates,
        f"covariates need the default method; {method.use} has none",
    )
    intake = prepare(
        table, options, sample_weight, weighting, options.covariates, method.most_columns
    )
    return fit_intake(intake, options, random, replicates)


def fit_intake(
    intake: Intake, options: SelectorOptions, random: np.random.Generator, replicates: int = 0
) -> "FittedNetwork":
    """Fit rows that are coded already. The intake's side columns are the covariates."""
    method = options.selector
    intake, covariates = with_covariates(intake, list(intake.side))
    selected = method.select(intake.cells, random)
    findings = Findings(intake, method, selected, None, options.negligible)
    if replicates:
        stability = bootstrap(findings.primary_units, method.select, selected, replicates, random)
        findings = replace(findings, stability=stability)
    return FittedNetwork(findings, options, covariates)


class FittedNetwork:
    """Attributes and methods mean what `IsingSelector`'s of the same names do."""

    def __init__(
        self, findings: Findings, options: SelectorOptions, covariates: Covariates | None
    ) -> None:
        self.findings = findings
        self.options = options
        self.covariates = covariates
        self.names: Sequence[Hashable] = findings.intake.coding.names
        self.labels = findings.intake.coding.labels()
        self.couplings = findings.selected.network.to_matrix()
        self.fields = findings.selected.network.fields.copy()
        self.edges = edge_table(findings)
        self.nodes = node_table(findings)
        self.stability = stability_table(findings)
        self.cautions = list(dict.fromkeys(cautions_on(findings, options)))
        self._plain_notes = notes_on(findings)
        self._likelihood: Fitted | str = ""  # once asked for: the fit, or why it failed
        self._likelihood_for = b""

    @cached_property
    def pairs(self) -> pd.DataFrame | None:
        """Put into a table only when asked for, since there can be 125,000."""
        return pair_table(self.findings)

    @property
    def notes(self) -> list[str]:
        return [*self.cautions, *self._plain_notes]

    def centrality(self, groups: Any = None, communities: np.ndarray | None = None) -> pd.DataFrame:
        """`communities` are `find_communities`' result, if the caller has it already."""
        replaced = self._replacement()
        network = replaced or self.findings.selected.network
        if communities is None:
            communities = find_communities(self.couplings)
        columns: dict[str, Any] = self.predictor().predictability()
        columns["community"] = communities
        if groups is None:
            members = measures.as_groups(communities)
        else:
            members = measures.grouping(groups, self.names, self.couplings)
            columns["group"] = members.astype(object)
        bridges = measures.bridge_sums(network, members)
        sums = network.node_sums() | bridges
        on_01_scale = {f"{name}_01": 4 * values for name, values in sums.items()}
        columns |= bridges | on_01_scale
        if replaced:  # The fit's intervals are not those of this network.
            intervals = self.nodes.filter(regex="_(low|high)$").columns
            return self.nodes.drop(columns=intervals).assign(**node_measures(network), **columns)
        if self.findings.method.has_posterior:
            columns |= measures.bridge_intervals(self.findings.selected, members)
        return self.nodes.assign(**columns)

    def compare_nodes(self, measure: str = "strength", nodes: Any = None) -> pd.DataFrame:
        require_choice("measure", measure, MEASURES)
        names = pd.Index(self.names, tupleize_cols=False)
        chosen = names if nodes is None else pd.Index(listed(nodes), tupleize_cols=False)
        places = names.get_indexer(chosen)
        require(np.all(places >= 0), f"there is no node {quoted(chosen[places < 0])}")
        require(
            len(places) <= measures.MOST_COMPARED,
            f"at most {measures.MOST_COMPARED:,} nodes can be compared; choose them with nodes=",
        )
        if self.findings.method.has_posterior:
            chances = self.findings.node_sums[measure].exceeds(places)
        elif stability := self.findings.stability:
            chances = measures.exceeds_in_replicates(stability.node_sums[measure][:, places])
        else:
            raise InputError("this method needs n_bootstrap to compare nodes")
        np.fill_diagonal(chances, np.nan)
        return pd.DataFrame(chances, chosen.rename("node"), chosen.rename("other"))

    def case_drop(self, replicates: int, groups: Any, random: np.random.Generator) -> CaseDrop:
        require_count("replicates", replicates, least=len(DROPPED))
        require(replicates <= MOST_REPLICATES, f"replicates is limited to {MOST_REPLICATES:,}")
        groups = measures.COMMUNITIES if groups is None else groups
        members = measures.grouping(groups, self.names, self.couplings)
        return drop_cases(self.findings, members, int(replicates), random)

    def check_fit(self, cells: Cells | None = None) -> FitCheck:
        """Against `cells`, by default the fitted ones. What is wrong joins the cautions."""
        cells = self.findings.cells if cells is None else cells
        effective_rows = cells.size / self.findings.dependence.typical
        try:
            check = check_fit(self._fit_likelihood(), cells, effective_rows, self.names)
        except ConvergenceError as error:
            self._caution([f"The fit check cannot be made, and nothing can be simulated: {error}."])
            raise
        if cells.covariates is None:  # the model lacks them, and is not meant to match
            self._caution(check.cautions)
        return check

    def to_model(self) -> IsingModel:
        return self._named(self._fit_likelihood().model)

    def plausible_models(self, count: int, seed: int) -> list[IsingModel]:
        selected = self.findings.selected
        require(
            selected.posterior, "only the default method has a posterior, and only from 20 rows on"
        )
        models = plausible_models(self._cells_without_gaps(), selected, count, seed)
        return [self._named(model) for model in models]

    def predictor(self) -> Predictor:
        """From the whole fit; or from `couplings` and `fields`, if a user has replaced them."""
        if network := self._replacement():
            return Predictor.of_regressions(self.findings.cells, network.as_regressions())
        return Predictor.of(self.findings.cells, self.findings.selected)

    def code_alike(self, table: Table, sample_weight: Any, *, every_row: bool) -> Cells:
        """Another table's cells. Weights are taken as the fitted ones were, or as proportions."""
        options = self.options
        if every_row:
            options = options.model_copy(update={"missing": "impute", "min_sum": 0})
        fitted = self.findings.intake
        weighting = fitted.weighting or "survey"
        intake = prepare(
            table, options, sample_weight, weighting, options.covariates, coding=fitted.coding
        )
        if self.covariates is None:
            return intake.cells
        return self.covariates.attach(intake.cells, intake.side)

    def _replacement(self) -> Network | None:
        """The network of `couplings` and `fields`, if a user has changed them since the fit."""
        network = Network.from_matrix(self.couplings, self.fields)
        is_fitted = network.fingerprint() == self.findings.selected.network.fingerprint()
        return None if is_fitted else network

    def _caution(self, cautions: list[str]) -> None:
        self.cautions = list(dict.fromkeys([*self.cautions, *cautions]))

    def _named(self, model: IsingModel) -> IsingModel:
        return IsingModel(model.couplings, model.fields, self.names)

    def _cells_without_gaps(self) -> Cells:
        selected = self.findings.selected
        return filled_in(self.findings.cells, selected.network if selected.posterior else None)

    def _fit_likelihood(self) -> Fitted:
        network = Network.from_matrix(self.couplings, self.fields)
        if network.fingerprint() != self._likelihood_for:  # a user may have edited it
            try:
                self._likelihood = fit_likelihood(
                    self._cells_without_gaps(),
                    network,
                    # A covariate's effects would pass for couplings in a model that lacks it.
                    holds_couplings=self.covariates is not None,
                )
            except ConvergenceError as error:
                self._likelihood = str(error)
            self._likelihood_for = network.fingerprint()
        if isinstance(self._likelihood, str):
            raise ConvergenceError(self._likelihood)
        return self._likelihood
