import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.choices import LOSSES
from pipeline.solvers import Sample
from pipeline.solvers.compiled_losses import loss_derivatives
from pipeline.spins import Spins
from references import SLOPES, VALUES

sizes = given(st.integers(1, 1100), st.integers(1, 40), st.integers(0, 99))


def random_cells(m, n, seed):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), (m, n))


@sizes
def test_packing_loses_nothing(m, n, seed):
    X = random_cells(m, n, seed)
    spins = Spins.pack(X)
    assert np.array_equal(spins.unpack(), X)
    assert np.array_equal(Spins.from_bytes(spins.to_bytes(), m).words, spins.words)
    assert np.array_equal(Spins.from_blocks(spins.to_blocks(), m).words, spins.words)


@sizes
def test_moments_match_numpy(m, n, seed):
    X, weights = random_cells(m, n, seed), np.random.default_rng(seed).random(m) + 0.1
    spins = Spins.pack(X)
    assert np.allclose(spins.second_moments(np.arange(n)), X.T.astype(float) @ X / m)
    assert np.array_equal(spins.minus_counts_by_row(), (X < 0).sum(axis=1))
    assert np.allclose(spins.means(), X.mean(axis=0))
    assert np.allclose(Sample(spins, weights).covariance(), np.cov(X.T, aweights=weights, ddof=0))


@given(st.integers(1, 700), st.integers(1, 200), st.integers(0, 99))
def test_mismatches_match_numpy(m, n, seed):
    random = np.random.default_rng(seed)
    X = random_cells(m, n, seed)
    X[:, random.integers(n)] = -1  # differs from the constant in every row, which fills a counter
    with_constant = np.column_stack((X, np.ones(m)))
    expected = (m - with_constant.T @ with_constant) / 2
    spins = Spins.pack(X)
    columns = random.integers(n + 1, size=random.integers(1, 24))
    assert np.array_equal(spins.mismatches(columns), expected[columns])
    assert np.array_equal(spins.all_mismatches()[: n + 1, : n + 1], expected)


@pytest.mark.parametrize("stray", [0, 2, -2, 127, -128, 257, 0.5, np.nan])
def test_packing_notices_one_stray_value(stray):
    X = random_cells(70, 33, 0).astype(np.int8 if stray in range(-128, 128) else float)
    assert Spins.pack_numbers(X)[1] == -1
    X[69, 32] = stray
    assert Spins.pack_numbers(X) is None


@pytest.mark.parametrize("loss", LOSSES)
class TestLosses:
    def test_the_slope_at_zero_is_minus_one_as_the_theory_and_plans_assume(self, loss):
        assert loss_derivatives(loss, np.zeros(1))[1] == pytest.approx(-1)

    def test_value_and_slope(self, loss):
        x = np.linspace(-40, 40, 4001)
        values, slopes, _ = loss_derivatives(loss, x)
        np.testing.assert_allclose(values, VALUES[loss](x), rtol=1e-14)
        np.testing.assert_allclose(slopes, SLOPES[loss](x), rtol=1e-14, atol=1e-15)

    @pytest.mark.parametrize("chi", [0.3, 25.0])
    def test_smoothing_is_the_moreau_envelope(self, loss, chi):
        x = np.linspace(-9, 9, 19)
        y = np.linspace(-12, 12, 400_001)[:, None]
        values, slopes, curvatures = loss_derivatives(loss, x, chi)
        envelope = (VALUES[loss](y) + (y - x) ** 2 / (2 * chi)).min(axis=0)
        assert np.allclose(values, envelope, atol=1e-8)
        step = 1e-3
        differences = loss_derivatives(loss, x + step, chi) - loss_derivatives(loss, x - step, chi)
        assert np.allclose(differences[:2] / (2 * step), [slopes, curvatures], atol=1e-5)
