"""The three decorators of compiled code, and the cache behind them."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import platformdirs

# Compiled code never allocates, so it needs no reference counts (_nrt), whose atomic updates
# would make threads queue for the arrays that they share.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

helper: Callable[[Callable], Any] = numba.njit(**_OPTIONS, no_cpython_wrapper=True)
inline: Callable[[Callable], Any] = numba.njit(
    **_OPTIONS, no_cpython_wrapper=True, forceinline=True
)


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, and cache it with the helpers that it uses.

    Call it with one set of argument types only: numba numbers the cached variants of a function,
    and two processes that add different ones at the same moment can swap them.
    """
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_folder())
    try:
        return numba.njit(**_OPTIONS, nogil=True, cache=True)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _cache_folder() -> Path:
    """A folder for this CPU and this source: numba alone misses edits to other files' helpers."""
    cpu = numba.config.CPU_NAME or llvm.get_host_cpu_name()
    features = numba.config.CPU_FEATURES or llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{numba.__version__} {features}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "jit" or any(
            mark in source for mark in (b"@kernel", b"@inline", b"@helper")
        ):
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ising-select")
    folder = Path(root, f"{cpu}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home: compile for this process alone
        folder = Path(tempfile.mkdtemp(prefix="ising-select-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
