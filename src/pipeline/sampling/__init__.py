"""Samplers whose rows are independent, and the evidence that they reached equilibrium.

From the top: `sampler` picks a method, for which `pilot` runs `chains` and judges them by `checks`.
The moves are `heat_bath`, `cluster` and `tempering`. All three sweep a `bath` with `updates`, whose
random bits come from `streams`. `exact` enumerates small models, and `partition` measures log Z.
"""

from pipeline.sampling.pilot import Evidence
from pipeline.sampling.sampler import Sampler, redraw_cells
from pipeline.sampling.streams import Seed

__all__ = ["Evidence", "Sampler", "Seed", "redraw_cells"]
