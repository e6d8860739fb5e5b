"""ising-select init and ising-select run"""

import os
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import click

from pipeline.errors import require

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top.
_HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
_EXAMPLES = sorted(path.stem for path in (_HOME / "workflow" / "examples").glob("*.yaml"))
_SETS_CORES = ("-c", "--cores", "-j", "--jobs", "--profile", "--executor", "-e")


@click.command()
@click.option(
    "--example",
    type=click.Choice(_EXAMPLES),
    help="Start from this one, and not from the paper's study.",
)
@click.option("--profiles", is_flag=True, help="Also copy the cluster profiles, to edit.")
def init(example: str | None, profiles: bool) -> None:
    """Write a commented config.yaml in this folder."""
    copies = {
        Path("config.yaml"): _HOME
        / (f"workflow/examples/{example}.yaml" if example else "config.yaml")
    }
    if profiles:
        copies |= {path.relative_to(_HOME): path for path in _HOME.glob("profiles/*/*.yaml")}
    fresh = {target: source for target, source in copies.items() if not target.exists()}
    require(fresh, "config.yaml exists already; move it away to get a new one")
    for target, source in fresh.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        click.echo(f"Wrote {target}")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="[SNAKEMAKE OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run the study in this folder's config.yaml.

    Options go to Snakemake. `--profile slurm` and `--profile generic` use the copies in
    ./profiles, or else the bundled ones.
    """
    command = [sys.executable, "-m", "snakemake"]
    for previous, argument in pairwise(("", *arguments)):
        places = [
            home / folder / argument for home in (Path(), _HOME) for folder in ("", "profiles")
        ]
        found = [place for place in places if previous == "--profile" and place.is_dir()]
        command.append(str(found[0]) if found else argument)
    command += ["--snakefile", str(_HOME / "Snakefile")]
    if not any(argument.startswith(_SETS_CORES) for argument in arguments):
        command += ["--cores", "all"]
    os.execv(sys.executable, command)
