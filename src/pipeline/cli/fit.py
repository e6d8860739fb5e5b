"""ising-select fit"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from pydantic.fields import FieldInfo

from pipeline.cli.analysing import analysing, common_options, file_and_folder
from pipeline.cli.messages import on_first_compilation, tell
from pipeline.cli.parameters import together
from pipeline.data.options import MethodOptions, methods_with
from pipeline.reports.contents import FIT_RESULTS
from pipeline.reports.helper import SameProcess
from pipeline.reports.rehearsals import load_for_communities, rehearse_drawing, rehearse_fit_check


def _method_option(name: str, field: FieldInfo) -> Callable:
    words = get_args(field.annotation)
    users = f"For {' and '.join(methods_with(name))}. " * (name != "method")
    return click.option(
        f"--{name.replace('_', '-')}",
        type=click.Choice(words, case_sensitive=False) if words else field.annotation,
        help=f"{users}{field.description}  [default: {field.default}]",
    )


@click.command()
@file_and_folder
@together(*map(_method_option, MethodOptions.model_fields, MethodOptions.model_fields.values()))
@click.option("--bootstrap", type=int, help="Replicates.  [default: none for adaptive, else 100]")
@click.option("--case-drop", type=int, help="Replicates for bootnet's CS coefficient, as 1000.")
@common_options
def fit(out: Path, **options: Any) -> None:
    """Learn the network of a table (text, Excel, SPSS, Stata, Parquet or npy), with a report."""
    preparations = [load_for_communities, rehearse_drawing]
    with analysing(options, out, FIT_RESULTS, preparations) as (source, helper):
        from pipeline.reports.fit import write_fit

        if not isinstance(helper, SameProcess):
            on_first_compilation(lambda: helper.submit(rehearse_fit_check))
        network = source.fit()
        early = network.notes
        tell(early, network.cautions)
        analysis = write_fit(source, network, out, helper)
    tell([note for note in network.notes if note not in early], network.cautions)
    if analysis.case_drop:
        coefficients = analysis.case_drop.coefficients.items()
        click.echo("CS: " + ", ".join(f"{name} {value:.2f}" for name, value in coefficients))
    edges = network.edges
    found = f"Edges found: {len(edges):,}"
    if "verdict" in edges:
        found += f", of which {(edges['verdict'] == 'present').sum():,} present"
    click.echo(f"{found}. See {out / 'report.html'}")
