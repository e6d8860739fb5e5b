"""Ising models, the graph families that they are drawn from, and how well an estimate matches."""

from pipeline.models.model import IsingModel

__all__ = ["IsingModel"]
