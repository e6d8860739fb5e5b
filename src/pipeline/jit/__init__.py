"""The support for numba kernels: how they are compiled, cached, vectorised and threaded.

Read `compiling` first: it defines the three decorators. `lanes` has the SIMD vector operations that
kernels use, `functions` has exp and log on such vectors, and `threads` runs a kernel in parts.
`caching`, `cpu` and `lowering` are the machinery behind them.
"""

from pipeline.jit.compiling import helper, inline, kernel
from pipeline.jit.threads import limit_threads, map_threads, split_work

__all__ = ["helper", "inline", "kernel", "limit_threads", "map_threads", "split_work"]
