"""The limit M, N → ∞ on a regular graph, and the sample complexity that follows from it."""

from dataclasses import dataclass

import numpy as np

from pipeline.choices import Loss, Signs
from pipeline.errors import require, require_positive
from pipeline.theory.far_spins import LossMoments, OrderParameters
from pipeline.theory.free_energy import SaddlePoint, free_energy
from pipeline.theory.population import PopulationLoss
from pipeline.theory.predicted_metrics import mean_order
from pipeline.theory.replica import regular_far_spins
from pipeline.theory.spectra import require_paramagnetic

_TOLERANCE = 1e-8  # the tolerance for χ and Q


@dataclass(frozen=True)
class ScalarEstimators:
    """The scalar estimators into which one spin's regression decouples as M, N → ∞.

    A neighbour's estimate is `neighbour` times the sign of its coupling. Any other spin's is
    `far(z)`, for a standard normal z. `free_energy` is the value at `saddle_point`.
    """

    neighbour: float
    far_scale: float
    precision: float
    recall: float
    rss: float
    order: OrderParameters
    saddle_point: SaddlePoint
    free_energy: float

    def far(self, z: np.ndarray) -> np.ndarray:
        """Return a far spin's estimate, given the z-score of its gradient."""
        return self.far_scale * np.sign(z) * np.maximum(np.abs(z) - self.order.threshold, 0)


def asymptotic_prediction(
    n: int,
    m: int,
    degree: int,
    coupling: float,
    lam: float,
    loss: Loss = "linear",
    *,
    signs: Signs = "random",
) -> ScalarEstimators:
    """Return the replica prediction with the mean over M rows replaced by its expectation.

    >>> round(asymptotic_prediction(10**6, 400, degree=3, coupling=0.4, lam=0.3).neighbour, 3)
    0.062
    """
    far = regular_far_spins(n, m, degree, coupling, lam, signs)
    population = PopulationLoss(degree, coupling, loss)

    def measure(smoothing: np.ndarray, noise: np.ndarray) -> LossMoments:
        means = population.solve(lam, smoothing.item(), noise.item())[1]
        curvature = np.array([means.curvature])  # with infinitely many rows, the leverage is 0
        return LossMoments(np.array([means.slope_squared]), curvature, free_curvature=curvature)

    order = mean_order(far.solve(measure, _TOLERANCE).order)
    neighbour = population.solve(lam, float(order.smoothing), float(order.margin_noise))[0]
    curvature = far.curvature(order).item()
    point = SaddlePoint(
        neighbour=neighbour,
        far_curvature=curvature,
        far_response=float(order.false_positive_rate / curvature),
        **{
            name: float(getattr(order, name))
            for name in SaddlePoint._fields
            if hasattr(order, name)
        },
    )
    hits = degree * (neighbour > 0)
    false = float((n - 1 - degree) * order.false_positive_rate)
    return ScalarEstimators(
        neighbour=neighbour,
        far_scale=far.coefficient_scale(order).item(),
        precision=hits / (hits + false) if hits else float(np.exp(-false)),
        recall=hits / degree,
        rss=float(degree * (neighbour - coupling) ** 2 + order.far_rss),
        order=order,
        saddle_point=point,
        free_energy=free_energy(point, n, m, degree, coupling, lam, loss, signs=signs),
    )


def sample_complexity(
    lam: float, coupling: float, degree: int, loss: Loss = "linear", *, signs: Signs = "random"
) -> float:
    """Return c₀: as N grows, M = c ln N rows recover a neighbourhood if c > c₀, but not if c < c₀.

    >>> round(sample_complexity(lam=0.3, coupling=0.4, degree=3), 2)
    19.41
    """
    require_paramagnetic(degree, coupling, signs)
    require_positive("lam", lam)
    require(
        lam < np.tanh(coupling),
        f"no sample size recovers the neighbours at λ = {lam:g}: it must be below their signal, "
        f"tanh K = {np.tanh(coupling):.4g}",
    )
    return 2 * PopulationLoss(degree, coupling, loss).solve(lam, 0.0, 0.0)[1].slope_squared / lam**2


def sample_complexity_bound(coupling: float) -> float:
    """Return the least c₀ of any λ, degree and loss, which is approached as λ → tanh K.

    >>> round(sample_complexity_bound(coupling=0.4), 2)
    13.85
    """
    require_positive("coupling", coupling)
    return float(2 / np.tanh(coupling) ** 2)
