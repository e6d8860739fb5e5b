"""How kernels are compiled, cached, vectorised and threaded."""

from pipeline.jit.compiling import helper, inline, kernel
from pipeline.jit.threads import limit_threads, map_threads, split_work

__all__ = ["helper", "inline", "kernel", "limit_threads", "map_threads", "split_work"]
