"""A binary matrix at one bit per cell, and sums over its rows.

Read `matrix` first: it defines `Spins`. `packing` converts to and from arrays, `mismatches` gives
the correlations between columns, and `correlations` multiplies columns by real vectors.
"""

from pipeline.spins.matrix import BLOCK, Spins

__all__ = ["BLOCK", "Spins"]
