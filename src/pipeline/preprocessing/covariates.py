"""Covariates, as the design matrix that shifts each variable's field."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc
from sklearn.linear_model import LogisticRegression

from pipeline.errors import require
from pipeline.preprocessing.advice import counted, quoted
from pipeline.preprocessing.side import MOST_PLAIN_LEVELS
from pipeline.selection.cells import Cells, renumbered
from pipeline.selection.primary_units import PrimaryUnits

MOST_TERMS = 200
_LEAST_VARIANCE = 1e-9  # of a direction; levels sum to one, and covariates may repeat each other
_KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles, as Harrell (2015) advises for four
_FARTHEST = 100  # spans of the knots; an outlier beyond would leave the other values no variance
_LACK_OF_FIT_LEVEL = 1e-4
_LEAST_LACK_OF_FIT = 0.01  # a smaller share of the variance adds under 0.01 to a coupling
_MOST_TESTED = 100  # variables
_INVERSE_RIDGE = 1e3  # the ridge only keeps the spline finite under separation


@dataclass(frozen=True)
class Term:
    """One covariate: an indicator for each of its `levels`, or else a natural cubic spline."""

    name: Hashable
    levels: list[object]
    knots: np.ndarray
    is_inferred: bool = False  # whether numbers were taken as categories, since no curve fits

    @classmethod
    def of(cls, cells: Cells, name: Hashable, values: np.ndarray, is_declared: bool) -> "Term":
        """Choose the form of a covariate from its (M,) `values`, unless it is declared."""
        levels = sorted(set(values))
        require(len(levels) > 1, f"the covariate “{name}” has one value only; leave it out")
        is_plain = len(levels) <= MOST_PLAIN_LEVELS
        is_number = values.dtype.kind == "f" and (is_declared or not is_plain)
        if is_number:
            knots = np.quantile(values, _KNOTS, weights=cells.repeats, method="inverted_cdf")
            spline = cls(name, [], np.unique(knots))
            if is_declared or np.any(values % 1) or not _lacks_fit(spline, cells, values):
                return spline
        return cls(name, levels, np.empty(0), is_inferred=is_number)

    def columns(self, values: np.ndarray) -> np.ndarray:
        """(rows, terms): its columns of the design matrix, before they are centred."""
        if self.levels:
            return np.column_stack([values == level for level in self.levels]).astype(float)
        if len(self.knots) == 1:
            return values[:, None]
        span = np.ptp(self.knots)
        knots = (self.knots - self.knots[0]) / span
        scaled = np.clip((values - self.knots[0]) / span, -_FARTHEST, _FARTHEST)
        # These differences of truncated cubics are straight beyond the outer knots.
        cubics = np.maximum(scaled[:, None] - knots, 0) ** 3
        slopes = (cubics[:, :-1] - cubics[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack((scaled, slopes[:, :-1] - slopes[:, -1:]))

    def __str__(self) -> str:
        how = counted(len(self.levels), "level") if self.levels else "a smooth curve"
        why = ", since no smooth curve fits its numbers" * self.is_inferred
        return f"“{self.name}” ({how}{why})"


def _lacks_fit(spline: Term, cells: Cells, by_row: np.ndarray) -> bool:
    """Whether some variable's prevalence differs between the values more than the spline allows.

    That is the mark of codes, such as those of sites. Each variable's logistic regression on the
    spline gets Pearson's lack-of-fit test, with Bonferroni's correction.
    """
    values, level = np.unique(by_row, return_inverse=True)
    if 2 * len(values) > cells.observations:  # the test needs values that repeat
        return False
    totals = np.bincount(level, cells.row_weights)
    sizes = _effective_sizes(cells, level)
    design = spline.columns(values)
    freedom = len(values) - design.shape[1] - 1
    varying = np.flatnonzero(np.minimum(*cells.tallies) > 0)
    tested = cells.take_columns(varying[:: 1 + len(varying) // _MOST_TESTED])
    for spins in tested.unpack().T:
        yeses, noes = (
            np.bincount(level, cells.row_weights * (spins == spin)) * sizes / totals
            for spin in (1, -1)
        )
        regression = LogisticRegression(C=_INVERSE_RIDGE, solver="newton-cholesky")
        regression.fit(np.vstack((design, design)), np.repeat([1, 0], len(values)), [*yeses, *noes])
        fitted = regression.predict_proba(design)[:, 1]
        answers = yeses + noes
        # The floor keeps a single rare yes from dominating the sum.
        variances = np.maximum(answers * fitted * (1 - fitted), 1)
        statistic = np.sum((yeses - answers * fitted) ** 2 / variances)
        is_large = statistic - freedom > _LEAST_LACK_OF_FIT * answers.sum()
        if is_large and chdtrc(freedom, statistic) < _LACK_OF_FIT_LEVEL / tested.n:
            return True
    return False


def _effective_sizes(cells: Cells, level: np.ndarray) -> np.ndarray:
    """The least that each level's effective sample size can be: a cluster counts as one row."""
    units = PrimaryUnits.of(cells)
    parts = renumbered(units.rows.labels, level)  # each holds one unit's rows of one level
    _, firsts = np.unique(parts, return_index=True)
    weights = np.bincount(parts, cells.row_weights)
    squares = weights**2 / units.repeats[units.rows.labels[firsts]]
    return np.bincount(level[firsts], weights) ** 2 / np.bincount(level[firsts], squares)


@dataclass(frozen=True)
class Covariates:
    """How named columns become centred, uncorrelated terms of unit variance."""

    terms: list[Term]
    means: np.ndarray
    rotation: np.ndarray  # (columns of the terms, C)

    @classmethod
    def of(
        cls, terms: list[Term], cells: Cells, side: Mapping[Hashable, np.ndarray]
    ) -> "Covariates":
        names = [term.name for term in terms]
        width = sum(len(term.levels) or len(term.knots) for term in terms)
        require(
            width <= MOST_TERMS,
            f"the covariates {quoted(names)} have {width:,} levels, past the limit of "
            f"{MOST_TERMS}. If one names people or clusters, give it as units",
        )
        columns = np.hstack([term.columns(side[term.name]) for term in terms])
        shares = cells.row_weights / cells.size
        means = shares @ columns
        spreads = np.sqrt(shares @ (columns - means) ** 2) + 1e-300
        centred = (columns - means) / spreads
        variances, directions = np.linalg.eigh(centred.T * shares @ centred)
        varies = variances > _LEAST_VARIANCE
        rotation = directions[:, varies] / np.sqrt(variances[varies]) / spreads[:, None]
        require(
            rotation.shape[1] + 1 < cells.observations,
            f"the covariates {quoted(names)} have a term for every row, so nothing is left to "
            "estimate the couplings from. Leave out any that identifies the rows",
        )
        return cls(terms, means, rotation)

    def design(self, side: Mapping[Hashable, np.ndarray]) -> np.ndarray:
        """Return the (M, C) design matrix for these values of the side columns."""
        columns = np.hstack([term.columns(side[term.name]) for term in self.terms])
        return (columns - self.means) @ self.rotation
