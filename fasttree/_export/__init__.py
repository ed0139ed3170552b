"""Exports to other languages and libraries. Each predicts as the model does, or raises."""
