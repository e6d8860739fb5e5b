"""Samplers whose rows are independent, and the evidence that they reached equilibrium."""

from pipeline.sampling.sampler import Evidence, Sampler, redraw_cells
from pipeline.sampling.streams import Seed

__all__ = ["Evidence", "Sampler", "Seed", "redraw_cells"]
