"""Matrices of values for pairs of genes: their tiles, their operations and their ranking."""
