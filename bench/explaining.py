"""Shapley values, beside the shap package on the very same trees."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import fasttree
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.tables import Tables

MAX_FITTED_ROWS = 20_000
MODELS = {  # the parameters, and how many rows are explained
    "DecisionTree": ({"max_depth": 8}, 2000),
    "RandomForest": ({"n_estimators": 10, "random_state": 0}, 50),
    "HistGradientBoosting": ({"max_iter": 50, "early_stopping": False}, 200),
}


def _for_shap(model: Any) -> dict[str, Any]:
    """A booster has a tree per class in each round, so each tree fills only its class's column."""
    trees, n_trees_per_round = (
        model._fitted_state().trees,
        getattr(model, "n_trees_per_iteration_", 0),
    )
    described = []
    for number, tree in enumerate(trees):
        values = tree.shares / len(trees)
        if n_trees_per_round:
            values = tree.shares * (np.arange(n_trees_per_round) == number % n_trees_per_round)
        weights = tree.n_rows if n_trees_per_round else tree.weighted_n_node_samples
        left, right = tree.children_left, tree.children_right
        described.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(tree.missing_go_to_left, left, right),
                "features": tree.feature,
                "thresholds": tree.threshold.copy(),
                "values": values,
                "node_sample_weight": weights.copy(),
            }
        )
    return {"trees": described}


def shap_values(tables: Tables) -> None:
    if not find_spec("shap"):
        return
    import shap

    headings = ["Table", "Model", "fasttree", "shap", "Ratio", "Error", "One row"]
    report = Report("Shapley values. The explainer of shap is made outside the timing", headings)
    for name, load in tables.items():
        table = load()
        for family, (parameters, n_rows) in MODELS.items():
            kind = getattr(fasttree, family + ("Classifier" if table.classes else "Regressor"))
            step = len(table.y) // MAX_FITTED_ROWS + 1
            model = kind(n_jobs=1, **parameters).fit(table.X[::step], table.y[::step])
            explainer, rows = shap.TreeExplainer(_for_shap(model)), table.held_out_X[:n_rows]
            calls = (
                partial(fasttree.shap_values, model),
                partial(explainer.shap_values, check_additivity=False),
            )
            ours, theirs, our_one, their_one = interleaved(
                [partial(call, part) for part in (rows, rows[:1]) for call in calls]
            )
            error = np.abs(ours.result[0] - theirs.result).max() / np.abs(theirs.result).max()
            cells = [name, family, duration(ours.seconds), duration(theirs.seconds)]
            cells += [report.ratio(family, theirs.seconds / ours.seconds), f"{error:.0e}"]
            report.row([*cells, report.ratio("One row", their_one.seconds / our_one.seconds)])
    print_means(report.ratios)
