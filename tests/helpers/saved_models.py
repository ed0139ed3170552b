"""The models in saved/, which every later version has to open.

`python tests/helpers/saved_models.py` writes those that are not there yet. Never write one again.
"""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fasttree as ft

FOLDER = Path(__file__).parents[1] / "saved"


def table(n_rows=120):
    """Columns of every kind, by arithmetic that no library's version can change."""
    row = np.arange(n_rows)
    return pd.DataFrame(
        {
            "size": np.where(row % 11 == 0, np.nan, row * 37 % 101 / 7),
            "count": row * 13 % 17,
            "tree": np.array(["ash", "elm", "oak", "yew", None])[row * 7 % 23 % 5],
            "grade": pd.Categorical.from_codes(row * 5 % 19 % 3, ["low", "mid", "top"], True),
            "day": np.datetime64("2020-01-01") + (row * 29 % 61).astype("m8[D]"),
            "flag": row * 3 % 7 < 3,
        }
    )


@functools.cache
def examples():
    X = table()
    y = X["size"].fillna(20) / 3 + 3 * (X["tree"] == "oak") + X["count"] / 5 + X["flag"]
    y += X["grade"].cat.codes + X["day"].dt.month
    labels = np.array(["small", "medium", "large"])[np.digitize(y, [7, 9])]
    weights = 1 + np.arange(len(X)) % 4 / 3
    limits = {"max_leaf_nodes": 12, "random_state": 0}
    few = limits | {"n_estimators": 4}
    rounds = limits | {"max_iter": 3, "min_samples_leaf": 8, "max_bins": 16}
    fits = {
        "classifier": (ft.DecisionTreeClassifier(**limits), labels, weights),
        "classifier_cv": (ft.DecisionTreeClassifier(ccp_alpha="cv"), y > 8, None),
        "classifier_shrunk": (ft.DecisionTreeClassifier(shrinkage="cv", **limits), labels, weights),
        "classifier_forced": (
            ft.DecisionTreeClassifier(
                growth="lookahead", max_leaf_nodes=8, forced_splits={"feature": "count"}
            ),
            labels,
            weights,
        ),
        "regressor": (ft.DecisionTreeRegressor(monotonic_cst={"count": 1}, **limits), y, weights),
        "regressor_medians": (
            ft.DecisionTreeRegressor(criterion="absolute_error", missing="surrogate", **limits),
            y,
            None,
        ),
        "extra_classifier": (ft.ExtraTreeClassifier(**limits), np.c_[y // 4, y > 8], None),
        "extra_regressor": (ft.ExtraTreeRegressor(**limits), np.c_[y, -y], None),
        "forest_classifier": (ft.RandomForestClassifier(**few), labels, weights),
        "forest_regressor": (ft.RandomForestRegressor(keep_targets=True, **few), y, None),
        "extra_forest_classifier": (ft.ExtraTreesClassifier(**few), np.c_[y // 4, y > 8], None),
        "extra_forest_regressor": (
            ft.ExtraTreesRegressor(bootstrap=True, max_samples=10, oob_score=True, **few),
            np.c_[y, -y],
            weights,
        ),
        "classifier_costs": (
            ft.DecisionTreeClassifier(cost_matrix=[[0, 9, 7], [1, 0, 1], [1, 0.5, 0]], max_depth=2),
            labels,
            None,
        ),
        "boosted_threshold": (
            ft.HistGradientBoostingClassifier(decision_threshold=0.3, **rounds),
            y > 8,
            None,
        ),
        "c45": (ft.C45Classifier(), labels, weights),
        "id3": (ft.ID3Classifier(), X["tree"].isin(["oak", "ash"]) ^ X["flag"], None),
        "oblique": (ft.DecisionTreeRegressor(splitter="oblique", **limits), y, None),
        "boosted_classifier": (ft.HistGradientBoostingClassifier(**rounds), labels, weights),
        "boosted_regressor": (
            ft.HistGradientBoostingRegressor(
                "poisson", early_stopping=True, monotonic_cst={"count": 1}, **rounds
            ),
            y,
            None,
        ),
        "exact_boosted_classifier": (
            ft.GradientBoostingClassifier(loss="exponential", subsample=0.5, **few),
            y > 8,
            weights,
        ),
        "exact_boosted_regressor": (ft.GradientBoostingRegressor(loss="huber", **few), y, None),
    }
    exposed = ft.HistGradientBoostingRegressor("tweedie", power=1.2, subsample=0.8, **rounds)
    edited = ft.DecisionTreeRegressor(**limits).fit(X, y).round_thresholds()
    edited = edited.with_split(1, X, y, feature="tree", categories=["ash"])
    custom = ft.HistGradientBoostingRegressor(lopsided, l1_regularization=2, **rounds).fit(X, y)
    warm = ft.GradientBoostingRegressor(
        n_estimators=2, max_depth=1, init="zero", n_iter_no_change=9, warm_start=True, **limits
    ).fit(X, y)
    rare = X["tree"].where(X.index < 80, [f"hybrid {row}" for row in X.index])  # these get pooled
    as_text = X.assign(tree=rare, day=X["day"].astype(str))
    return {name: model.fit(X, *arguments) for name, (model, *arguments) in fits.items()} | {
        "boosted_offset": exposed.fit(X, y, offset=np.log(weights)),
        "empty_nodes": edited.refit_leaves(X[:7], y[:7]),
        "boosted_custom": custom.set_params(loss="custom"),
        "exact_boosted_warm": warm.set_params(n_estimators=5, max_depth=3).fit(X[20:], y[20:]),
        "text_features": ft.DecisionTreeRegressor(**limits).fit(as_text, y),
    }


def lopsided(y, raw):
    cost = np.where(raw < y, 9.0, 1.0)
    return cost * (raw - y), cost


def offset_for(model):
    return {"offset": 0.3} if getattr(model, "loss", None) == "tweedie" else {}


def answers(model):
    X = table(150)[110:]
    found = {
        "predict": model.predict(X, **offset_for(model)),
        "importances": model.feature_importances_,
    }
    if hasattr(model, "apply"):
        found["apply"] = model.apply(X)
    if hasattr(model, "predict_proba") and model.n_outputs_ == 1:
        found["predict_proba"] = model.predict_proba(X)
    if hasattr(model, "tree_"):
        found["impurity"] = model.tree_.impurity
    if callable(getattr(model, "prune", None)):
        found["pruned"] = model.prune(0.02).apply(X)
    if hasattr(model, "bootstrap"):
        found["samples"] = np.concatenate(model.estimators_samples_)
    if hasattr(model, "n_estimators_"):
        found["max_depths"] = np.array([each.max_depth for each in model.estimators_.flat])
    if getattr(model, "keep_targets", False):
        found["quantiles"] = model.predict_quantiles(X, [0.1, 0.9])
    if getattr(model, "oob_score", False):
        found["oob_prediction"] = model.oob_prediction_
    return found


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, model in examples().items():
        if not (path := FOLDER / f"{name}.fasttree").exists():
            ft.save(model, path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
            listed = {key: array.tolist() for key, array in answers(model).items()}
            path.with_suffix(".json").write_text(json.dumps(listed) + "\n")
