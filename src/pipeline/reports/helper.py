"""A second process, which loads matplotlib and draws while the first fits and writes.

On a small table, loading and drawing take as long as all else. Threads would not do, since both
hold the interpreter's lock.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from pipeline.errors import IsingError


class SameProcess(Executor):
    """Does each job at once."""

    def submit(self, job: Callable, /, *arguments: Any, **keywords: Any) -> Future:
        done: Future = Future()
        done.set_result(job(*arguments, **keywords))
        return done


@contextmanager
def helping(preparations: Iterable[Callable[[], object]]) -> Iterator[Executor]:
    """Yield an executor whose process starts on the `preparations`. It ends with the block.

    Once NumPy is loaded there are threads, which make a fork unsafe, so no process is started.
    """
    is_possible = (os.cpu_count() or 1) > 1 and "numpy" not in sys.modules
    pool = _start(preparations) if is_possible else SameProcess()
    try:
        yield pool
    except BrokenExecutor:
        raise IsingError(
            "the process that draws was stopped, perhaps for lack of memory; --threads 1 needs none"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(preparations: Iterable[Callable[[], object]]) -> Executor:
    try:
        pool = ProcessPoolExecutor(1, initializer=_follow_parent)
        for preparation in preparations:
            pool.submit(preparation)
    except (OSError, NotImplementedError):  # the system has no semaphores, or limits processes
        return SameProcess()
    return pool


def _follow_parent() -> None:
    """End silently on Ctrl-C, and with the first process even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
