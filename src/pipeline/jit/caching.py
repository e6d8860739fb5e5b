"""Where machine code is kept, so that it is never stale, and never trusted once damaged."""

import hashlib
import os
import shutil
import tempfile
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import IndexDataCacheFile

from pipeline.jit import cpu

_PACKAGE = Path(__file__).parents[1]
# The layers up to the last one that has kernels.
COMPILED_PACKAGES = (
    "jit", "spins", "sampling", "models", "solvers", "theory", "selection", "generative",
)  # fmt: skip
_CHECKSUM_BYTES = 32


@cache
def cache_folder() -> Path:
    """A folder for this CPU and this source: numba alone misses edits to other files."""
    settings = f"{numba.__version__} {cpu.FEATURES} {numba.config.BOUNDSCHECK}"
    digest = hashlib.sha256(settings.encode())
    for path in compiled_sources():
        digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ising-select")
    folder = Path(root, f"{cpu.NAME}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home: compile for this process alone
        folder = Path(tempfile.mkdtemp(prefix="ising-select-"))
        Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)  # workers skip atexit
    return folder


def compiled_sources() -> list[Path]:
    """All that a kernel can be made of, constants included."""
    in_packages = (path for name in COMPILED_PACKAGES for path in (_PACKAGE / name).rglob("*.py"))
    return sorted([*_PACKAGE.glob("*.py"), *in_packages])


class CheckedFiles(IndexDataCacheFile):
    """numba's cache files, with a checksum after each pickle. A damaged one counts as absent."""

    def _dump(self, content: Any) -> bytes:
        data = super()._dump(content)
        return data + hashlib.sha256(data).digest()

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        if hashlib.sha256(stored[:-_CHECKSUM_BYTES]).digest() != stored[-_CHECKSUM_BYTES:]:
            raise OSError(f"{name} is damaged")  # on which numba compiles afresh
        return super()._load_data(name)

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # a damaged pickle can raise anything
            return {}
