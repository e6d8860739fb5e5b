"""P-values and intervals, from estimates and their wild bootstrap draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.comparison.differences import Sums
from pipeline.jit import map_threads

DRAWS = 2000
LEVEL = 0.05
_TYPICAL_DIFFERENCE = 0.2
_ANY_PAIR = 0.1  # a pair's weight in the overall test is this plus its probability of an edge
_LARGEST_EXPONENT = 70  # Sums of larger exponentials would overflow float32.
_LEAST_AGREEMENT = 0.6  # Rare items can hide the correlation of a pair's two estimates.
_BLOCK = 512  # estimates whose draws are held at once


class Tested(NamedTuple):
    """A family of estimates. The intervals hold together, as the adjusted p-values do."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_values: np.ndarray
    p_adjusted: np.ndarray


def draw_signs(count: int, random: np.random.Generator) -> np.ndarray:
    """Return (DRAWS, count) Rademacher weights, as float32."""
    return np.float32(1) - np.float32(2) * random.integers(2, size=(DRAWS, count), dtype=bool)


def join_ends(nodes: list[Sums], *, by_precision: bool) -> Sums:
    """Average each pair's two estimates, into (contrasts, pairs) in `triu_indices` order."""
    parts = []
    for node, own in enumerate(nodes[:-1]):
        near = own.take(slice(node + 1, None))
        far = Sums.stack([other.take(node) for other in nodes[node + 1 :]])
        power = 1 if by_precision else 0.5
        share = 1 / (1 + ((near.variances + 1e-300) / (far.variances + 1e-300)) ** power)
        near = near.scaled(share)
        far = far.scaled(1 - share)
        together = (near.terms * far.terms).sum(axis=0)
        agreement = np.clip(
            together / (bootstrap_errors(near) * bootstrap_errors(far)), _LEAST_AGREEMENT, 1
        )
        covariances = agreement * np.sqrt(near.variances * far.variances)
        variances = near.variances + far.variances + 2 * covariances
        parts.append(Sums(near.values + far.values, near.terms + far.terms, variances))
    return Sums(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def bootstrap_errors(sums: Sums) -> np.ndarray:
    """Return the standard deviations under random signs, which are never 0."""
    return np.sqrt(np.einsum("b...,b...->...", sums.terms, sums.terms, dtype=float) + 1e-60)


def standard_errors(sums: Sums) -> np.ndarray:
    """Return the larger of the bootstrap's standard error and the model's.

    For a rare event, the bootstrap's is too small if none occurred, and the model's if one did.
    """
    return np.maximum(bootstrap_errors(sums), np.sqrt(sums.variances))


def _over_draws(
    sums: Sums, signs: np.ndarray, summary: Callable[[np.ndarray, slice], np.ndarray]
) -> np.ndarray:
    """Apply `summary` to the (DRAWS, block) draws of each block of the flattened estimates.

    The draws have unit variance.
    """
    terms = sums.terms.reshape(len(sums.terms), -1)
    spreads = bootstrap_errors(sums).ravel().astype(np.float32)

    def summarise(start: int) -> np.ndarray:
        block = slice(start, start + _BLOCK)
        return summary(signs @ (terms[:, block] / spreads[block]), block)

    return np.array(map_threads(summarise, range(0, len(spreads), _BLOCK)))


def test_each(sums: Sums, signs: np.ndarray, freedom: float = np.inf) -> Tested:
    """Test each estimate, and adjust by the largest statistic (Westfall and Young 1993).

    The statistics are referred to Student's t with `freedom` degrees of freedom.
    """
    errors = standard_errors(sums)
    of_blocks = _over_draws(sums, signs, lambda draws, _: np.abs(draws).max(axis=1))
    largest = np.sort(of_blocks.max(axis=0))
    p_values = 2 * special.stdtr(freedom, -np.abs(sums.values) / errors)
    sizes = -special.ndtri(p_values / 2)
    simulated = (1 + DRAWS - np.searchsorted(largest, sizes)) / (1 + DRAWS)
    # Bonferroni's bound reaches below what the draws resolve.
    adjusted = np.clip(simulated, p_values, p_values * sizes.size)
    bounds = -special.ndtri(LEVEL / 2 / np.array([1, sizes.size]))
    critical = np.clip(largest[-int(LEVEL * DRAWS)], *bounds)
    margins = special.stdtrit(freedom, special.ndtr(critical)) * errors
    return Tested(sums.values, sums.values - margins, sums.values + margins, p_values, adjusted)


def test_all(sums: Sums, signs: np.ndarray, variances: np.ndarray, chances: np.ndarray) -> float:
    """Test that all are 0, by the better of a statistic for one difference and one for many.

    A pair counts more if it is likely an edge, by `chances`, and if the `variances` of its
    difference are small enough for a typical one to show. Neither depends on the differences.
    """
    observed = (sums.values / standard_errors(sums)).ravel().astype(np.float32)
    visible = _TYPICAL_DIFFERENCE**2 / (_TYPICAL_DIFFERENCE**2 + variances)
    importances = (np.ones_like(visible) * (_ANY_PAIR + chances)).ravel().astype(np.float32)
    visible = visible.ravel().astype(np.float32)

    def statistics(draws: np.ndarray, block: slice) -> np.ndarray:
        """Return both statistics as (2, 1 + DRAWS), with the observed ones first."""
        squares = np.square(np.vstack((observed[block], draws)))
        # This is the mean Bayes factor for a difference in one pair alone.
        exponents = np.minimum(squares * (visible[block] / 2), _LARGEST_EXPONENT)
        for_one = np.exp(exponents) @ (importances[block] * np.sqrt(1 - visible[block]))
        for_many = squares @ (importances[block] * visible[block])
        return np.array([for_one, for_many])

    for_one, for_many = _over_draws(sums, signs, statistics).sum(axis=0)
    ranks = np.minimum(_ranks(for_one), _ranks(for_many))
    return float(np.mean(ranks <= ranks[0]))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Count, for each value, how many are at least as large."""
    return len(values) - np.searchsorted(np.sort(values), values)
