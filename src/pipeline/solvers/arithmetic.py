"""The functions that a loss's formula may call. Each works on a vector, element by element.

choose(below(a, b), x, y)   x where a < b, and y elsewhere
least(a, b), most(a, b)     the smaller and the larger
magnitude(x), square_root(x), exp(x)
log(x)                      for x above 0
log1p_up_to_1(x)            log(1 + x), for 0 ≤ x ≤ 1 only
splat(number)               a constant, where a vector has to be returned
"""

from pipeline.jit.functions import exp, least, log, log1p_up_to_1, most
from pipeline.jit.lanes import below, choose, magnitude, splat, square_root

__all__ = [
    "below", "choose", "exp", "least", "log", "log1p_up_to_1", "magnitude", "most", "splat",
    "square_root",
]  # fmt: skip
