"""Counting a model's predictions, and reporting the counts to Prometheus."""
