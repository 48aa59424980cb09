"""Estimators as matrix products in the Python array API, for a GPU."""
