"""A digest of the code behind a job, so that an edit reruns what it can change and no more."""

import re
from functools import cache
from pathlib import Path

from pipeline.data.storage import digest, file_digest

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^\s*from (pipeline[\w.]*) import (\w*)", re.MULTILINE)


@cache
def source_digest(module: str) -> str:
    """Of the module, all that it imports from this package, and any templates beside them."""
    files: set[Path] = set()
    waiting = [module]
    while waiting:
        stem = _ROOT.joinpath(*waiting.pop().split("."))
        path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        if path.is_file() and path not in files:
            files |= {path, *path.parent.glob(f"{path.stem}.html")}
            for package, name in _IMPORT.findall(path.read_text("utf-8")):
                waiting += [package, f"{package}.{name}"] if name.islower() else [package]
    return digest(
        sorted((path.relative_to(_ROOT).as_posix(), file_digest(path)) for path in files)
    )[:8]
