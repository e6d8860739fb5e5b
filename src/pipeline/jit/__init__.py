"""How kernels are compiled, cached, vectorised and threaded."""

from pipeline.jit.compiling import helper, inline, kernel
from pipeline.jit.threads import map_threads, split_work, thread_count

__all__ = ["helper", "inline", "kernel", "map_threads", "split_work", "thread_count"]
