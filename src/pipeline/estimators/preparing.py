"""From a user's table to the cells that a method or a test is given."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from pipeline.data.advice import counted, quoted
from pipeline.data.coding import Coding
from pipeline.data.intake import Intake, take_in
from pipeline.data.options import TableOptions
from pipeline.data.weights import Weighting
from pipeline.estimators.covariates import Covariates, rows_with


def prepare(
    data: Any,
    options: TableOptions,
    sample_weight: Any,
    weighting: Weighting,
    side: Sequence[Hashable],
    most_columns: int | None = None,
    coding: Coding | None = None,
) -> Intake:
    """As `take_in`, without the rows in which a `side` column is missing."""
    intake = take_in(
        data,
        options,
        sample_weight,
        weighting=weighting,
        side=side,
        most_columns=most_columns,
        coding=coding,
    )
    # Rows that are counted have no order.
    is_series = False if intake.weighting == "counts" else options.time_series
    intake = replace(
        intake, cells=replace(intake.cells, is_series=is_series, min_sum=options.min_sum)
    )
    if not side or len(rows := rows_with(intake.side)) == intake.cells.m:
        return intake
    lost = counted(intake.cells.m - len(rows), "more row")
    note = f"Left out {lost} without a value in {quoted(intake.side)}."
    return replace(intake.take_rows(rows), notes=[*intake.notes, note])


def with_covariates(intake: Intake, names: Sequence[Hashable]) -> tuple[Intake, Covariates | None]:
    """`names` are among the side columns."""
    if not names:
        return intake, None
    covariates = Covariates.of({name: intake.side[name] for name in names})
    note = f"Each variable's field follows the covariates {', '.join(map(str, covariates.terms))}."
    cells = covariates.attach(intake.cells, intake.side)
    return replace(intake, cells=cells, notes=[*intake.notes, note]), covariates
