"""Mean-field estimators compute the couplings from the inverse of the covariance matrix.

The formulas are those of Ricci-Tersenghi, J. Stat. Mech. P08015 (2012). With A = C⁻¹ and the means
m, each gives a J_ij that is complex where the approximation has no real solution.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.specs.spec import Estimate, Size, Spec, Threshold, Work, thresholded

if TYPE_CHECKING:
    from pipeline.solvers import Sample


def _naive(inverse: np.ndarray, means: np.ndarray) -> np.ndarray:
    return -inverse


def _tap(inverse: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the root of 2 m_i m_j J² + J + A_ij = 0 that tends to the naive estimate."""
    return -2 * inverse / (1 + np.emath.sqrt(1 - 8 * np.outer(means, means) * inverse))


def _bethe(inverse: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the fixed point of susceptibility propagation, which is exact on a tree."""
    variances = 1 - means**2
    root = np.sqrt(1 + 4 * np.outer(variances, variances) * inverse**2)
    return -0.5 * np.emath.arctanh(2 * inverse / (root - 2 * np.outer(means, means) * inverse))


_FORMULAS = {"naive": _naive, "tap": _tap, "bethe": _bethe}


class MeanField(Spec):
    """This estimator inverts the covariance matrix, with an optional TAP or Bethe correction."""

    most_columns: ClassVar[int] = 5000

    use: str = "mean_field"
    correction: Literal["naive", "tap", "bethe"] = Field("naive", description="The approximation.")
    threshold: Threshold = 0.0

    def fit(self, sample: Sample, nodes: np.ndarray | None = None) -> Estimate:
        from pipeline.solvers.unpenalised import require_independent

        require_independent(sample, centred=True)
        inverse = np.linalg.inv(sample.covariance())
        inverse = (inverse + inverse.T) / 2
        np.fill_diagonal(inverse, 0)
        couplings = _FORMULAS[self.correction](inverse, sample.means())
        caveat = "some pairs have no real solution, and got its real part"
        return Estimate(
            thresholded(sparse.csr_array(couplings.real), self.threshold),
            caveat=caveat if couplings.imag.any() else "",
        )

    def work(self, size: Size) -> Work:
        # Counted rows need weighted sums, which are slower than counting bits.
        per_row = 1e-10 if size.rows < size.m else 2e-12
        return Work(size.n**2 * (2e-7 + per_row * size.rows + 3e-10 * size.n), 150 * size.n**2)
