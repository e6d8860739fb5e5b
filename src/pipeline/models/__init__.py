"""Ising models, the graph families that they are drawn from, and how well an estimate matches.

Read `model` first: it defines `IsingModel`. `families` draws random models, and `metrics` scores an
estimate against the true model.
"""

from pipeline.models.model import IsingModel

__all__ = ["IsingModel"]
