"""How well trees predict held-out rows of real tables."""

import numpy as np
import pytest
from real_tables import read
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

from fasttree import DecisionTreeClassifier


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit()], ids=["shuffled", "by time"])
def test_cross_validation_keeps_a_tree_for_a_rare_event(data_folder, cv):
    X, delay = read(data_folder, "flights")
    X, y, held_out = X.drop(columns="tailnum"), delay >= 120, np.arange(len(X)) % 5 == 0
    model = DecisionTreeClassifier(ccp_alpha="cv", cv=cv, on_unseen="ignore")
    model.fit(X[~held_out], y[~held_out])
    assert roc_auc_score(y[held_out], model.predict_proba(X[held_out])[:, 1]) > 0.6


def test_columns_of_many_categories_help_only_if_they_hold_something(data_folder):
    X, y = read(data_folder, "adult")
    rng, held_out = np.random.default_rng(0), np.arange(len(y)) % 5 == 0

    def accuracy(**columns):
        table = X.assign(**{name: [f"v{x}" for x in column] for name, column in columns.items()})
        model = DecisionTreeClassifier(max_depth=6, on_unseen="ignore")
        return model.fit(table[~held_out], y[~held_out]).score(table[held_out], y[held_out])

    noise = rng.integers(0, 2000, len(y))
    following = 1000 * (y == y[0]).to_numpy() + noise % 1000
    informative = np.where(rng.random(len(y)) < 0.7, following, noise)
    plain, useless, useful = (
        accuracy(),
        accuracy(id=range(len(y)), noise=noise),
        accuracy(code=informative),
    )
    assert useless >= plain - 0.005
    assert useful >= plain + 0.05
