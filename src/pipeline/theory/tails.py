"""Tails of a far spin's gradient, in units of its standard deviation."""

import numpy as np
from scipy import special

# A Gauss–Legendre rule on (0, 1).
_POINTS = (np.polynomial.legendre.leggauss(4)[0] + 1) / 2
_SHARES = np.polynomial.legendre.leggauss(4)[1] / 2
_NEAREST = 1e-3  # the smallest cut, since at 0 the saddle-point formula is 0/0
_FARTHEST = 30.0  # the largest cut, in standard deviations; the tail beyond is 10⁻¹⁹⁸
_LEAST_VARIANCE = 1e-3  # a floor, since the variance vanishes at the end of a bounded sum's range


def excess_moments(cut: np.ndarray, gap: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Return P(z > cut + gap) and E[(z − cut)²; z > cut + gap], for a standard normal z."""
    edge = cut + gap
    chance = special.ndtr(-edge)
    density = np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi)
    return chance, np.maximum((1 + cut**2) * chance + (gap - cut) * density, 0)


def spin_skewness(means: np.ndarray) -> np.ndarray:
    """Return the skewness of ±1 spins with these means. Excess kurtosis is its square, less 2."""
    return -2 * means / np.sqrt(1 - means**2)


def normal_equivalent(cut: np.ndarray, skewness: np.ndarray, kurtosis: np.ndarray) -> np.ndarray:
    """Return the normal z-score with the tail probability of a standardised sum beyond `cut`.

    This is a saddle-point approximation. Exponential tilting moves the sum's mean to x and its
    variance to V(x). The skewness and the excess kurtosis fix V to second order, which is exact for
    binomial, Poisson and gamma sums. Then z is Barndorff-Nielsen's r* = r + ln(u/r)/r, with r²/2 =
    ∫(cut − x)/V dx and u = √V(cut) ∫1/V dx.
    """
    cut = np.clip(cut, _NEAREST, _FARTHEST)
    bend = (kurtosis - skewness**2) / 2

    def variance(mean: np.ndarray) -> np.ndarray:
        return np.maximum(1 + mean * (skewness + bend * mean), _LEAST_VARIANCE)

    steps = [share / variance(point * cut) for point, share in zip(_POINTS, _SHARES, strict=True)]
    r = cut * np.sqrt(
        2 * sum((1 - point) * step for point, step in zip(_POINTS, steps, strict=True))
    )
    u = cut * sum(steps) * np.sqrt(variance(cut))
    return np.minimum(r + np.log(u / r) / r, _FARTHEST)


def both_exceed(first: np.ndarray, second: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Return P(X > first and Y > second) for correlated standard normals, by Owen's T function."""
    first = np.maximum(first, 1e-6)  # the formula takes positive cuts
    second = np.maximum(second, 1e-6)
    spread = np.sqrt(1 - correlation**2)

    def half(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        slope = (other - correlation * own) / (own * spread)
        return special.ndtr(-own) / 2 - special.owens_t(own, slope)

    return np.maximum(half(first, second) + half(second, first), 0)
