"""A second process, which loads matplotlib and draws while the first fits and writes.

On a small table, loading and drawing take as long as all else. Threads would not do, since both
hold the interpreter's lock.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any


class SameProcess(Executor):
    """Does each job at once."""

    def submit(self, job: Callable, /, *arguments: Any, **keywords: Any) -> Future:
        done: Future = Future()
        done.set_result(job(*arguments, **keywords))
        return done


@contextmanager
def helping(*preparations: Callable[[], object], wanted: bool = True) -> Iterator[Executor]:
    """Yield an executor whose process starts on the `preparations`. It ends with the block.

    Once NumPy is loaded there are threads, which make a fork unsafe, so no process is started.
    """
    is_possible = (os.cpu_count() or 1) > 1 and "numpy" not in sys.modules
    pool = _start(preparations) if wanted and is_possible else None
    if pool is None:
        yield SameProcess()
        return
    try:
        yield pool
    finally:
        for process in multiprocessing.active_children():
            process.kill()  # it writes no file, and after an error its work is of no use
        pool.shutdown()


def _start(preparations: tuple[Callable[[], object], ...]) -> Executor | None:
    try:
        pool = ProcessPoolExecutor(1, initializer=_follow_parent)
        for preparation in preparations:
            pool.submit(preparation)
    except (
        OSError,
        NotImplementedError,
    ):  # a container without semaphores, or a limit on processes
        return None
    return pool


def _follow_parent() -> None:
    """Leave Ctrl-C and the cores to the first process, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
