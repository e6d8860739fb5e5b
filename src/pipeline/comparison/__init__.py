"""This package tests whether groups of rows have the same network (docs/comparing.md)."""
