"""The means and correlations that the local theory estimates from a sample of the model."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pipeline.models.model import IsingModel
from pipeline.spins import Spins
from pipeline.theory.sample_pool import CHUNK_ROWS
from pipeline.theory.spectra import Quadrature, binned

# A spin's closeness to a centre is its largest absolute correlation with that centre or one of its
# neighbours. The far equations take a spin's gradient to have mean 0, which fails for close spins,
# so those must be near. The limits were set on the design models of benchmarks/theory_errors.py.
_CLOSE = 0.1
MOST_CLOSE = 2000  # the most spins that are near a centre because they are close
_NOTICEABLE = 0.065  # a closeness of six standard errors
_MOST_NOTICEABLE = 40  # spins that are only noticeable are added until this many are near
_PATCH = CHUNK_ROWS // 16  # the most spins whose spectrum the sample estimates with little noise
_SPECTRUM_BINS = 24
_LEAST_EIGENVALUE = 1e-4  # a floor, since spins that are copies in the sample would give 0


class CorrelationEstimates:
    """The spins' `means`, which are zero unless fields are fitted, and their correlations."""

    def __init__(self, model: IsingModel, sample: Spins, fit_fields: bool) -> None:
        self._couplings = model.couplings
        self._sample = sample
        largest = 1 - 1 / sample.m  # a spin that is constant in the sample still has some variance
        self.means = np.clip(sample.means() * fit_fields, -largest, largest)
        self._deviations = np.sqrt(1 - self.means**2)

    def correlates(self, centres: np.ndarray) -> tuple[sparse.csr_array, bool]:
        """Mark the spins, other than its neighbours, that are closest to each centre.

        Returns the (centres, N) marks, and whether a centre has more than MOST_CLOSE close spins.
        """
        spins, counts = zip(*map(self._closest, centres), strict=True)
        starts = np.append(0, np.cumsum([len(own) for own in spins]))
        parts = np.ones(starts[-1]), np.concatenate(spins), starts
        marks = sparse.csr_array(parts, shape=(len(centres), self._sample.n))
        return marks.sorted_indices(), max(counts) > MOST_CLOSE

    def spectrum(self) -> Quadrature:
        """Return the correlation matrix's spectrum, from a connected patch if N is large."""
        patch = np.arange(self._sample.n)
        if len(patch) > _PATCH:
            patch = csgraph.reverse_cuthill_mckee(self._couplings, symmetric_mode=True)[-_PATCH:]
        means = self.means[patch]
        deviations = self._deviations[patch]
        products = self._sample.select(patch).second_moments(np.arange(len(patch)))
        correlations = (products - np.outer(means, means)) / np.outer(deviations, deviations)
        np.fill_diagonal(correlations, 1.0)
        return binned(
            np.maximum(np.linalg.eigvalsh(correlations), _LEAST_EIGENVALUE), _SPECTRUM_BINS
        )

    def _correlations(self, spins: np.ndarray) -> np.ndarray:
        """Return the correlations of these spins with all spins, as a (spins, N) array."""
        covariances = self._sample.second_moments(spins) - self.means[spins, None] * self.means
        return covariances / (self._deviations[spins, None] * self._deviations)

    def _closest(self, centre: int) -> tuple[np.ndarray, int]:
        """Return one centre's correlates, and the number of spins that are close to it."""
        edges = slice(*self._couplings.indptr[centre : centre + 2])
        core = np.append(self._couplings.indices[edges], centre)
        closeness = np.abs(self._correlations(core)).max(axis=0)
        closeness[core] = 0
        noticeable = np.flatnonzero(closeness > _NOTICEABLE)
        ranked = noticeable[np.argsort(-closeness[noticeable], kind="stable")]
        close = int(np.count_nonzero(closeness > _CLOSE))
        return ranked[: np.clip(close, _MOST_NOTICEABLE, MOST_CLOSE)].copy(), close
