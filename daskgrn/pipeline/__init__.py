"""Whole jobs: their steps in order, from the input to the output."""
