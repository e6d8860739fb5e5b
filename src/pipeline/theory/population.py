"""The neighbours' regression on a regular tree, with the mean over rows taken in expectation."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.choices import Loss
from pipeline.errors import ConvergenceError
from pipeline.solvers.compiled_losses import loss_derivatives

_Z, _Z_SHARES = np.polynomial.hermite_e.hermegauss(32)  # quadrature for a standard normal z
_MOST_STEPS = 200
_RESOLUTION = 1e-12  # the estimate's tolerance
_LONGEST_STEP = 1.0  # caps Newton's step, which is huge where the loss is nearly flat


class Expectations(NamedTuple):
    """Expectations of the smoothed loss, when every neighbour has the same estimate."""

    loss: float
    slope_squared: float
    curvature: float
    gradient: float  # with respect to one neighbour's coefficient
    gradient_slope: float  # the gradient's derivative as all neighbours' estimates move together


class PopulationLoss:
    """The population loss of a centre on a regular tree, as a function of the estimate.

    The centre's products with its neighbours are independent, each with the mean tanh K.
    """

    def __init__(self, degree: int, coupling: float, loss: Loss) -> None:
        self._degree = degree
        self._loss = loss
        opposed = np.arange(degree + 1)
        cumulative = special.bdtr(opposed, int(degree), (1 - np.tanh(coupling)) / 2)
        # The rows are the numbers of opposed neighbours, and the columns the values of z.
        self._chances = np.outer(np.diff(cumulative, prepend=0), _Z_SHARES / _Z_SHARES.sum())
        self._sums = (degree - 2 * opposed)[:, None]

    def at(self, estimate: float, smoothing: float, noise: float) -> Expectations:
        margins = estimate * self._sums + np.sqrt(noise) * _Z
        value, slope, curvature = loss_derivatives(self._loss, margins, smoothing)
        gradient = slope * self._sums / self._degree
        gradient_slope = curvature * self._sums**2 / self._degree
        terms = value, slope**2, curvature, gradient, gradient_slope
        return Expectations(*(float(np.vdot(self._chances, term)) for term in terms))

    def solve(self, lam: float, smoothing: float, noise: float) -> tuple[float, Expectations]:
        """Return the neighbours' common estimate and the expectations there, by Newton's method."""
        estimate = low = 0.0
        high = np.inf
        for _ in range(_MOST_STEPS):
            means = self.at(estimate, smoothing, noise)
            step = -(means.gradient + lam) / max(means.gradient_slope, 1e-100)
            if step > 0:
                low = estimate
            else:
                high = estimate
            if min(abs(step), high - low) < _RESOLUTION:
                return estimate, means
            estimate += min(step, _LONGEST_STEP)
            if not low < estimate < high:
                estimate = (low + high) / 2
        raise ConvergenceError(f"the neighbours' estimate did not converge at λ = {lam:g}")
