"""Showing and explaining a fitted model: text, rules, Shapley values, plots and the page."""
