import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from pipeline import InputError, asymptotic_prediction
from pipeline.choices import LOSSES
from pipeline.theory.free_energy import SaddlePoint, free_energy
from references import RR


def log_slopes(point, setting, step=1e-4):
    """The free energy's derivative with respect to the logarithm of each variable."""
    moves = step * np.diag(point)
    ups, downs = (
        np.array([free_energy(SaddlePoint(*moved), *setting) for moved in point + sign * moves])
        for sign in (1, -1)
    )
    return (ups - downs) / (2 * step)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("setting", [(200, 80, 3, 0.4, 0.15), (225, 450, 4, 0.2, 0.02)])
def test_the_order_parameters_make_it_stationary_and_no_others_do(setting, loss):
    setting = (*setting, loss)
    point = asymptotic_prediction(*setting).saddle_point
    assert np.abs(log_slopes(point, setting)).max() < 1e-7
    for name, value in point._asdict().items():
        moved = point._replace(**{name: 1.05 * value})
        assert np.abs(log_slopes(moved, setting)).max() > 1e-5, name


@given(
    st.integers(50, 5000),
    st.floats(0.3, 3),
    st.integers(1, 4),
    st.floats(0.1, 0.5),
    st.floats(0.5, 3),
    st.sampled_from(LOSSES),
)
def test_it_is_stationary_in_any_setting(n, alpha, degree, coupling, tau, loss):
    m = round(alpha * n)
    setting = (n, m, degree, coupling, tau / np.sqrt(m), loss)
    point = asymptotic_prediction(*setting).saddle_point
    assert np.abs(log_slopes(point, setting)).max() < 1e-6


def test_it_is_the_least_objective_that_scikit_learn_finds():
    n, m, lam = 600, 600, 0.03
    model = RR.build(n, 0)
    objectives = []
    for seed in range(3):
        rows = model.sample(m, seed).astype(float)
        for centre in range(seed, n, 10):
            others = np.delete(rows, centre, axis=1)
            fit = Lasso(lam, fit_intercept=False).fit(others, rows[:, centre])
            loss = np.mean((rows[:, centre] - fit.predict(others)) ** 2) / 2
            objectives.append(loss + lam * np.abs(fit.coef_).sum())
    limit = asymptotic_prediction(n, m, 3, 0.4, lam)
    # The far spins lower it by a tenth, so this checks their terms too.
    assert limit.free_energy == pytest.approx(m / n * np.mean(objectives), rel=0.015)


def test_it_refuses_a_point_outside_its_domain():
    setting = (200, 80, 3, 0.4, 0.15)
    point = asymptotic_prediction(*setting).saddle_point
    for change in {"margin_noise": -1}, {"far_response": 100}:
        with pytest.raises(InputError, match="must be"):
            free_energy(point._replace(**change), *setting)
