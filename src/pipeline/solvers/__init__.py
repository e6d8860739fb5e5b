"""The one ℓ1 solver, which serves every loss.

Read `working_set` first. `rounds` solves on the set, by `quadratic` for the linear loss and by
`newton` for the others, and then runs the `checks`. `paths` and `batch` do that for many nodes.
`gram` and `patterns` are short cuts for unweighted rows.
"""

from pipeline.solvers.coefficients import Coefficients
from pipeline.solvers.paths import Paths, PathSolver
from pipeline.solvers.sample import Sample

__all__ = ["Coefficients", "PathSolver", "Paths", "Sample"]
