"""Exact decision trees, many times faster, with scikit-learn's interface."""

from fasttree._estimators.base import NotFittedError
from fasttree._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree._explain.text import export_text

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "NotFittedError",
    "export_text",
]
