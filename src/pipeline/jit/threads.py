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

_OPERATIONS_PER_PART = 6e5  # about 0.15 ms; less is done before a sleeping thread has woken
_SHARE_OF_REST = 0.75  # that the threads take in one turn
_own = threading.local()


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use this many threads inside the block. None and −1 leave the number as it is.

    As in scikit-learn, −2 is one thread fewer than that, and so on.
    """
    valid = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    require(valid, f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}")
    before = getattr(_own, "limit", None)
    if n_jobs is not None:
        _own.limit = n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)
    try:
        yield
    finally:
        _own.limit = before


def thread_count() -> int:
    """The limit in force, or as many as numba and a scheduler's OMP_NUM_THREADS allow."""
    if limit := getattr(_own, "limit", None):
        return limit
    granted = os.environ.get("OMP_NUM_THREADS", "")
    # Asking numba would start its thread pool, which breaks forking, so only ask one that runs.
    is_pool_running = getattr(numba.np.ufunc.parallel, "_is_initialized", False)
    available = numba.get_num_threads() if is_pool_running else numba.config.NUMBA_NUM_THREADS
    return max(1, min(available, int(granted))) if granted.isdigit() else available


def split_work(count: int, operations: float) -> list[slice]:
    """Cut `count` items, which take `operations` vector steps in all, into parts for threads.

    The parts shrink, so that there are few, and yet the threads end together.
    """
    worthwhile = int(operations / _OPERATIONS_PER_PART)
    if min(worthwhile, count) <= 1 or (threads := thread_count()) == 1:
        return [slice(0, count)]
    least = -(-count // worthwhile)
    ends = [0]
    while (left := count - ends[-1]) > 0:
        size = max(least, int(_SHARE_OF_REST * left / threads))
        ends += range(ends[-1] + size, ends[-1] + size * threads + 1, size)
    return [slice(start, min(stop, count)) for start, stop in pairwise(ends) if start < count]


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results in order. For short steps: the caller works too, beside threads that are kept.

    Work inside `function` stays on its own thread.
    """
    numbered = list(enumerate(items))
    assistants = min(len(numbered), thread_count()) - 1 if len(numbered) > 1 else 0
    if not assistants:
        return [function(item) for _, item in numbered]
    waiting = SimpleQueue[tuple[int, Item] | None]()
    for entry in numbered + [None] * (assistants + 1):  # each thread stops at a None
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

    futures = [_kept_threads(os.getpid()).submit(work) for _ in range(assistants)]
    try:
        work()
    finally:
        # An assistant that has not even started is not waited for.
        errors = [future.exception() for future in futures if not future.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[place] for place in range(len(numbered))]


@cache
def _kept_threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a fork has no threads. They are started only as needed."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, thread_count()), "ising-select")


def iterate_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order. For long steps: the caller stays free to show their progress.

    Work inside `function` stays on its own thread.
    """
    items = list(items)
    if len(items) <= 1 or thread_count() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count(), initializer=setattr, initargs=(_own, "limit", 1))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
