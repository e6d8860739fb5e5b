"""A binary matrix at one bit per cell, and its correlations."""

from pipeline.spins.matrix import BLOCK, Spins

__all__ = ["BLOCK", "Spins"]
