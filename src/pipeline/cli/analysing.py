"""What `fit` and `compare` share: their common options, and all that comes before the work."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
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
from pipeline.reports.helper import SameProcess, helping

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
    options: dict[str, Any],
    out: Path,
    results: Results,
    preparations: Iterable[Callable[[], object]],
) -> Iterator[tuple[Source, Executor]]:
    """Check the options and the folder. Yield the table, and a helper that does `preparations`."""
    settings = given(options)
    threads = settings.pop("threads", None)
    checked = validated(FitOptions, settings)
    require_apart([checked.path], [out / name for name in results.always + results.sometimes])
    require_free(out, results)
    if "numpy" not in sys.modules:
        # Our own threads share out the work. OpenBLAS's would spin on the core that draws.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    with SameProcess() if threads == 1 else helping(preparations) as helper:
        from pipeline.jit import limit_threads
        from pipeline.reports.source import Source

        announce_compilation()
        with limit_threads(threads):
            yield Source(checked), helper
