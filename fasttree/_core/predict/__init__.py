"""Prediction: traversal, ensembles, sparse rows, Shapley values and quantiles."""
