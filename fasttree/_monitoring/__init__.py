"""Counting what a model is asked, and reporting that to Prometheus."""
