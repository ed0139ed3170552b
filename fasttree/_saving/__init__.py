"""The saved form of a model. docs/format.md is its specification."""
