"""A digest of the code behind each stage, so that an edit reruns the stages that use it."""

from functools import cache
from pathlib import Path

from pipeline.data.storage import digest, file_digest

_ROOT = Path(__file__).parents[1]
_MODELS = ("*", "jit/*", "spins/*", "sampling/*", "models/*", "data/*")
_SELECTION = (*_MODELS, "solvers/*", "selection/**/*", "specs/*")
_TABLES = ("data/storage.py", "models/metrics.py", "study/tables.py", "study/m_star.py")
STAGES = {
    "sample": (*_MODELS, "study/batches.py", "study/store.py", "study/sample.py"),
    "fit": (*_SELECTION, "study/fit.py"),
    "theory": (*_MODELS, "solvers/*", "theory/*", "specs/*", "study/theory.py"),
    "tables": _TABLES,
    "figures": (*_TABLES, "plots/*"),
    "datasets": (
        *_SELECTION,
        "generative/*",
        "estimators/*",
        "comparison/*",
        "plots/*",
        "reports/**/*",
    ),
}


@cache
def source_digest(stage: str) -> str:
    files = {
        path.relative_to(_ROOT).as_posix(): file_digest(path)
        for pattern in STAGES[stage]
        for path in _ROOT.glob(pattern)
        if path.suffix in (".py", ".html", ".graphml")
    }
    return digest(files)
