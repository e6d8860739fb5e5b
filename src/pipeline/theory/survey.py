"""What the local theory measures on a supply of the model's rows: who is correlated with whom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.models.model import IsingModel
from pipeline.spins import Spins
from pipeline.theory.spectra import Quadrature, binned
from pipeline.theory.supply import CHUNK

# A spin's closeness to a centre is its largest correlation with that centre or a neighbour. The
# limits were set on the design models of benchmarks/theory_errors.py.
_NOTICEABLE = 0.065  # six standard errors
_BYSTANDERS = ((_NOTICEABLE, 40), (0.2, 80), (0.5, 500))  # above each closeness, at most so many
_PULLED = 0.1  # the closeness above which a far spin's gradient is given a mean
_PROBES = 8  # pulled spins whose correlations with the others are measured
_RIDGE = 1e-6  # for neighbours that are copies of each other
_PATCH = CHUNK // 16  # spins whose spectrum the supply measures with little noise
_SPECTRUM_BINS = 24
_LEAST_EIGENVALUE = 1e-4  # spins that are copies in the supply would give 0


class Surroundings(NamedTuple):
    """The spins that are correlated with each centre's neighbourhood, as (centres, N) arrays.

    A centre has pulls only if they reach beyond its bystanders.
    """

    bystanders: sparse.csr_array  # the closest spins that are not neighbours
    pulls: sparse.csr_array  # the size of a spin's mean gradient, in units of λ
    explained: sparse.csr_array  # the share of its variance that the neighbours explain
    shielding: np.ndarray  # (centres,) see `Kinds`


class _Around(NamedTuple):
    """One centre's part of `Surroundings`."""

    bystanders: np.ndarray  # (bystanders,) spins
    pulled: np.ndarray = np.empty(0, np.int64)  # (pulled,) spins
    pulls: np.ndarray = np.empty(0)  # (pulled,)
    explained: np.ndarray = np.empty(0)  # (pulled,)
    shielding: float = 0.0


class Survey:
    """The spins' `means` (zero unless fields are fitted), and their correlations."""

    def __init__(self, model: IsingModel, supply: Spins, fit_fields: bool) -> None:
        self._couplings = model.couplings
        self._supply = supply
        largest = (
            1 - 1 / supply.m
        )  # a spin that never changed in the supply still has some variance
        self.means = np.clip(supply.means() * fit_fields, -largest, largest)
        self._deviations = np.sqrt(1 - self.means**2)

    def surroundings(self, centres: np.ndarray) -> Surroundings:
        around = [self._around(centre) for centre in centres]
        bystanders = [each.bystanders for each in around]
        pulled = [each.pulled for each in around]
        return Surroundings(
            bystanders=self._stack(bystanders, [np.ones(len(spins)) for spins in bystanders]),
            pulls=self._stack(pulled, [each.pulls for each in around]),
            explained=self._stack(pulled, [each.explained for each in around]),
            shielding=np.array([each.shielding for each in around]),
        )

    def spectrum(self) -> Quadrature:
        """Of the correlation matrix of all spins, or of a connected patch of them."""
        patch = np.arange(self._supply.n)
        if len(patch) > _PATCH:
            from scipy.sparse import csgraph  # slow to import

            patch = csgraph.reverse_cuthill_mckee(self._couplings, symmetric_mode=True)[-_PATCH:]
        means = self.means[patch]
        deviations = self._deviations[patch]
        products = self._supply.select(patch).second_moments(np.arange(len(patch)))
        correlations = (products - np.outer(means, means)) / np.outer(deviations, deviations)
        np.fill_diagonal(correlations, 1.0)
        return binned(
            np.maximum(np.linalg.eigvalsh(correlations), _LEAST_EIGENVALUE), _SPECTRUM_BINS
        )

    def _correlations(self, spins: np.ndarray) -> np.ndarray:
        """(spins, N): of these spins with all."""
        covariances = self._supply.second_moments(spins) - self.means[spins, None] * self.means
        return covariances / (self._deviations[spins, None] * self._deviations)

    def _around(self, centre: int) -> _Around:
        edges = slice(*self._couplings.indptr[centre : centre + 2])
        neighbours = self._couplings.indices[edges]
        core = np.concatenate((neighbours, [centre]))
        correlations = self._correlations(core)
        closeness = np.abs(correlations).max(axis=0)
        closeness[core] = 0
        close = np.flatnonzero(closeness > _NOTICEABLE)
        close = close[np.argsort(-closeness[close], kind="stable")]
        taken = max(min(int(np.sum(closeness > least)), most) for least, most in _BYSTANDERS)
        pulled = close[: np.count_nonzero(closeness > _PULLED)]
        if len(pulled) <= taken or not len(neighbours):
            return _Around(close[:taken])

        # A neighbour's gradient is λ in size, and a spin inherits it by its regression on them.
        among = correlations[:-1, neighbours] + _RIDGE * np.eye(len(neighbours))
        across = correlations[:-1, pulled]
        slopes = np.linalg.solve(among, across)  # (neighbours, pulled)
        signs = np.sign(self._couplings.data[edges])
        direction = (signs / self._deviations[neighbours]) @ slopes
        pulls = np.minimum(np.abs(direction) * self._deviations[pulled], 1.0)
        explained = np.clip((slopes * across).sum(axis=0), 0, 1 - _RIDGE)

        # The Rayleigh quotient of that direction in the partial correlations, from a few rows.
        probes = np.linspace(0, len(pulled) - 1, _PROBES).astype(int)
        partial = self._correlations(pulled[probes])[:, pulled] - slopes[:, probes].T @ across
        probed = direction[probes]
        quotient = probed @ partial @ direction / (probed @ probed + _RIDGE)
        return _Around(close[:taken], pulled, pulls, explained, max(quotient, 0.0))

    def _stack(self, spins: Sequence[np.ndarray], values: Sequence[np.ndarray]) -> sparse.csr_array:
        starts = np.append(0, np.cumsum([len(own) for own in spins]))
        parts = np.concatenate(values), np.concatenate(spins), starts
        return sparse.csr_array(parts, shape=(len(spins), self._supply.n)).sorted_indices()
