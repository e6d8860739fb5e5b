"""Threads for kernels, which release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from numbers import Integral
from queue import SimpleQueue
from typing import TypeVar

import numba

from pipeline.errors import require

Item = TypeVar("Item")
Result = TypeVar("Result")

_OPERATIONS_PER_PART = 6e5  # about 0.15 ms; a smaller part is done before a thread has woken
_FRACTION_PER_ROUND = 0.75  # each round of parts covers this fraction of the remaining items
_thread_state = threading.local()


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside the block. None and −1 leave the number as it is.

    As in scikit-learn, −2 is one thread fewer than that, and so on.
    """
    valid = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    require(valid, f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    before = getattr(_thread_state, "limit", None)
    if n_jobs is not None:
        _thread_state.limit = n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)
    try:
        yield
    finally:
        _thread_state.limit = before


def thread_count() -> int:
    """Return the limit of `limit_threads`, or else what numba and OMP_NUM_THREADS allow."""
    if limit := getattr(_thread_state, "limit", None):
        return limit
    granted = os.environ.get("OMP_NUM_THREADS", "")
    # Asking numba would start its thread pool, which breaks forking. So ask only if it is running.
    is_pool_running = getattr(numba.np.ufunc.parallel, "_is_initialized", False)
    available = numba.get_num_threads() if is_pool_running else numba.config.NUMBA_NUM_THREADS
    return max(1, min(available, int(granted))) if granted.isdigit() else available


def split_work(count: int, operations: float) -> list[slice]:
    """Split `count` items, which take `operations` vector operations in all, into parts.

    The parts get smaller towards the end, as in guided scheduling, so that there are few of them
    and yet the threads finish together.
    """
    worthwhile = int(operations / _OPERATIONS_PER_PART)
    if min(worthwhile, count) <= 1 or (threads := thread_count()) == 1:
        return [slice(0, count)]
    least = -(-count // worthwhile)
    ends = [0]
    while (left := count - ends[-1]) > 0:
        size = max(least, int(_FRACTION_PER_ROUND * left / threads))
        ends += range(ends[-1] + size, ends[-1] + size * threads + 1, size)
    return [slice(start, min(stop, count)) for start, stop in pairwise(ends) if start < count]


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to the items in parallel, and return the results in order.

    This suits short tasks: the calling thread works too, beside a persistent pool of workers. Any
    parallel call inside `function` runs serially.
    """
    numbered = list(enumerate(items))
    workers = min(len(numbered), thread_count()) - 1 if len(numbered) > 1 else 0
    if not workers:
        return [function(item) for _, item in numbered]
    waiting = SimpleQueue[tuple[int, Item] | None]()
    for entry in numbered + [None] * (workers + 1):  # each thread stops at a None
        waiting.put(entry)
    results: dict[int, Result] = {}
    has_failed = False

    def work() -> None:
        nonlocal has_failed
        try:
            with limit_threads(1):
                while not has_failed and (entry := waiting.get()):
                    results[entry[0]] = function(entry[1])
        except BaseException:
            has_failed = True
            raise

    futures = [_worker_pool(os.getpid()).submit(work) for _ in range(workers)]
    try:
        work()
    finally:
        # A worker that has not started yet is cancelled instead of awaited.
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[place] for place in range(len(numbered))]


@cache
def _worker_pool(process: int) -> ThreadPoolExecutor:
    """Return this process's pool. A forked child needs its own, since it inherits no threads."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, thread_count()), "ising-select")


def iterate_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Apply `function` to the items in parallel, and yield the results in order.

    This suits long tasks: the calling thread stays free to show their progress. Any parallel call
    inside `function` runs serially.
    """
    items = list(items)
    if len(items) <= 1 or thread_count() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(
        thread_count(), initializer=setattr, initargs=(_thread_state, "limit", 1)
    )
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
