"""Covariates, as the numbers that shift each variable's field."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.data.advice import counted, quoted
from pipeline.errors import require
from pipeline.selection.cells import Cells

MOST_TERMS = 200
_LEAST_VARIANCE = 1e-9  # of a direction; levels sum to one, and covariates may repeat each other
_CURVED_FROM = 8  # distinct values, from which a number's effect may bend
_KNOTS = (0.05, 0.35, 0.65, 0.95)  # quantiles, as Harrell (2015) advises for four
_CODES = 12  # up to so many whole numbers may be codes, as of sites, and have no order


@dataclass(frozen=True)
class Term:
    """One covariate: a level for each of its `levels`, or else a natural cubic spline."""

    name: Hashable
    levels: list[object]
    knots: np.ndarray

    @classmethod
    def of(cls, name: Hashable, values: np.ndarray) -> "Term":
        levels = sorted(set(values))
        require(len(levels) > 1, f"the covariate “{name}” has one value only; leave it out")
        is_number = values.dtype.kind == "f"
        if (
            not is_number
            or len(levels) < _CURVED_FROM
            or (len(levels) <= _CODES and not np.any(values % 1))
        ):
            return cls(name, levels, np.empty(0))
        return cls(name, [], np.unique(np.quantile(values, _KNOTS)))

    def columns(self, values: np.ndarray) -> np.ndarray:
        """(rows, terms), before they are centred."""
        if self.levels:
            return np.column_stack([values == level for level in self.levels]).astype(float)
        # Differences of truncated cubics that are straight beyond the outer knots.
        cubics = np.maximum(values[:, None] - self.knots, 0) ** 3
        slopes = (cubics[:, :-1] - cubics[:, -1:]) / (self.knots[-1] - self.knots[:-1])
        return np.column_stack((values, slopes[:, :-1] - slopes[:, -1:]))

    def __str__(self) -> str:
        how = counted(len(self.levels), "level") if self.levels else "a smooth curve"
        return f"“{self.name}” ({how})"


@dataclass(frozen=True)
class Covariates:
    """How named columns become centred, uncorrelated terms of unit variance."""

    terms: list[Term]
    means: np.ndarray
    rotation: np.ndarray  # (columns of the terms, C)

    @classmethod
    def of(cls, side: Mapping[Hashable, np.ndarray]) -> "Covariates":
        """From rows in which none is missing."""
        terms = [Term.of(name, values) for name, values in side.items()]
        width = sum(len(term.levels) or len(term.knots) for term in terms)
        require(
            width <= MOST_TERMS,
            f"the covariates {quoted(side)} have {width:,} levels, past the limit of {MOST_TERMS}. "
            "If one names people or clusters, give it as units",
        )
        columns = np.hstack([term.columns(side[term.name]) for term in terms])
        spreads = columns.std(axis=0) + 1e-300
        centred = (columns - columns.mean(axis=0)) / spreads
        variances, directions = np.linalg.eigh(centred.T @ centred / len(columns))
        varies = variances > _LEAST_VARIANCE
        rotation = directions[:, varies] / np.sqrt(variances[varies]) / spreads[:, None]
        return cls(terms, columns.mean(axis=0), rotation)

    def attach(self, cells: Cells, side: Mapping[Hashable, np.ndarray]) -> Cells:
        columns = np.hstack([term.columns(side[term.name]) for term in self.terms])
        return replace(cells, covariates=(columns - self.means) @ self.rotation)


def rows_with(side: Mapping[Hashable, np.ndarray]) -> np.ndarray:
    """The positions of the rows in which all of these columns have a value."""
    rows = np.flatnonzero(~np.any([pd.isna(values) for values in side.values()], axis=0))
    require(len(rows), f"no row has a value in all of {quoted(side)}")
    return rows
