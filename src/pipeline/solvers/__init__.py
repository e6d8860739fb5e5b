"""The three losses and the one ℓ1 solver that serves them all."""

from pipeline.solvers.coefficients import Coefficients
from pipeline.solvers.paths import Paths, PathSolver
from pipeline.solvers.sample import Sample

__all__ = ["Coefficients", "PathSolver", "Paths", "Sample"]
