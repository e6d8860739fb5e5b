"""Covariates, as the design matrix that shifts each variable's field."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from pipeline.data.advice import counted, quoted
from pipeline.data.intake import Intake
from pipeline.data.side import MOST_PLAIN_LEVELS
from pipeline.errors import require
from pipeline.selection.cells import Cells

MOST_TERMS = 200
_LEAST_VARIANCE = 1e-9  # of a direction; levels sum to one, and covariates may repeat each other
_KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles, as Harrell (2015) advises for four
_FARTHEST = 100  # spans of the knots; an outlier beyond would leave the other values no variance
_LACK_OF_FIT_LEVEL = 1e-4
_LEAST_LACK_OF_FIT = 0.01  # a smaller share of the variance adds under 0.01 to a coupling
_MOST_TESTED = 100  # variables
_INVERSE_RIDGE = 1e3  # the ridge only keeps the spline finite under separation
# Each fitted term inflates the couplings by about one part in M (Neyman and Scott, 1948).
_FEWEST_ROWS_PER_LEVEL = 10
_NOTABLE_INFLATION = 0.05


@dataclass(frozen=True)
class Term:
    """One covariate: an indicator for each of its `levels`, or else a natural cubic spline."""

    name: Hashable
    levels: list[object]
    knots: np.ndarray
    is_inferred: bool = False  # whether numbers were taken as categories, since no curve fits

    @classmethod
    def of(cls, intake: Intake, name: Hashable) -> "Term":
        values = intake.side[name]
        levels = sorted(set(values))
        require(len(levels) > 1, f"the covariate “{name}” has one value only; leave it out")
        is_declared = name in intake.declared_numbers
        is_plain = len(levels) <= MOST_PLAIN_LEVELS
        is_number = values.dtype.kind == "f" and (is_declared or not is_plain)
        if is_number:
            spline = cls(name, [], np.unique(np.quantile(values, _KNOTS)))
            if is_declared or np.any(values % 1) or not _lacks_fit(spline, intake):
                return spline
        m = _row_count(intake)
        require(
            is_plain or m >= _FEWEST_ROWS_PER_LEVEL * len(levels),
            f"the covariate “{name}” "
            + "acts like codes of categories, not like a measurement. It " * is_number
            + f"has {len(levels):,} levels for {m:,.0f} rows, and a field for each would inflate "
            f"the couplings. Pool them into {m // _FEWEST_ROWS_PER_LEVEL:,.0f} or fewer; give the "
            "column as units, if it marks clusters; or declare it with --covariates NAME=number",
        )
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


def _row_count(intake: Intake) -> float:
    return intake.cells.size if intake.weighting == "counts" else intake.cells.m


def _lacks_fit(spline: Term, intake: Intake) -> bool:
    """Whether some variable's prevalence differs between the values more than the spline allows.

    That is the mark of codes, such as those of sites. Each variable's logistic regression on the
    spline gets Pearson's lack-of-fit test, with Bonferroni's correction.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import

    cells = intake.cells
    values, level = np.unique(intake.side[spline.name], return_inverse=True)
    if 2 * len(values) > cells.m:  # the test needs values that repeat
        return False
    totals = np.bincount(level, cells.row_weights)
    sizes = totals if intake.weighting == "counts" else _effective_sizes(cells, level)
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
    """Kish's effective sample size of each level, in which the rows of a unit count as one."""
    units = np.arange(cells.m) if cells.units is None else cells.units
    _, firsts, cluster = np.unique(level * (units.max() + 1) + units, True, True)
    weights = np.bincount(cluster, cells.row_weights)
    return np.bincount(level[firsts], weights) ** 2 / np.bincount(level[firsts], weights**2)


@dataclass(frozen=True)
class Covariates:
    """How named columns become centred, uncorrelated terms of unit variance."""

    terms: list[Term]
    means: np.ndarray
    rotation: np.ndarray  # (columns of the terms, C)

    @classmethod
    def of(cls, intake: Intake, names: Sequence[Hashable]) -> "Covariates":
        terms = [Term.of(intake, name) for name in names]
        width = sum(len(term.levels) or len(term.knots) for term in terms)
        require(
            width <= MOST_TERMS,
            f"the covariates {quoted(names)} have {width:,} levels, past the limit of "
            f"{MOST_TERMS}. If one names people or clusters, give it as units",
        )
        columns = np.hstack([term.columns(intake.side[term.name]) for term in terms])
        spreads = columns.std(axis=0) + 1e-300
        centred = (columns - columns.mean(axis=0)) / spreads
        variances, directions = np.linalg.eigh(centred.T @ centred / len(columns))
        varies = variances > _LEAST_VARIANCE
        rotation = directions[:, varies] / np.sqrt(variances[varies]) / spreads[:, None]
        return cls(terms, columns.mean(axis=0), rotation)

    def attach(self, cells: Cells, side: Mapping[Hashable, np.ndarray]) -> Cells:
        columns = np.hstack([term.columns(side[term.name]) for term in self.terms])
        return replace(cells, covariates=(columns - self.means) @ self.rotation)

    def cautions(self, intake: Intake) -> Iterator[str]:
        count = self.rotation.shape[1]
        m = _row_count(intake)
        if count > _NOTABLE_INFLATION * m:
            yield (
                f"The covariates take {counted(count, 'term')} for {m:,.0f} rows, which inflates "
                f"the couplings by about {count / max(m - count, 1):.0%}. Fewer levels would "
                "lessen that."
            )
