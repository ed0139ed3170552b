"""A seeded fit gives the same trees on every CPU and with every compiler.

The digests are from x86-64 and GCC. If a change is meant to alter trees, `python
tests/engine/test_seeded.py` prints the new ones. Boosters of logarithmic losses are not here, since
NumPy's exp and log round differently with AVX-512.
"""

import hashlib

import numpy as np
import pytest

import fasttree as ft

MODELS = {
    "gini": ft.DecisionTreeClassifier(categorical_features=[5]),
    "entropy": ft.DecisionTreeClassifier(criterion="entropy", missing="surrogate"),
    "squares": ft.DecisionTreeRegressor(),
    "poisson": ft.DecisionTreeRegressor(criterion="poisson"),
    "medians": ft.DecisionTreeRegressor(criterion="absolute_error"),
    "oblique": ft.DecisionTreeClassifier(splitter="oblique"),
    "c45": ft.C45Classifier(categorical_features=[5]),
    "forest": ft.RandomForestClassifier(5, random_state=0),
    "extra": ft.ExtraTreesRegressor(5, random_state=0),
    "booster": ft.HistGradientBoostingRegressor(max_iter=5, random_state=0),
}
DIGESTS = {
    "gini": "c90198a339016da1",
    "entropy": "0af712e330d1f4f4",
    "squares": "ab2db803c0ae9a52",
    "poisson": "96fcb52079255beb",
    "medians": "eb777e22bfee48ca",
    "oblique": "42e3b3ab1ccb45ee",
    "c45": "a5e89d210a07b28b",
    "forest": "8ad277cb9e7583ce",
    "extra": "a06fe031d5c50491",
    "booster": "3dd4c4dc4f2421e0",
}


def digest(model):
    """The table takes only arithmetic that is exactly rounded, and so is the same everywhere."""
    draws = np.random.RandomState(0).random_sample((7, 3000))
    with_missing = np.where(draws[0] < 0.2, np.nan, draws[3])
    X = np.column_stack([*draws[:3], with_missing, np.floor(draws[4] * 40), np.floor(draws[5] * 6)])
    y = draws[0] + draws[1] * draws[2] + draws[4] + X[:, 5] % 2 + draws[6]
    model.fit(X, np.floor(y) if model._estimator_type == "classifier" else y)
    arrays = [array for tree in model._fitted_state().trees for array in tree.arrays]
    return hashlib.sha256(np.concatenate(arrays, dtype="<f8").tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", MODELS)
def test_every_bit_is_as_on_x86(name):
    assert digest(MODELS[name]) == DIGESTS[name]


if __name__ == "__main__":
    for name, model in MODELS.items():
        print(f'    "{name}": "{digest(model)}",')
