"""Samplers whose rows are independent, and the evidence that they reached equilibrium.

From the top: `sampler` draws by the method that `pilot` picks, which runs `chains` and judges them
by `checks`. The moves are `heat_bath`, `groups`, `cluster` and `tempering`. All four sweep a `bath`
with `updates`, whose random bits come from `streams`. `strata` starts chains in modes that it
weighs by `annealing`, with which `partition` also measures log Z. `exact` enumerates small models,
and `umbrella` measures how likely each sum of the spins is.
"""

from pipeline.sampling.pilot import Evidence
from pipeline.sampling.sampler import Sampler, redraw_cells
from pipeline.sampling.streams import Seed

__all__ = ["Evidence", "Sampler", "Seed", "redraw_cells"]
