"""This module specifies node-wise ℓ1-penalised regression."""

from __future__ import annotations

from math import erfc, log, sqrt
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from pipeline.choices import Loss
from pipeline.errors import ConvergenceError, require
from pipeline.losses import DEFINITIONS
from pipeline.specs.spec import Estimate, NonNegative, Size, Spec, Threshold, Work, thresholded

if TYPE_CHECKING:
    from pipeline.solvers import Paths, Sample

_FAILURE_RATE = 0.05  # This is ε in the λ of Lokhov, Vuffray, Misra and Chertkov (2018).
_MOST_UNPENALISED = 2000  # At λ = 0 all columns are neighbours, and the solver takes this many.
_TOL_PER_ROW = 0.1  # The tolerance is at most this fraction of one row's weight, 1/M.
_LEAST_TOL = 1e-11  # Below this tolerance, rounding could keep the solver from converging.
_COUNTED_PASSES = 10  # Weighted rows cost this many passes, since bit counts cannot be used.


class Lasso(Spec):
    """For each node i, minimise mean ℓ(s_i (Σ_j J_j s_j + b)) + λ‖J‖₁."""

    fits_single_nodes: ClassVar[bool] = True

    use: str = "lasso"
    loss: Loss = Field("linear", description="The loss ℓ.")
    lam: NonNegative | None = Field(None, description="The penalty λ.")
    lam_scale: NonNegative | None = Field(None, description="c in λ = c·√(ln(N²/0.05)/M).")
    threshold: Threshold = 0.0
    fit_fields: bool = Field(True, description="Whether to fit the unpenalised field b.")
    tol: Annotated[float, Field(gt=0)] = Field(
        1e-8, description="The largest optimality violation that is accepted."
    )

    @model_validator(mode="after")
    def _one_penalty(self) -> Self:
        require(self.lam is None or self.lam_scale is None, "give lam or lam_scale, not both")
        return self

    @property
    def name(self) -> str:
        return self.loss

    @property
    def needs_lam(self) -> bool:
        return self.lam is None and self.lam_scale is None

    @property
    def theories(self) -> tuple[str, ...]:
        return () if 0 in (self.lam, self.lam_scale) else ("replica", "local")

    def penalty(self, n: int, m: float) -> float:
        if self.lam_scale is not None:
            return self.lam_scale * sqrt(log(n * n / _FAILURE_RATE) / m)
        require(self.lam is not None, "give lam or lam_scale")
        return self.lam or 0.0

    def fit(self, sample: Sample, nodes: np.ndarray | None = None) -> Estimate:
        tol = min(self.tol, max(_TOL_PER_ROW / sample.size, _LEAST_TOL))
        paths = self.model_copy(update={"tol": tol}).solve(sample, nodes)
        couplings = paths.coefficients.to_matrix(sample.n, nodes)
        return Estimate(thresholded(couplings, self.threshold), float(paths.violations.max()))

    def solve(
        self, sample: Sample, nodes: np.ndarray | None = None, lams: np.ndarray | None = None
    ) -> Paths:
        """Solve the regressions at this λ, or along the decreasing `lams`, without thresholding."""
        from pipeline.solvers import PathSolver
        from pipeline.solvers.unpenalised import require_finite, require_independent

        if lams is None:
            lams = np.array([self.penalty(sample.n, sample.size)])
        if lams[-1] == 0:
            if sample.n > _MOST_UNPENALISED:
                raise ConvergenceError(f"λ = 0 takes at most {_MOST_UNPENALISED:,} columns")
            require_independent(sample, centred=self.fit_fields)
        solver = PathSolver(sample, self.loss, fit_fields=self.fit_fields, tol=self.tol)
        paths = solver.solve(lams, nodes)
        if lams[-1] == 0:
            require_finite(sample, self.loss, self.fit_fields, nodes, paths, self.tol)
        return paths

    def work(self, size: Size) -> Work:
        false_positive_rate = erfc(self.penalty(size.n, size.m) * sqrt(size.m / 2))
        selected = min(size.n, 1 + size.degree + min(size.n * false_positive_rate, size.m))
        counted = size.rows < size.m
        passes = _COUNTED_PASSES if counted else DEFINITIONS[self.loss].passes
        return regression_work(size, selected, passes)


def regression_work(size: Size, selected: float, passes: float) -> Work:
    """Estimate the cost of regressions that each select `selected` columns in `passes` passes."""
    correlations = 1e-12 * selected * size.n * (size.rows + 200)
    newton = 1e-9 * selected**3 + passes * size.rows * (1e-10 * selected**2 + 5e-11 * size.n)
    return Work(
        seconds=size.nodes * (2e-6 + correlations + newton),
        shared_bytes=4 * min(size.n, 6000) ** 2 + 80 * size.nodes * selected + 8 * size.rows,
        bytes_per_thread=48 * size.rows + 16 * size.n * selected + 64 * selected**2,
    )
