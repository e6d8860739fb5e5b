"""Choosing a network from data: the adaptive default, EBIC, cross-validation and the bootstrap."""
