"""Keeping the products, whose names are fixed, current with the config.

Each product has an empty input, its stamp, named for a digest of all that it rests on. A change
asks for a stamp that is not there, so Snakemake makes it, and then the product.

Snakemake's own trigger on `params` would not do. Its records are in .snakemake, and without them,
as in a copied folder, it takes any result for current.
"""

import shutil
from pathlib import Path
from typing import Any

from pipeline.data.storage import digest
from pipeline.study.sources import source_digest

STAMPS = Path("results/work/stamps")
STAMP = f"{STAMPS.as_posix()}/{{kind}}/{{name}}/{{digest}}"


def stamp(kind: str, name: str, *basis: Any) -> str:
    """The path for a product that rests on `basis`, and on the code of the stage `kind`."""
    return STAMP.format(kind=kind, name=name, digest=digest(basis, source_digest(kind)))


def retire_others(current: list[str]) -> None:
    """Delete all other stamps, and move aside the products that the present config lacks."""
    stamps = set(map(Path, current))
    products = {stamp.parent for stamp in stamps}
    for product in list(STAMPS.glob("*/*")):
        others = sorted(set(product.iterdir()) - stamps)
        if product in products:
            for stamp in others:
                stamp.unlink()
        else:
            version = others[0].name if others else "unfinished"
            _move(product.parent.name, product.name, Path("results/superseded", version))
            shutil.rmtree(product)


def _move(kind: str, name: str, folder: Path) -> None:
    for path in (Path("results", kind, name + suffix) for suffix in ("", ".png", ".pdf")):
        if path.exists():
            shutil.rmtree(folder / path.name, ignore_errors=True)  # the same version, moved before
            folder.mkdir(parents=True, exist_ok=True)
            path.replace(folder / path.name)
