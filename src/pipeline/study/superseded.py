"""Moving aside what an earlier config made and the present one does not."""

import shutil
from pathlib import Path

STAMPS = Path("results/work/stamps")


def move_superseded(kept: dict[str, list[str]]) -> None:
    """`kept` has the present names for each kind of product. Only stamped products are moved."""
    for kind, names in kept.items():
        for stamps in list((STAMPS / kind).glob("*")):
            if stamps.name not in names:
                version = next((stamp.name for stamp in stamps.iterdir()), "unfinished")
                _move(kind, stamps.name, Path("results/superseded", version))
                shutil.rmtree(stamps)


def _move(kind: str, name: str, folder: Path) -> None:
    for path in (Path("results", kind, name + suffix) for suffix in ("", ".png", ".pdf")):
        if path.exists():
            shutil.rmtree(folder / path.name, ignore_errors=True)  # the same version, moved before
            folder.mkdir(parents=True, exist_ok=True)
            path.replace(folder / path.name)
