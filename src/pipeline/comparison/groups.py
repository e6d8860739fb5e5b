"""From a table with a column of groups to tests, and to each group's own network."""

from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.comparison.testing import Tests
from pipeline.errors import require
from pipeline.estimators.result import NetworkResult, fit_dataset
from pipeline.io.table import Table
from pipeline.preprocessing.advice import counted, quoted
from pipeline.preprocessing.dataset import Dataset
from pipeline.preprocessing.intake import read_dataset
from pipeline.preprocessing.weights import Weighting
from pipeline.selection.columns import FEWEST_ROWS
from pipeline.specs.options import SelectorOptions

MOST_GROUPS = 10
_MOST_DIFFERENCES = 20_000  # pairs of columns times pairs of groups


@dataclass(frozen=True, eq=False)
class GroupTests:
    """What a comparison found; `Comparison` describes the attributes, and adds `fits`."""

    p_value: float
    strength_p_value: float
    pairs: pd.DataFrame = field(repr=False)
    nodes: pd.DataFrame = field(repr=False)
    strengths: pd.DataFrame = field(repr=False)
    sizes: pd.Series = field(repr=False)
    notes: list[str] = field(repr=False)
    cautions: list[str] = field(repr=False)
    _dataset: Dataset = field(repr=False)  # of all groups together, so that yes is the same in each
    _members: np.ndarray = field(repr=False)  # (M,): each row's place in `sizes`
    _options: SelectorOptions = field(repr=False)

    @property
    def labels(self) -> list[str]:
        """The nodes' names for figures."""
        return self._dataset.coding.labels()


def fit_groups(
    tests: GroupTests, random: np.random.Generator, replicates: int = 0
) -> dict[Hashable, NetworkResult]:
    """Each group's own network, by the group's name. `replicates` are each one's bootstrap's."""
    networks = {}
    for place, name in enumerate(tests.sizes.index):
        dataset = _group_dataset(tests._dataset, np.flatnonzero(tests._members == place), name)
        networks[name] = fit_dataset(dataset, tests._options, deepcopy(random), replicates)
    return networks


def _group_dataset(whole: Dataset, rows: np.ndarray, name: Hashable) -> Dataset:
    """Its side columns are the covariates that vary within the group."""
    dataset = whole.take_rows(rows)
    return replace(
        dataset,
        side={column: values for column, values in dataset.side.items() if len(set(values)) > 1},
        notes=(f"Used the {counted(dataset.cells.m, 'row')} of the group “{name}”.",),
        cautions=(),
    )


def compare_groups(
    table: Table,
    group: Hashable,
    options: SelectorOptions,
    random: np.random.Generator,
    *,
    sample_weight: Any = None,
    weighting: Weighting = "auto",
) -> GroupTests:
    """`group` names a column. `weighting` says what `sample_weight` holds."""
    require(not isinstance(group, list), "group takes one column; to cross two, combine them first")
    dataset = read_dataset(
        table, options, sample_weight, weighting=weighting, side=[group, *options.covariates]
    )
    group_name, *covariates = dataset.side
    members, sizes = _groups(dataset, group_name)
    adjusted = dataset.adjusted_for(covariates)
    tests = Tests(adjusted, members, sizes.index, random)
    strengths = tests.strengths()

    listed = ", ".join(f"“{name}” ({size:,.0f} rows)" for name, size in sizes.items())
    cautions = [*adjusted.cautions, *_cautions(dataset, members, sizes)]
    of_groups = f"The groups of “{group_name}” are {listed}."
    return GroupTests(
        p_value=tests.p_value(),
        strength_p_value=float(strengths["p_adjusted"].min()),
        pairs=tests.pairs(),
        nodes=tests.nodes(),
        strengths=strengths,
        sizes=sizes,
        notes=[*cautions, *adjusted.notes, of_groups, *tests.notes()],
        cautions=cautions,
        _dataset=dataset,
        _members=members,
        _options=options,
    )


def _groups(dataset: Dataset, name: Hashable) -> tuple[np.ndarray, pd.Series]:
    """Each row's group, and the groups' sizes by their names, in order."""
    values = dataset.side[name]
    if values.dtype.kind == "f" and not np.any(values % 1):
        values = values.astype(np.int64)
    members, levels = pd.factorize(values, sort=True)
    require(len(levels) > 1, f"“{name}” has one value only, so there is nothing to compare")
    require(
        len(levels) <= MOST_GROUPS,
        f"“{name}” has {len(levels):,} values, past the limit of {MOST_GROUPS} groups. Pool them "
        "into fewer, or choose some with where (--where)",
    )
    rows = np.bincount(members, dataset.cells.repeats).astype(np.int64)
    sizes = pd.Series(rows, pd.Index(levels, name=name), name="rows")
    small = sizes.index[sizes < FEWEST_ROWS]
    require(
        not len(small),
        f"in “{name}”, {quoted(small)} has fewer than {FEWEST_ROWS} rows. Leave it out with where "
        "(--where), or declare it as missing (--missing)",
    )
    n = dataset.cells.n
    count = n * (n - 1) // 2 * len(levels) * (len(levels) - 1) // 2
    require(
        count <= _MOST_DIFFERENCES,
        f"{n:,} columns in {len(levels)} groups have {count:,} differences, past the limit of "
        f"{_MOST_DIFFERENCES:,}; choose fewer with columns (--columns)",
    )
    return members, sizes


def _cautions(dataset: Dataset, members: np.ndarray, sizes: pd.Series) -> list[str]:
    cautions = []
    for place, name in enumerate(sizes.index):
        cells = dataset.cells.take_rows(np.flatnonzero(members == place))
        if len(still := np.flatnonzero(np.minimum(*cells.tallies) <= 1)):
            names = quoted(dataset.coding.names[j] for j in still.tolist())
            cautions.append(
                f"In the group “{name}”, {counted(len(still), 'variable')} hardly ever changed: "
                f"{names}. Their couplings there are "
                "unknown, so no difference in them can show."
            )
    return cautions
