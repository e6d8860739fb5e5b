"""Node-wise ℓ1 regression at a given λ."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from pipeline.choices import RULES, Loss, Rule
from pipeline.errors import InputError, require, require_choice
from pipeline.estimators.base import NetworkEstimator
from pipeline.generative.likelihood import fit_likelihood
from pipeline.jit import limit_threads
from pipeline.models.model import IsingModel, node_positions
from pipeline.preprocessing.nodes import read_every_column, recode
from pipeline.preprocessing.weights import are_whole, row_weights
from pipeline.progress import showing_progress
from pipeline.selection.cells import Cells, scaled_to_kish
from pipeline.selection.network import Network, merge_regressions
from pipeline.selection.prediction import Predictor
from pipeline.solvers import Coefficients, Paths, Sample
from pipeline.specs.lasso import Lasso
from pipeline.specs.spec import thresholded
from pipeline.specs.validation import validated
from pipeline.spins import Spins


class IsingLasso(NetworkEstimator):
    """For each node i, minimise mean ℓ(s_i (Σ_j J_j s_j + b)) + lam · ‖J‖₁.

    Parameters
    ----------
    loss : "linear", "logistic" or "screening". The linear loss finds the neighbours, but its
        coefficients are not couplings, even without a penalty.
    lam : the penalty λ. Columns are neither centred nor standardised. 0 is no penalty.
    fit_fields : whether to fit the unpenalised field b.
    lam_scale : if given, λ is this times √(ln(N²/0.05)/M), in place of `lam`.
    threshold : after the fit, coefficients smaller than this become 0.
    nodes : the positions of the nodes to regress; all by default.
    rule : whether `couplings_` needs both regressions to name an edge ("and"), or one ("or").
    tol : the largest optimality violation that is accepted.
    n_jobs : threads; by default as many as numba and OMP_NUM_THREADS allow; -2 is one fewer.

    Attributes
    ----------
    neighborhoods_ : sparse (N, N); row i is node i's regression.
    couplings_ : sparse symmetric (N, N); the mean of an edge's two coefficients.
    fields_ : (N,).
    violation_ : the largest optimality violation of any node.

    Examples
    --------
    >>> from pipeline import GraphFamily
    >>> rows = GraphFamily(family="chain").build(10).sample(1000, seed=0)
    >>> IsingLasso("logistic", lam=0.15).fit(rows).couplings_.nnz // 2
    9
    """

    neighborhoods_: sparse.csr_array
    violation_: float

    def __init__(
        self,
        loss: Loss = "linear",
        lam: float = 0.1,
        fit_fields: bool = True,
        *,
        lam_scale: float | None = None,
        threshold: float = 0.0,
        nodes: Any = None,
        rule: Rule = "and",
        tol: float = 1e-8,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.lam = lam
        self.fit_fields = fit_fields
        self.lam_scale = lam_scale
        self.threshold = threshold
        self.nodes = nodes
        self.rule = rule
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Regress the nodes. `X` is (M, N), in any two-valued coding, without missing cells."""
        with limit_threads(self.n_jobs):
            self._keep(self._solve(X, None, sample_weight), 0)
        return self

    def path(self, X: Any, lams: Any, sample_weight: Any = None) -> list[Self]:
        """A fitted copy for each of `lams`, in their order; each solve starts from the last."""
        lams = np.array(lams, np.float64, ndmin=1)
        require(
            lams.ndim == 1 and len(lams) and np.all((lams > 0) & np.isfinite(lams)),
            "lams must be positive numbers",
        )
        order = np.argsort(-lams)
        template = clone(self)
        with limit_threads(self.n_jobs):
            paths = template._solve(X, lams[order], sample_weight)
        fits = [clone(self) for _ in lams]
        for step, position in enumerate(order):
            vars(fits[position]).update(vars(template), lam=float(lams[position]), lam_scale=None)
            fits[position]._keep(paths, step)
        return fits

    def _solve(self, X: Any, lams: np.ndarray | None, sample_weight: Any) -> Paths:
        settings = {name: getattr(self, name) for name in Lasso.model_fields if name != "use"}
        del settings["lam_scale" if self.lam_scale is None else "lam"]
        spec = validated(Lasso, settings)
        self._model_for = b""
        require_choice("rule", self.rule, RULES)
        self.__dict__.pop("couplings_", None)
        self._rule = self.rule  # `couplings_` is worked out later, and must not follow set_params
        spins = self._pack(X)
        self._nodes = None if self.nodes is None else node_positions(self.nodes, spins.n)
        weights = row_weights(sample_weight, spins.m)
        if weights is not None:  # which they are matters only to `lam_scale` and `to_model`
            weights = weights if are_whole(weights) else scaled_to_kish(weights)
        self._cells = Cells(spins, weights)
        return spec.solve(Sample(spins, weights), self._nodes, lams)

    def _pack(self, X: Any) -> Spins:
        table = self._as_table(X, reset=True)
        require(
            len(table.names) <= Lasso.most_columns,
            f"{len(table.names):,} columns are past the limit of {Lasso.most_columns:,}",
        )
        cells, self._coding = read_every_column(table)
        if cells.missing is not None:
            row = int(np.argmax(cells.missing_by_row() > 0))
            column = int(np.argmax(cells.take_rows(np.array([row])).missing_by_column()))
            raise InputError(
                f"{table.locate(row)}, column {self._coding.names[column]!r} is missing (NaN). "
                "IsingLasso needs complete rows; IsingSelector handles missing cells."
            )
        return cells.not_up

    def _keep(self, paths: Paths, step: int) -> None:
        """Take the results at one λ of `paths`."""
        n = self.n_features_in_
        regressions = paths.at_step(step)
        self.neighborhoods_ = thresholded(regressions.to_matrix(n, self._nodes), self.threshold)
        self.fields_ = np.zeros(n)
        self.fields_[slice(None) if self._nodes is None else self._nodes] = regressions.fields
        self.violation_ = float(paths.violations[:, step].max())

    @cached_property
    def couplings_(self) -> sparse.csr_array:
        """Sparse symmetric (N, N): the mean of each edge's two coefficients."""
        regressions = Coefficients.from_matrix(self.neighborhoods_, self.fields_)
        return merge_regressions(regressions, self._rule, self._nodes).to_matrix()

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log-probability of a cell given the rest of its row; higher is better.

        Missing cells are not scored. When they predict others, they are inferred from their row.
        """
        check_is_fitted(self)
        cells = recode(self._as_table(X, reset=False), self._coding)
        cells = replace(cells, weights=row_weights(sample_weight, cells.m))
        regressions = Coefficients.from_matrix(self.neighborhoods_, self.fields_)
        return Predictor.of_regressions(self._cells, regressions).log_score(cells, self._nodes)

    def to_model(self) -> IsingModel:
        """A model on the selected graph that reproduces the data, to simulate from.

        It maximises the likelihood, so its parameters differ from `couplings_` and `fields_`,
        which predict each variable from the others. Raises ConvergenceError if none can be had.
        """
        check_is_fitted(self)
        network = Network.from_matrix(self.couplings_, self.fields_)
        if network.fingerprint() != self._model_for:  # a user may have edited it
            with limit_threads(self.n_jobs), showing_progress(None):
                self._model = fit_likelihood(self._cells, network).model
            self._model_for = network.fingerprint()
        return IsingModel(self._model.couplings, self._model.fields, self._coding.names)
