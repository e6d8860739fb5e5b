"""The comparison's tests, as tables by the names of columns and groups."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.comparison.differences import Design, Sums, node_differences
from pipeline.comparison.significance import (
    Tested,
    combine,
    draw_signs,
    join_ends,
    test_all,
    test_each,
)
from pipeline.errors import InputError
from pipeline.preprocessing.dataset import Dataset
from pipeline.selection.cells import Cells
from pipeline.specs.selection import Adaptive


class Tests:
    """`members` has each row's place among the `groups`."""

    def __init__(
        self, dataset: Dataset, members: np.ndarray, groups: pd.Index, random: np.random.Generator
    ) -> None:
        self.names = pd.Index(dataset.coding.names, tupleize_cols=False)
        cells = _scaled_by_group(dataset.cells, members)
        shifted = replace(cells, covariates=_with_groups(cells, members))
        selected = Adaptive().select(shifted, random)
        posterior = selected.posterior
        if posterior is None:
            raise InputError("fewer than two columns vary, so there is no coupling to compare")
        self.columns = selected.columns
        self.dependence = posterior.dependence
        fitted = self.columns.fitted
        self.first, self.second = np.triu_indices(len(fitted), 1)
        references, others = np.array(list(combinations(range(len(groups)), 2))).T
        self.contrasts = {"group": groups[others], "reference": groups[references]}

        couplings = np.zeros((len(fitted), len(fitted)))
        couplings[*posterior.ends] = posterior.moments.means
        directions = np.zeros_like(couplings)
        directions[*posterior.ends] = posterior.moments.signs
        self.directions = directions[self.first, self.second]  # (pairs,), from −1 to 1
        forced = cells.forced()
        design = Design(
            cells=cells.take_columns(fitted),
            forced=forced and forced.select(fitted),
            groups=members,
            contrasts=np.eye(len(groups))[others] - np.eye(len(groups))[references],
            couplings=couplings + couplings.T,
            units=self.dependence.primary_units(cells),
        )
        self.signs = draw_signs(design.sign_count, random)
        nodes = node_differences(design)
        self.free = self._with_design_effects(
            join_ends([own.free for own in nodes], by_precision=True)
        )
        self.held = self._with_design_effects(
            join_ends([own.held for own in nodes], by_precision=False)
        )
        self.fields = Sums.stack([own.fields for own in nodes])

    def _with_design_effects(self, sums: Sums) -> Sums:
        return sums._replace(
            variances=sums.variances * self.dependence.design_effects(self.first, self.second)
        )

    def p_value(self) -> float:
        return test_all(self.held, self.signs, self.free.variances, np.abs(self.directions))

    def pairs(self) -> pd.DataFrame:
        n = len(self.names)
        first, second = np.triu_indices(n, 1)
        spread = self.columns.spread(self.first, self.second)
        places = np.searchsorted(first * n + second, spread.first * n + spread.second)
        origins = np.full(len(first), -1)
        origins[places] = spread.origins
        scales = np.ones(len(first))
        scales[places] = spread.scales
        keys = {"source": self.names[first], "target": self.names[second]}
        table = self._table(keys, test_each(self.free, self.signs), origins, scales)
        return table.assign(weight_difference=4 * table["difference"])

    def nodes(self) -> pd.DataFrame:
        return self._table(
            {"node": self.names},
            test_each(self.fields, self.signs),
            self.columns.stand_ins,
            self.columns.shares,
        )

    def strengths(self) -> pd.DataFrame:
        """Σ|J| is Σ sign · J, and the common fit's signs are independent of the differences."""
        tested = test_each(combine(self.free, self.directions), self.signs)
        return self._table({}, tested, np.zeros(1, int), np.ones(1))

    def _table(
        self, keys: dict[str, pd.Index], tested: Tested, origins: np.ndarray, scales: np.ndarray
    ) -> pd.DataFrame:
        """A row for each contrast and key, which takes the estimate at its origin; −1 has none."""
        count = len(tested.values)

        def spread(values: np.ndarray, untested: float) -> np.ndarray:
            return np.column_stack((values, np.full(count, untested)))[:, origins]

        ends = [spread(end, np.nan) * scales for end in (tested.low, tested.high)]
        numbers = {
            "difference": spread(tested.values, np.nan) * scales,
            "difference_low": np.minimum(*ends),
            "difference_high": np.maximum(*ends),
            "p_value": spread(tested.p_values, 1),
            "p_adjusted": spread(tested.p_adjusted, 1),
        }
        labels = {name: key[np.tile(np.arange(len(key)), count)] for name, key in keys.items()}
        labels |= {name: groups.repeat(len(origins)) for name, groups in self.contrasts.items()}
        return pd.DataFrame(labels | {name: values.ravel() for name, values in numbers.items()})

    def notes(self) -> Iterator[str]:
        if self.dependence.is_series:
            yield "The tests allow for the correlation of neighbouring rows."


def _with_groups(cells: Cells, members: np.ndarray) -> np.ndarray:
    """The covariates, with the groups among them."""
    indicators = np.eye(members.max() + 1)[members, 1:]
    shares = cells.row_weights / cells.size
    roots = np.sqrt(shares)[:, None]
    centred = np.linalg.qr((indicators - shares @ indicators) * roots)[0] / roots
    return centred if cells.covariates is None else np.hstack((centred, cells.covariates))


def _scaled_by_group(cells: Cells, members: np.ndarray) -> Cells:
    """Scale survey weights within each group, as a fit of that group alone would."""
    if not cells.is_survey:
        return cells
    weights = cells.row_weights
    scales = np.bincount(members, weights) / np.bincount(members, weights**2)
    return cells.with_design(weights * scales[members], True, cells.units, cells.strata)
