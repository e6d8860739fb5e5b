"""ising-select compare"""

from pathlib import Path
from typing import Any

import click

from pipeline.cli.analysing import analysing, common_options, file_and_folder
from pipeline.cli.messages import tell
from pipeline.reports.contents import COMPARE_RESULTS
from pipeline.reports.rehearsals import rehearse_drawing


@click.command()
@file_and_folder
@click.option("--group", metavar="NAME", required=True, help="The column that marks the groups.")
@common_options
def compare(out: Path, **options: Any) -> None:
    """Test whether groups of rows have the same network, with a report."""
    with analysing(options, out, COMPARE_RESULTS, [rehearse_drawing]) as (source, helper):
        from pipeline.reports.comparison import p_text, write_comparison

        result = source.compare()
        tell(result.notes, result.cautions)
        write_comparison(source, result, out, helper)
    click.echo(
        f"Any coupling differs: {p_text(result.p_value)}. The overall strength differs: "
        f"{p_text(result.strength_p_value)}. See {out / 'report.html'}"
    )
