"""What `fit` and `compare` share: their common options, and all that comes before the work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli.messages import announce_compilation
from pipeline.cli.parameters import FOLDER, PATH, given, seed_option, together
from pipeline.cli.table_options import node_options, row_options, table_options
from pipeline.data.folders import Results, require_apart, require_free
from pipeline.data.options import FitOptions
from pipeline.data.validation import validated

if TYPE_CHECKING:
    from pipeline.reports.source import Source

file_and_folder = together(
    click.argument("path", metavar="FILE", type=PATH),
    click.option("--out", type=FOLDER, required=True, help="The folder for the results."),
)
common_options = together(
    table_options,
    row_options,
    node_options,
    click.option("--threads", type=click.IntRange(1), help="[default: all]"),
    seed_option,
)


@contextmanager
def analysing(
    options: dict[str, Any], out: Path, results: Results, threads: int | None
) -> Iterator[Source]:
    """Check the options and the folder, and yield the table. The block has so many threads."""
    checked = validated(FitOptions, given(options))
    require_apart([checked.path], [out / name for name in results.always + results.sometimes])
    require_free(out, results)

    from pipeline.jit import limit_threads
    from pipeline.reports.source import Source

    announce_compilation()
    with limit_threads(threads):
        yield Source(checked)
