"""From a user's table to the cells that a method or a test is given."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.coding import Coding
from pipeline.data.intake import Intake, take_in
from pipeline.data.options import TableOptions
from pipeline.data.weights import Weighting
from pipeline.errors import require
from pipeline.estimators.covariates import Covariates

_LONGEST_SERIES = 10**7  # rows, once its counts are written out


def prepare(
    data: Any,
    options: TableOptions,
    sample_weight: Any,
    weighting: Weighting,
    side: Iterable[Hashable],
    most_columns: int | None = None,
    coding: Coding | None = None,
) -> Intake:
    """As `take_in`, with the options that describe how the rows were sampled."""
    intake = take_in(
        data,
        options,
        sample_weight,
        weighting=weighting,
        side=side,
        most_columns=most_columns,
        coding=coding,
    )
    if options.time_series and coding is None:
        intake = _written_out(intake)
    cells = replace(intake.cells, is_series=options.time_series, min_sum=options.min_sum)
    return replace(intake, cells=cells)


def _written_out(intake: Intake) -> Intake:
    """Repeat each counted row in its place, since in a series it lasted for that many steps."""
    cells = intake.cells
    if cells.observations == cells.m:
        return intake
    require(
        cells.observations <= _LONGEST_SERIES,
        f"the counts stand for a series of {cells.observations:,} rows, past the limit of "
        f"{_LONGEST_SERIES:,}. If they count unrelated rows, leave out time_series",
    )
    rows = np.repeat(np.arange(cells.m), cells.repeats.astype(np.int64))
    return replace(intake, cells=replace(cells, weights=None)).take_rows(rows)


def with_covariates(intake: Intake, names: Sequence[Hashable]) -> tuple[Intake, Covariates | None]:
    """Attach the covariates of these names, which are among the side columns, to the cells."""
    if not names:
        return intake, None
    covariates = Covariates.of(intake, names)
    terms = ", ".join(map(str, covariates.terms))
    return replace(
        intake,
        cells=covariates.attach(intake.cells, intake.side),
        notes=[*intake.notes, f"Each variable's field is adjusted for the covariates {terms}."],
    ), covariates
