"""Which spins the local theory regresses a centre on, and how it groups the others.

The sparse arrays are (centres, N). An entry's `owner` is the position of its centre.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.models.model import IsingModel
from pipeline.theory.far_spins import Kinds
from pipeline.theory.near_kernel import NO_FIELD, NearSets
from pipeline.theory.survey import Survey
from pipeline.theory.tails import spin_skewness

MOST_RARE = 2000  # spins that a centre can be regressed on because they are rare
_BINS = 8  # kinds of plain far spins, and again of pulled ones


class Split(NamedTuple):
    """Every centre's near and far spins."""

    near: NearSets
    far_counts: np.ndarray  # (centres,)
    kinds: Kinds
    has_skewed_far: bool = False  # there were too many rare spins to make them all near


class Splitter:
    """Near spins are the neighbours, the bystanders and, on request, rare spins."""

    def __init__(
        self, model: IsingModel, survey: Survey, centres: np.ndarray, fit_fields: bool
    ) -> None:
        self._centres = centres
        self._constant = model.n if fit_fields else NO_FIELD
        self._means = np.abs(survey.means)  # flipping a spin only swaps its gradient's two tails
        self._truth = model.couplings[centres]
        self._around = survey.surroundings(centres)
        self._own = _mask(np.arange(len(centres)), centres, self._truth.shape)
        self.usual = self._split(self._around.bystanders)

    def with_rare(self, most_skewness: np.ndarray) -> Split:
        """Each centre is also regressed on the spins that are more skewed than its limit."""
        skewness = np.abs(spin_skewness(self._means))
        rarest = np.argsort(-skewness, kind="stable")[:MOST_RARE]
        owners, places = np.nonzero(skewness[rarest] > most_skewness[:, None])
        rare = _mask(owners, rarest[places], self._truth.shape)
        is_short = np.count_nonzero(skewness > most_skewness.min()) > MOST_RARE
        return self._split(self._around.bystanders + rare)._replace(has_skewed_far=bool(is_short))

    def _split(self, extra: sparse.csr_array) -> Split:
        is_near = (abs(self._truth) + extra) > 0
        is_whole = len(self._centres) == len(self._means)
        if is_whole:  # so that both ends of a near pair see the same rows
            is_near = is_near + is_near.T
        is_near = sparse.csr_array(is_near > self._own)
        is_near.sort_indices()
        owners, columns = (part.astype(np.int64) for part in is_near.nonzero())
        near = NearSets(
            centres=self._centres,
            starts=is_near.indptr.astype(np.int64),
            columns=columns,
            couplings=_lookup(self._truth, owners, columns),
            mirrors=np.argsort(columns, kind="stable") if is_whole else np.empty(0, np.int64),
            constant=self._constant,
        )
        far_counts = len(self._means) - 1.0 - np.diff(near.starts)
        return Split(near, far_counts, self._kinds(is_near + self._own))

    def _kinds(self, not_far: sparse.csr_array) -> Kinds:
        groups = self._plain_kinds(not_far), self._pulled_kinds(not_far)
        traits = np.concatenate(groups, axis=2)
        is_used = traits[:2].sum(axis=(0, 1)) > 0
        is_used[0] |= not is_used.any()  # there may be no far spins at all
        far, pulled, variances, explained, pulls, means = traits[:, :, is_used]
        return Kinds(
            shares=far / np.maximum(far.sum(axis=1, keepdims=True), 1),
            variances=np.where(variances > 0, variances, 1.0),
            unexplained=1 - explained,
            pulls=pulls,
            means=means,
            shielders=pulled / np.maximum(pulled.sum(axis=1, keepdims=True), 1),
            shielding=self._around.shielding,
        )

    def _plain_kinds(self, not_far: sparse.csr_array) -> np.ndarray:
        """Spins without a pull, binned by variance, in the layout of `_pulled_kinds`."""
        variances = 1 - self._means**2
        members = 1.0 * (_bin(np.log(variances))[:, None] == np.arange(_BINS))  # (N, bins)
        sizes = members.sum(axis=0)
        far = sizes - (not_far + (self._around.pulls != 0)) @ members
        averages = np.array([variances, self._means]) @ members / np.maximum(sizes, 1)
        return np.array(np.broadcast_arrays(far, 0.0, averages[0], 0.0, 0.0, averages[1]))

    def _pulled_kinds(self, not_far: sparse.csr_array) -> np.ndarray:
        """(6, centres, bins of the pull).

        The six are the numbers of far spins and of all, and the spins' average variance, explained
        share, pull and mean.
        """
        owners, spins = self._around.pulls.nonzero()
        pulls = _lookup(self._around.pulls, owners, spins)
        means = self._means[spins]
        traits = 1 - means**2, _lookup(self._around.explained, owners, spins), pulls, means
        bins = owners * _BINS + _bin(pulls)

        def totals(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(bins, values, len(self._centres) * _BINS).reshape(-1, _BINS)

        sizes = totals(None)
        averages = [totals(values) / np.maximum(sizes, 1) for values in traits]
        return np.array([sizes - totals(_lookup(not_far, owners, spins)), sizes, *averages])


def _bin(values: np.ndarray) -> np.ndarray:
    """Which of `_BINS` equal parts of their range each value is in."""
    return np.digitize(values, np.histogram_bin_edges(values, _BINS)[1:-1])


def _mask(owners: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(owners), bool), (owners, columns)), shape=shape)


def _lookup(matrix: sparse.csr_array, owners: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[owners, columns] if len(owners) else np.empty(0)
