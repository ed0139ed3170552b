"""Exact decision trees, many times faster, with scikit-learn's interface."""

from fasttree._estimators.base import NotFittedError
from fasttree._estimators.boosted_classifier import HistGradientBoostingClassifier
from fasttree._estimators.boosted_regressor import HistGradientBoostingRegressor
from fasttree._estimators.classifier import DecisionTreeClassifier, ExtraTreeClassifier
from fasttree._estimators.forest_classifier import ExtraTreesClassifier, RandomForestClassifier
from fasttree._estimators.forest_regressor import ExtraTreesRegressor, RandomForestRegressor
from fasttree._estimators.multiway import C45Classifier, ID3Classifier
from fasttree._estimators.regressor import DecisionTreeRegressor, ExtraTreeRegressor
from fasttree._estimators.saving import load, save
from fasttree._explain.graphviz import export_graphviz
from fasttree._explain.page.export import export_html
from fasttree._explain.plots.charts import plot_importances, plot_pruning
from fasttree._explain.plots.regions import plot_regions
from fasttree._explain.plots.tree import plot_tree
from fasttree._explain.reasons import explain
from fasttree._explain.rules import export_rules
from fasttree._explain.shap import shap_values
from fasttree._explain.text import export_text
from fasttree._inputs.errors import UnseenCategoryWarning
from fasttree._saving.errors import ModelFileError

__version__ = "0.1.0"

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "ModelFileError",
    "NotFittedError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "UnseenCategoryWarning",
    "explain",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_text",
    "load",
    "plot_importances",
    "plot_pruning",
    "plot_regions",
    "plot_tree",
    "save",
    "shap_values",
]
