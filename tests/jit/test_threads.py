import multiprocessing
import threading

import pytest

from pipeline.jit.threads import limit_threads, map_threads, thread_count


def meet_on_threads(count):
    """Each item waits for the others, so this ends only if they run at the same time."""
    barrier = threading.Barrier(count, timeout=20)
    with limit_threads(count):
        return map_threads(lambda item: (barrier.wait(), item, thread_count())[1:], range(count))


def test_items_run_together_and_come_back_in_order():
    assert meet_on_threads(2) == [(0, 1), (1, 1)]
    with limit_threads(3):
        assert map_threads(str, range(500)) == [str(item) for item in range(500)]
        assert thread_count() == 3


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_any_thread_reaches_the_caller(in_caller):
    barrier = threading.Barrier(2, timeout=20)
    caller = threading.current_thread()

    def fail(item):
        barrier.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError(item)

    with limit_threads(2), pytest.raises(KeyError):
        map_threads(fail, range(2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_threads_of_its_own():
    meet_on_threads(2)
    child = multiprocessing.get_context("fork").Process(target=meet_on_threads, args=(2,))
    child.start()
    child.join()
    assert child.exitcode == 0
