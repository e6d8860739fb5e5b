"""P-values and intervals, from estimates and their draws under random signs."""

from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.comparison.differences import DRAWS, Sums

LEVEL = 0.05
_TYPICAL_DIFFERENCE = 0.2
_ANY_PAIR = 0.1  # the weight of a pair that surely has no common edge
_LARGEST_EXPONENT = 70  # whose sums float32 still holds
_LEAST_AGREEMENT = 0.6  # correlation of a pair's two ends; a rare pair's rows can hide it


class Tested(NamedTuple):
    """A family of estimates. The intervals hold together, as the adjusted p-values do."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_values: np.ndarray
    p_adjusted: np.ndarray


def join_ends(nodes: list[Sums], *, by_precision: bool) -> Sums:
    """(contrasts, pairs), from each node's (contrasts, N). Pairs are in `triu_indices` order."""
    parts = []
    for node, own in enumerate(nodes[:-1]):
        near = Sums(*(part[..., node + 1 :] for part in own))
        far = Sums(
            *(np.stack([other[k][..., node] for other in nodes[node + 1 :]], -1) for k in range(3))
        )
        power = 1 if by_precision else 0.5
        share = 1 / (1 + ((near.variances + 1e-300) / (far.variances + 1e-300)) ** power)
        near = near.scaled(share)
        far = far.scaled(1 - share)
        together = (near.draws * far.draws).sum(axis=0)
        apart = np.sqrt(np.square(near.draws).sum(axis=0)) * np.sqrt(
            np.square(far.draws).sum(axis=0)
        )
        agreement = np.clip(together / (apart + 1e-30), _LEAST_AGREEMENT, 1)
        covariances = agreement * np.sqrt(near.variances * far.variances)
        variances = near.variances + far.variances + 2 * covariances
        parts.append(Sums(near.values + far.values, near.draws + far.draws, variances))
    return Sums(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _standardise(sums: Sums) -> tuple[np.ndarray, np.ndarray]:
    """The standard errors, and the draws as (DRAWS, estimates) of unit variance.

    Where events are rare, the rows' own variance is too small if none occurred, and the model's if
    one did. The larger of the two is safe either way.
    """
    own = np.square(sums.draws).mean(axis=0, dtype=np.float64) + 1e-60
    draws = sums.draws / np.sqrt(own).astype(np.float32)
    return np.sqrt(np.maximum(own, sums.variances)), draws.reshape(DRAWS, -1)


def combine(sums: Sums, loadings: np.ndarray) -> Sums:
    """(contrasts, 1): Σ loading · estimate over the last axis, each with its safe error."""
    errors, draws = _standardise(sums)
    combined = (draws.reshape(sums.draws.shape) * (errors * loadings).astype(np.float32)).sum(
        axis=-1, keepdims=True
    )
    values = sums.values @ loadings[:, None]
    return Sums(values, combined, np.zeros_like(values))


def test_each(sums: Sums) -> Tested:
    """Adjusted by the distribution of the largest statistic (Westfall and Young 1993)."""
    errors, draws = _standardise(sums)
    largest = np.sort(np.abs(draws).max(axis=1))
    sizes = np.abs(sums.values) / errors
    p_values = 2 * special.ndtr(-sizes)
    simulated = (1 + DRAWS - np.searchsorted(largest, sizes)) / (1 + DRAWS)
    # Bonferroni's bound reaches below what the draws resolve.
    adjusted = np.clip(simulated, p_values, p_values * sizes.size)
    bounds = -special.ndtri(LEVEL / 2 / np.array([1, sizes.size]))
    reach = np.clip(largest[-int(LEVEL * DRAWS)], *bounds) * errors
    return Tested(sums.values, sums.values - reach, sums.values + reach, p_values, adjusted)


def test_all(sums: Sums, variances: np.ndarray, chances: np.ndarray) -> float:
    """That all are 0, by the better of a statistic for one difference and one for many.

    A pair counts more if it is likely an edge, by `chances`, and if the `variances` of its
    difference are small enough for a typical one to show. Neither depends on the differences.
    """
    errors, draws = _standardise(sums)
    squares = np.square(
        np.vstack(((sums.values / errors).reshape(1, -1).astype(np.float32), draws))
    )
    visible = (_TYPICAL_DIFFERENCE**2 / (_TYPICAL_DIFFERENCE**2 + variances)).ravel()
    weights = np.broadcast_to(_ANY_PAIR + chances, variances.shape).ravel()
    # The mean Bayes factor for a difference in one pair alone.
    exponents = np.minimum(squares * (visible / 2).astype(np.float32), _LARGEST_EXPONENT)
    for_one = np.exp(exponents) @ (weights * np.sqrt(1 - visible)).astype(np.float32)
    for_many = squares @ (weights * visible).astype(np.float32)
    ranks = np.minimum(_ranks(for_one), _ranks(for_many))
    return float(np.mean(ranks <= ranks[0]))


def _ranks(values: np.ndarray) -> np.ndarray:
    """For each value, how many are at least as large."""
    return len(values) - np.searchsorted(np.sort(values), values)
