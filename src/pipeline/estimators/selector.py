"""A network from a table, with no penalty to choose."""

import warnings
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pipeline.choices import MISSING, RULES, SELECTIONS, Missing, Rule, Selection
from pipeline.data.coding import Declared, encode
from pipeline.data.tokens import locate
from pipeline.errors import DataWarning, InputError, require, require_choice, require_count
from pipeline.estimators.base import NetworkEstimator, row_weights
from pipeline.estimators.fit_check import FitCheck, check_fit
from pipeline.estimators.notes import Findings, describe
from pipeline.estimators.summaries import edge_table, node_table, stability_table
from pipeline.jit import limit_threads
from pipeline.selection.bootstrap import bootstrap
from pipeline.selection.cells import Cells
from pipeline.selection.select import FEWEST_ROWS, Method, select_network

MOST_COLUMNS = {"adaptive": 20_000, "ebic": 5_000, "cv": 5_000}
MOST_REPLICATES = 100_000


class IsingSelector(NetworkEstimator):
    """Learn the network of a table of binary variables.

    Parameters
    ----------
    method : "adaptive" (ℓ1 candidates, refitted and pruned), "ebic" (IsingFit's) or "cv".
    gamma : EBIC's γ.
    rule : for "ebic" and "cv", whether an edge needs both regressions ("and") or one ("or").
    folds : for "cv", the number of folds.
    min_sum : the least number of yeses that a row needed to be in the table.
    missing : "impute" uses every observed cell; "drop" leaves out incomplete rows.
    yes, no, missing_values : the table's codes, one or a list each, where they are not obvious.
    columns, exclude : the columns to use, or not to use.
    weights : whether `sample_weight` holds "counts" of rows or "survey" weights; "auto" takes
        whole numbers as counts, and refuses those that could be population weights.
    n_bootstrap : the number of bootstrap replicates.
    progress : show a progress bar; by default only on a terminal.
    random_state : seeds the imputation, the folds and the bootstrap.
    n_jobs : threads; by default as many as numba and OMP_NUM_THREADS allow.

    Attributes
    ----------
    couplings_, fields_ : sparse symmetric (N, N) and (N,), for spins ±1.
    weights_, thresholds_ : the same model for variables 0/1, as IsingFit reports it.
    edges_, nodes_ : DataFrames; docs/results.md describes the columns.
    stability_ : with a bootstrap, every pair that any replicate selected; otherwise None.
    notes_ : what was found in the data and what was done about it, in plain language.
    cautions_ : those of the notes that are also raised as a DataWarning.
    """

    def __init__(
        self,
        method: Selection = "adaptive",
        *,
        gamma: float = 0.25,
        rule: Rule = "and",
        folds: int = 5,
        min_sum: int | None = None,
        missing: Missing = "impute",
        yes: Any = None,
        no: Any = None,
        missing_values: Any = None,
        columns: Any = None,
        exclude: Any = None,
        weights: Literal["auto", "counts", "survey"] = "auto",
        n_bootstrap: int = 0,
        progress: bool | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.gamma = gamma
        self.rule = rule
        self.folds = folds
        self.min_sum = min_sum
        self.missing = missing
        self.yes = yes
        self.no = no
        self.missing_values = missing_values
        self.columns = columns
        self.exclude = exclude
        self.weights = weights
        self.n_bootstrap = n_bootstrap
        self.progress = progress
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        method, table = self._checked_method(), self._as_table(X, reset=True)
        declared = Declared.of(self.yes, self.no, self.missing_values)
        limit, width = MOST_COLUMNS[self.method], table.shape[1] if self.columns is None else 0
        require(
            width <= limit,
            f"{width:,} columns are past the limit of {limit:,} for method {self.method}; "
            "IsingLasso takes more",
        )
        values, self._coding = encode(table, declared, self.columns, self.exclude)
        require(
            values.shape[1] > 1,
            f"a network needs two or more binary columns; found {values.shape[1]} feature(s)",
        )
        cells, weighting = self._usable_rows(table, values, sample_weight)
        require(
            cells.size < FEWEST_ROWS or cells.gaps is None or np.minimum(*cells.tallies).any(),
            "every column has only one value besides its missing cells. If an empty cell means no, "
            "declare it: --no '' (no='' in Python and the config)",
        )

        random = np.random.default_rng(self.random_state)
        with limit_threads(self.n_jobs):
            selected = select_network(cells, method, random)
            stability = None
            if self.n_bootstrap:
                counted = weighting == "counts"
                stability = bootstrap(
                    cells, method, selected, int(self.n_bootstrap), random, counted, self.progress
                )

        network, findings = (
            selected.network,
            Findings(values, cells, weighting, method, selected, stability),
        )
        self.couplings_, self.fields_ = network.to_matrix(), network.fields
        self.weights_ = 4 * self.couplings_
        self.edges_ = edge_table(self._coding.names, network, stability)
        self.nodes_ = node_table(self._coding, findings)
        self.stability_ = stability and stability_table(self._coding.names, network, stability)
        self.thresholds_ = self.nodes_["threshold"].to_numpy()
        self._means = 2 * np.nan_to_num(self.nodes_["share_yes"].to_numpy(), nan=0.5) - 1
        notes, self.cautions_ = describe(self._coding, findings)
        self.notes_ = self.cautions_ + notes
        for caution in self.cautions_:
            warnings.warn(caution, DataWarning, stacklevel=2)
        return self

    def check_fit(self, X: Any, sample_weight: Any = None) -> FitCheck:
        """The means and correlations of `X`, beside those of samples from the fitted model."""
        check_is_fitted(self)
        table = self._as_table(X, reset=False)
        cells, _ = self._usable_rows(table, self._coding.apply(table), sample_weight)
        return check_fit(self.to_model(), cells, self.min_sum or 0)

    def _checked_method(self) -> Method:
        require_choice("method", self.method, SELECTIONS)
        require_choice("rule", self.rule, RULES)
        require_choice("missing", self.missing, MISSING)
        require_choice("weights", self.weights, ("auto", "counts", "survey"))
        require(
            isinstance(self.gamma, Real) and 0 <= float(self.gamma) < np.inf,
            "gamma must be 0 or more",
        )
        require_count("folds", self.folds, least=2)
        require(self.folds <= FEWEST_ROWS, f"folds must be at most {FEWEST_ROWS}")
        require_count("min_sum", self.min_sum or 0, least=0)
        require_count("n_bootstrap", self.n_bootstrap, least=0)
        require(
            self.n_bootstrap <= MOST_REPLICATES, f"n_bootstrap is limited to {MOST_REPLICATES:,}"
        )
        return Method(self.method, self.gamma, self.rule, int(self.folds), self.min_sum)

    def _usable_rows(
        self, table: pd.DataFrame, values: np.ndarray, sample_weight: Any
    ) -> tuple[Cells, str | None]:
        weights = row_weights(sample_weight, len(values))
        usable = values.all(axis=1) if self.missing == "drop" else values.any(axis=1)
        if weights is not None:
            usable &= weights > 0
        require(
            usable.any(),
            f"no {'complete row' if self.missing == 'drop' else 'row with data'} is left",
        )
        if self.min_sum and (short := usable & ((values >= 0).sum(axis=1) < self.min_sum)).any():
            raise InputError(
                f"min_sum is {self.min_sum}, but {locate(table, int(short.argmax()))} has fewer "
                "yeses"
            )
        kept = values if usable.all() else values[usable]
        if weights is None:
            return Cells(kept), None
        weights, whole = weights[usable], bool(np.all(weights % 1 == 0))
        if self.weights == "counts" or (self.weights == "auto" and whole):
            require(whole, "counts must be whole numbers")
            require(
                self.weights == "counts" or _could_be_counts(kept, weights),
                "the weights are whole numbers, but look too large to be counts of these rows; "
                "say which they are with weights='survey' or weights='counts'",
            )
            return Cells(kept, weights), "counts"
        # Survey weights say who is represented, not how much is known, so use Kish's size.
        return Cells(kept, weights * weights.sum() / np.square(weights).sum()), "survey"


def _could_be_counts(values: np.ndarray, weights: np.ndarray) -> bool:
    """A table of large counts has each pattern once, and either rare patterns or most of them."""
    if weights.mean() <= 10:
        return True
    is_collapsed = len(np.unique(values, axis=0)) == len(values)
    return is_collapsed and (weights.min() == 1 or np.log2(len(values)) >= values.shape[1] - 1)
