"""The on-disk cache of compiled kernels, which detects stale and damaged entries."""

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
# These are the package's layers up to the last one that has kernels.
COMPILED_PACKAGES = (
    "jit", "spins", "sampling", "models", "solvers", "theory", "selection", "generative",
)  # fmt: skip
_CHECKSUM_BYTES = 32


@cache
def cache_folder() -> Path:
    """Return the cache folder for this CPU and this version of the source, and create it.

    numba's own check would miss an edit to a function or constant in another file.
    """
    settings = f"{numba.__version__} {cpu.FEATURES} {numba.config.BOUNDSCHECK}"
    digest = hashlib.sha256(settings.encode())
    for path in compiled_sources():
        digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ising-select")
    folder = Path(root, f"{cpu.NAME}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # on a read-only home, compile for this process alone
        folder = Path(tempfile.mkdtemp(prefix="ising-select-"))
        # Worker processes skip atexit.
        Finalize(None, shutil.rmtree, (folder, True), exitpriority=0)
    return folder


def compiled_sources() -> list[Path]:
    """Return every source file that a kernel can depend on, for functions or for constants."""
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
            raise OSError(f"{name} is damaged")  # numba then compiles again
        return super()._load_data(name)

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # a damaged pickle can raise anything
            return {}
