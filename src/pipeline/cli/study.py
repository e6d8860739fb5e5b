"""`ising-select init` writes a study's config, and `ising-select run` runs it with Snakemake."""

import os
import shutil
import subprocess
import sys
import sysconfig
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
        if argument.startswith("--profile="):
            command += ["--profile", _profile(argument.partition("=")[2])]
        else:
            command.append(_profile(argument) if previous == "--profile" else argument)
    command += ["--snakefile", str(_HOME / "Snakefile")]
    if not any(argument.startswith(_SETS_CORES) for argument in arguments):
        command += ["--cores", "all"]
    environment = os.environ | {
        "PYTHONSAFEPATH": "1",  # Otherwise a user's own pipeline.py would shadow this package.
        "PATH": os.pathsep.join((*os.get_exec_path(), sysconfig.get_path("scripts"))),
    }
    if sys.platform == "win32":  # On Windows, exec returns at once, without the exit status.
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


def _profile(name: str) -> str:
    """Return the folder of a local or bundled profile, or else the name unchanged."""
    places = (home / folder / name for home in (Path(), _HOME) for folder in ("", "profiles"))
    return str(next((place for place in places if any(place.glob("config*.yaml"))), name))
