"""Threads for kernels, which release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

from pipeline.errors import require

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "ising-select"
_OPERATIONS_PER_THREAD = 2e6  # less than this is done before a thread has started


def thread_count(n_jobs: int | None = None) -> int:
    """`n_jobs`, or as many threads as numba and a scheduler's OMP_NUM_THREADS allow."""
    require(n_jobs is None or n_jobs == -1 or n_jobs > 0, "n_jobs must be positive, -1 or None")
    if threading.current_thread().name.startswith(_WORKER):
        return 1
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    granted = os.environ.get("OMP_NUM_THREADS", "")
    available = numba.get_num_threads()
    return max(1, min(available, int(granted))) if granted.isdigit() else available


def split_work(count: int, operations: float, n_jobs: int | None = None) -> list[slice]:
    """Cut `count` items, which take `operations` vector steps in all, into parts for threads."""
    worthwhile = int(operations / _OPERATIONS_PER_THREAD)
    threads = thread_count(n_jobs) if worthwhile > 1 else 1
    parts = 1 if threads == 1 else max(1, min(count, worthwhile, 4 * threads))
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> list[Result]:
    return list(iterate_threads(function, items, n_jobs))


def iterate_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Yield the results in order. Work inside a worker stays on that worker's thread."""
    items = list(items)
    if len(items) <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count(n_jobs), thread_name_prefix=_WORKER)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
