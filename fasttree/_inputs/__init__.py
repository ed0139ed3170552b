"""Validation of X, y and sample weights, and their conversion to arrays for the core."""
