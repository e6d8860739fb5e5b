"""ising-select compare"""

from pathlib import Path
from typing import Any

import click

from pipeline.cli.data_options import common_options, file_and_folder
from pipeline.cli.messages import announce_compilation, tell
from pipeline.cli.parameters import given
from pipeline.reports.contents import COMPARE_RESULTS, require_folder
from pipeline.specs.options import FitOptions
from pipeline.specs.validation import validated


@click.command()
@file_and_folder
@click.option("--group", metavar="NAME", required=True, help="The column that marks the groups.")
@common_options
def compare(out: Path, threads: int | None, **options: Any) -> None:
    """Test whether groups of rows have the same network, with a report."""
    from pipeline.jit import limit_threads
    from pipeline.reports.comparison import p_text, write_comparison
    from pipeline.reports.source import Source

    checked = validated(FitOptions, given(options))
    require_folder(out, COMPARE_RESULTS, checked)
    announce_compilation()
    with limit_threads(threads):
        source = Source(checked)
        result = source.compare()
        tell(result.notes, result.cautions)
        write_comparison(source, result, out)
    click.echo(
        f"Test of equal couplings: {p_text(result.p_value)}. Test of equal global strength: "
        f"{p_text(result.strength_p_value)}. See {out / 'report.html'}"
    )
