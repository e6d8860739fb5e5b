"""The losses, each defined once for the solver, the theory, the costs and the options.

A loss ℓ is a function of the margin s_i · (Σ J_j s_j + b). It must be smooth and convex, with
ℓ'(0) = −1: that sets the scale of λ, so that an edge is first seen where λ is its correlation.
Under a `threshold`, the local theory takes any loss but a quadratic to estimate the true couplings.

To add one:

1. Write its function here, and list it in `DEFINITIONS`. It returns ℓ, ℓ' and ℓ''. It is compiled,
   and gets eight margins at once, so it may use only + − * / and the functions of `vector`, which
   is `solvers/arithmetic.py`. That is passed in so that this file loads without numba.
2. Write ℓ and ℓ' in plain NumPy in tests/references.py. The tests then check it everywhere.
3. Name it in docs/theory.md, docs/config.md and `IsingLasso`'s docstring, and run `make api`.

All losses are compiled together, so a mistake in one stops them all; see the error's last lines.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Terms = tuple[Any, Any, Any]


class Definition(NamedTuple):
    terms: Callable[[Any, Any], Terms]
    # The passes over the rows that a job's cost estimate assumes. Only the linear loss needs none.
    passes: int = 1


def _linear(margin: Any, vector: Any) -> Terms:
    slope = margin - 1.0
    return 0.5 * slope * slope, slope, vector.splat(1.0)


def _logistic(margin: Any, vector: Any) -> Terms:
    wrong = vector.below(margin, 0.0)
    odds = vector.exp(-2.0 * vector.magnitude(margin))
    likely = 1.0 / (1.0 + odds)
    unlikely = odds * likely
    value = vector.log1p_up_to_1(odds) - vector.choose(wrong, 2.0 * margin, 0.0)
    return value, -2.0 * vector.choose(wrong, likely, unlikely), 4.0 * likely * unlikely


def _screening(margin: Any, vector: Any) -> Terms:
    value = vector.exp(-1.0 * margin)
    return value, -1.0 * value, value


DEFINITIONS = {
    "linear": Definition(_linear, passes=0),
    "logistic": Definition(_logistic),
    "screening": Definition(_screening),
}
