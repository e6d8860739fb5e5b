"""ising-select plan"""

from pathlib import Path
from typing import Any

import click

from pipeline.choices import LOSSES, SELECTIONS
from pipeline.cli.shared import (
    FOLDER,
    PATH,
    announce_compilation,
    build_models,
    given,
    model_options,
    seed_option,
    table_options,
)
from pipeline.errors import require

_GRAPHS = 16  # draws from a random family


@click.command()
@model_options
@click.option("--pilot", type=PATH, help="A data file, whose fitted network stands for the truth.")
@table_options
@click.option("--precision", type=float, default=0.95, show_default=True)
@click.option("--recall", type=float, default=0.95, show_default=True)
@click.option(
    "--loss",
    type=click.Choice(LOSSES + SELECTIONS),
    default="logistic",
    show_default=True,
    help="A lasso's loss, or a method of `fit`.",
)
@click.option("--lam", type=float, help="Fix λ.  [default: the best]")
@click.option("--max-m", type=int, default=1_000_000, show_default=True)
@click.option(
    "--out",
    type=FOLDER,
    default="plan",
    show_default=True,
    help="The folder for plan.json, curves.csv and plan.png.",
)
@seed_option
def plan(pilot: Path | None, out: Path, **options: Any) -> None:
    """Find how many rows it takes to recover a network."""
    from pipeline.data.options import FitOptions
    from pipeline.data.storage import provenance, write_json, write_table
    from pipeline.data.validation import validated
    from pipeline.planning.plan import plan_samples
    from pipeline.plots.plan import plot_plan
    from pipeline.plots.style import save

    settings = given(options | {"pilot": pilot})
    goal = {
        name: options.pop(name) for name in ("precision", "recall", "loss", "lam", "max_m", "seed")
    }
    of_table = {
        name: value for name, value in given(options).items() if name in FitOptions.model_fields
    }
    of_model = {name: value for name, value in given(options).items() if name not in of_table}
    require(pilot or of_model, "give --family, --edges or --pilot")
    stray = list(of_model if pilot else of_table)
    require(
        not stray, f"{', '.join(stray)} cannot be used {'with' if pilot else 'without'} --pilot"
    )
    announce_compilation()
    if pilot:
        from pipeline.estimators.files import fit_file

        selector = fit_file(
            validated(FitOptions, of_table | {"path": pilot, "bootstrap": 0})
        ).selector
        models = [selector.to_model()]
        for caution in selector.cautions_:
            click.echo(f"Warning: {caution}")
        click.echo(
            f"Planning for the pilot's {len(selector.edges_)} edges. Any that it was too small to "
            "show need more rows."
        )
    else:
        models = build_models(of_model, goal["seed"], _GRAPHS)

    click.echo("Searching. This takes seconds, or a minute if very many rows are needed.", err=True)
    result = plan_samples(models, **goal)
    answer = {name: value for name, value in vars(result).items() if name != "curves"}
    write_json(answer | provenance(settings) | {"config": settings}, out / "plan.json")
    write_table(result.curves, out / "curves.csv", settings)
    save(plot_plan(result), out / "plan.png")
    how = (
        f"the {result.loss} method"
        if result.lam is None
        else f"the {result.loss} loss at λ = {result.lam:g}"
    )
    click.echo(
        f"M = {result.m:,} rows, with {how}.\nFresh simulations there give precision "
        f"{result.precision:.3f} ± {result.precision_se:.3f} and recall {result.recall:.3f} ± "
        f"{result.recall_se:.3f}. See {out / 'plan.png'}"
    )
