"""From a user's table to the cells that a method or a test is given."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pipeline.data.coding import Coding
from pipeline.data.intake import Intake, take_in
from pipeline.data.options import TableOptions
from pipeline.data.weights import Weighting
from pipeline.estimators.covariates import Covariates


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
    # Rows that are counted have no order.
    is_series = False if intake.weighting == "counts" else options.time_series
    cells = replace(intake.cells, is_series=is_series, min_sum=options.min_sum)
    return replace(intake, cells=cells)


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
        cautions=[*intake.cautions, *covariates.cautions(intake)],
    ), covariates
