"""One-step estimates of the groups' couplings and fields, and of contrasts between them.

Each node's logistic regression takes one Newton step from given couplings, with the groups free to
differ. That step is a sum over the primary sampling units, so giving each unit a random sign shows
how it varies by chance. This is the wild cluster bootstrap.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.errors import ConvergenceError
from pipeline.jit import map_threads
from pipeline.selection.cells import Cells
from pipeline.selection.primary_units import PrimaryUnits
from pipeline.spins import Spins

# These are prior precisions of a group's departure, relative to its own information. The first
# frees a node's other couplings, so that each estimate is of its own pair alone. The second holds
# them fixed, which gives a score test that is more sensitive to whether anything differs at all.
_FREE = 0.0
_HELD = 1e3
_RIDGE = 1.0  # on every variable, which keeps a column that one group lacks from being singular
_FIELD_RIDGE = 0.1
_MOST_STEPS = 100
_TOLERANCE = 1e-4  # the largest change of a field in the last step
_MOST_LEVERAGE = 0.5
_MOST_SIGNS = 1000  # enough for a sum under random signs to be as normal as that over the units
_LEAST_PAIRING = 1e-3  # keeps rounding errors from being tested where the groups are identical
_TINY = 1e-300  # keeps 0/0 at 0


class Sums(NamedTuple):
    """Estimates, each of which is a sum over rows. The last axes are for what is estimated."""

    values: np.ndarray
    terms: np.ndarray  # (signs, …) float32: the part that each random sign multiplies
    variances: np.ndarray  # model-based, with the design effects and the gain from pairing

    def scaled(self, factors: np.ndarray) -> "Sums":
        return Sums(
            self.values * factors,
            self.terms * factors.astype(np.float32),
            self.variances * factors**2,
        )

    def take(self, places: slice | int) -> "Sums":
        """Return the estimates at these places of the last axis."""
        return Sums(*(part[..., places] for part in self))

    def rows(self, places: slice | np.ndarray) -> "Sums":
        """Return these rows of estimates that are (contrasts, pairs) or (contrasts, nodes)."""
        return Sums(self.values[places], self.terms[:, places], self.variances[places])

    @classmethod
    def stack(cls, sums: "list[Sums]") -> "Sums":
        """Join the estimates along a new last axis."""
        return cls(*(np.stack(parts, axis=-1) for parts in zip(*sums, strict=True)))


class NodeDifferences(NamedTuple):
    """One node's estimates, which are (contrasts, N) for couplings and (contrasts,) for fields."""

    free: Sums
    held: Sums
    fields: Sums


@dataclass(frozen=True)
class Design:
    """The rows of all groups, and what to estimate. `cells.covariates` lacks the groups."""

    cells: Cells
    forced: Spins | None
    groups: np.ndarray  # (M,), from 0
    contrasts: np.ndarray  # (contrasts, groups): the coefficients of each linear combination
    common: np.ndarray  # (N, N): the couplings of one fit to all groups
    departures: np.ndarray  # (groups, N, N): how far from those each group's step starts
    design_effects: np.ndarray  # (groups, N, N), of each pair within each group
    units: PrimaryUnits

    @property
    def sign_count(self) -> int:
        """The number of random signs in a draw. To save time, very many units share them."""
        return min(self.units.count, _MOST_SIGNS)


def node_differences(design: Design) -> list[NodeDifferences]:
    """Return the estimates from each node's regression."""
    return map_threads(_Regressions(design).differences, range(design.cells.n))


class _GroupSums(NamedTuple):
    """The sums over one group's rows that a node's Newton step needs.

    The regression has K columns: the S that make up a field, and then the N spins.
    """

    hessian: np.ndarray  # (K, K)
    gradient: np.ndarray  # (K,)
    terms: np.ndarray  # (signs, K) float32: the part of the gradient that each sign multiplies
    centring: np.ndarray  # (K, N): from those columns to the spins less the group's means


class _Regressions:
    """The M rows are sorted by group here, so that each group is a slice."""

    def __init__(self, design: Design) -> None:
        self.design = design
        order = np.argsort(design.groups, kind="stable")
        groups = design.groups[order]
        count = design.contrasts.shape[1]
        self.group_rows = [
            slice(*ends) for ends in pairwise(np.searchsorted(groups, range(count + 1)))
        ]
        self.order = order
        self.groups = groups
        cells = design.cells.take_rows(order)
        self.weights = cells.row_weights
        self.spins = cells.unpack()  # (M, N), with 0 for a missing value
        self.missing = np.nonzero(self.spins == 0)
        self.is_used = self.spins != 0
        if design.forced is not None:
            self.is_used &= design.forced.unpack()[order] > 0

        members = np.eye(count)[groups]
        covariates = np.empty((cells.m, 0)) if cells.covariates is None else cells.covariates
        self.shifts = np.hstack((members, covariates))  # (M, S): the columns that make up a field
        weighted = members.T * self.weights
        means = weighted @ self.spins / np.maximum(weighted @ np.abs(self.spins), _TINY)
        self.filled = np.where(self.spins, self.spins, means[groups])
        self.couplings = design.common + design.departures
        self.local_fields = np.vstack(  # (M, N), from which missing values are imputed
            [self.filled[rows] @ self.couplings[g] for g, rows in enumerate(self.group_rows)]
        )
        if cells.missing is not None:
            for node, fields in enumerate(self.local_fields.T):
                fields += self.shifts @ self._fit_shifts(node, fields)

    def _fit_shifts(self, node: int, offsets: np.ndarray) -> np.ndarray:
        """Return the (S,) fields of the groups and effects of the covariates, given `offsets`."""
        weights = self.weights * self.is_used[:, node]
        ridge = _FIELD_RIDGE * np.eye(self.shifts.shape[1])
        effects = np.zeros(len(ridge))
        for count in range(_MOST_STEPS):
            expected = np.tanh(offsets + self.shifts @ effects)
            residuals = weights * (self.spins[:, node] - expected)
            gradient = residuals @ self.shifts - ridge @ effects
            hessian = _weighted_products(self.shifts, weights * (1 - expected**2)) + ridge
            step = np.linalg.solve(hessian, gradient)
            longest = np.abs(step).max()
            limit = 5 / (10 + count)  # A limit that shrinks keeps the steps from cycling.
            effects += step / max(1, longest / limit)
            if longest < _TOLERANCE:
                return effects
        raise ConvergenceError("the groups' fields did not converge")

    def _columns(self, node: int) -> np.ndarray:
        """Return the (M, K) predictors. Missing values are imputed without the node's own value."""
        columns = np.hstack((self.shifts, self.filled))
        predictors = columns[:, self.shifts.shape[1] :]
        rows, others = self.missing
        own_pull = self.filled[rows, node] * self.couplings[self.groups[rows], node, others]
        predictors[rows, others] = np.tanh(self.local_fields[rows, others] - own_pull)
        predictors[:, node] = 0
        return columns

    def _sum_group(
        self, node: int, group: int, columns: np.ndarray, expected: np.ndarray
    ) -> _GroupSums:
        rows = self.group_rows[group]
        columns = columns[rows]
        weights = self.weights[rows] * self.is_used[rows, node]
        residuals = self.spins[rows, node] - expected[rows]
        variances = 1 - expected[rows] ** 2
        hessian = _weighted_products(columns, weights * variances)
        s = self.shifts.shape[1]
        centring = np.eye(len(hessian))[:, s:]
        centring[group] = -hessian[group, s:] / (hessian[group, group] + _TINY)
        terms = self._terms(self.order[rows], weights * residuals, columns).astype(np.float32)
        return _GroupSums(hessian, (weights * residuals) @ columns, terms, centring)

    def _terms(self, rows: np.ndarray, residuals: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Split the gradient of these rows of the table among the random signs, as (signs, K)."""
        units = self.design.units
        if units.cells.strata is None:  # Under the null hypothesis, the terms need no centring.
            labels = units.rows.labels[rows]
            factors = residuals / np.sqrt(units.repeats[labels])
        else:
            gradients = np.zeros((columns.shape[1], units.cells.m))
            gradients[:, rows] = columns.T * residuals
            columns = units.deviations(gradients).T
            labels = np.arange(units.count)
            factors = np.ones(units.count)
        shape = self.design.sign_count, len(labels)
        by_sign = sparse.csc_array((factors, labels % shape[0], np.arange(shape[1] + 1)), shape)
        return by_sign @ columns

    def differences(self, node: int) -> NodeDifferences:
        design = self.design
        contrasts = design.contrasts
        columns = self._columns(node)
        starts = self.couplings[:, node]
        offsets = np.einsum("mn,mn->m", columns[:, self.shifts.shape[1] :], starts[self.groups])
        effects = self._fit_shifts(node, offsets)
        expected = np.tanh(offsets + self.shifts @ effects)
        count = len(self.group_rows)
        step = _Step([self._sum_group(node, group, columns, expected) for group in range(count)])

        n = design.cells.n
        of_couplings = np.zeros((len(step.hessian), len(contrasts) * n))
        of_couplings[step.k - n :] = np.kron([contrasts.sum(axis=1), *contrasts.T], np.eye(n))
        of_fields = np.zeros((len(step.hessian), len(contrasts)))
        of_fields[:count] = contrasts.T
        design_effects = np.tile(design.design_effects[:, node], len(contrasts))
        free = step.estimate(_FREE, of_couplings, design_effects)
        free = free._replace(values=free.values + (contrasts @ starts).ravel())
        both = step.estimate(
            _HELD,
            np.hstack((of_fields, of_couplings)),
            np.hstack((np.ones(contrasts.T.shape), design_effects)),
        )
        held = both.take(slice(len(contrasts), None))
        fields = both.take(slice(len(contrasts)))

        # Fitting the common couplings makes a field's difference vary more than its step shows.
        information = np.trace(step.hessian[:count, :count])
        leverage = min(step.k / (information + _TINY), _MOST_LEVERAGE)
        fields = fields._replace(
            values=fields.values + contrasts @ effects[:count],
            variances=fields.variances / (1 - leverage) ** 2,
        )
        return NodeDifferences(_by_contrast(free, n), _by_contrast(held, n), fields)


class _Step:
    """One Newton step of a node. Its V variables are the K common ones, then N for each group."""

    def __init__(self, groups: list[_GroupSums]) -> None:
        self.groups = groups
        self.k, n = groups[0].centring.shape
        self.departures = [slice(self.k + g * n, self.k + (g + 1) * n) for g in range(len(groups))]
        self.hessian = np.zeros((self.departures[-1].stop,) * 2)
        for group, own in zip(groups, self.departures, strict=True):
            mixed = group.hessian @ group.centring
            self.hessian[: self.k, : self.k] += group.hessian
            self.hessian[: self.k, own] = mixed
            self.hessian[own, : self.k] = mixed.T
            self.hessian[own, own] = group.centring.T @ mixed
        self.ridges = np.full(len(self.hessian), _RIDGE)
        self.ridges[: self.k - n] = _FIELD_RIDGE

    def estimate(self, stiffness: float, picks: np.ndarray, design_effects: np.ndarray) -> Sums:
        """Estimate the P linear combinations `picks`, (V, P), of the step's variables.

        `design_effects` is (groups, P).
        """
        precisions = self.ridges.copy()
        precisions[self.k :] += stiffness * np.maximum(np.diag(self.hessian)[self.k :], 0)
        solved = np.linalg.solve(self.hessian + np.diag(precisions), picks)
        values = np.zeros(picks.shape[1])
        variances, unpaired = np.zeros((2, len(self.groups), picks.shape[1]))
        terms = np.zeros((len(self.groups[0].terms), picks.shape[1]), np.float32)
        for g, (group, own) in enumerate(zip(self.groups, self.departures, strict=True)):
            loadings = solved[: self.k] + group.centring @ solved[own]  # (K, P), on its gradient
            values += group.gradient @ loadings
            own_terms = group.terms @ loadings.astype(np.float32)
            terms += own_terms
            unpaired[g] = np.einsum("bp,bp->p", own_terms, own_terms)
            variances[g] = np.sum(loadings * (group.hessian @ loadings), axis=0)
        # The model takes the groups to be independent. Where a unit has rows in several, its terms
        # partly cancel, and the variance falls by the same factor as their sum of squares.
        paired = np.einsum("bp,bp->p", terms, terms, dtype=float)
        pairing = (paired + _TINY) / (unpaired.sum(axis=0) + _TINY)
        total = np.maximum(pairing, _LEAST_PAIRING) * np.sum(design_effects * variances, axis=0)
        if stiffness == _FREE:  # Where a group has no information, the ridge must not supply any.
            total += np.maximum(np.sum(picks * solved, axis=0) - variances.sum(axis=0), 0)
        return Sums(values, terms, total)


def _weighted_products(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return XᵀWX, in a form that NumPy recognises as symmetric, which halves the work."""
    scaled = columns * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _by_contrast(sums: Sums, n: int) -> Sums:
    return Sums(*(part.reshape(*part.shape[:-1], -1, n) for part in sums))
