"""Small, awkward training sets for Hypothesis."""

import numpy as np
from hypothesis import strategies as st
from support import REGRESSION

COLUMNS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.integers(0, 2, n),
    lambda rng, n: rng.integers(0, 5, n),
    lambda rng, n: rng.integers(-8, 8, n) / 10,
    lambda rng, n: rng.choice([0, 3, 254, 255], n),
    lambda rng, n: np.maximum(rng.normal(size=n), 0.5),
    lambda rng, n: np.minimum(rng.normal(size=n), -0.5),
    lambda rng, n: 1 + rng.integers(0, 200, n) * 2.0**-52,
    lambda rng, n: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1e308, np.inf], n),
    lambda rng, n: np.ones(n),
]

TARGETS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.integers(0, 3, n).astype(float),
    lambda rng, n: rng.integers(0, 4, n) / 10,
    lambda rng, n: 1e9 + rng.normal(size=n) / 1000,
    lambda rng, n: 1e-40 * rng.normal(size=n),
    lambda rng, n: rng.normal(size=n) * 10.0 ** rng.choice([0, 0, 0, 8, 20], n),
]

WHOLE_WEIGHTS = [lambda rng, n: rng.integers(0, 4, n), lambda rng, n: rng.integers(1, 30, n)]

WEIGHTS = [
    lambda rng, n: None,
    lambda rng, n: None,
    *WHOLE_WEIGHTS,
    lambda rng, n: rng.random(n),
    lambda rng, n: rng.integers(0, 4, n) * 1e-30,
    lambda rng, n: 10 ** rng.uniform(-14, 0, n),
    lambda rng, n: rng.choice([1e-14, 1], n),
]


def draw_target(draw, criterion, rng, n):
    if criterion not in REGRESSION:
        return rng.integers(0, draw(st.sampled_from([2, 2, 3, 7, 25])), n)
    if criterion != "poisson":
        return draw(st.sampled_from(TARGETS))(rng, n)
    return np.r_[np.abs(draw(st.sampled_from(TARGETS))(rng, n - 1)), 0]


@st.composite
def training_sets(draw, criterion, weight_kinds=WEIGHTS, n_outputs=1, n_categorical=0):
    """Draw X, y and weights, with ties and missing values. Categorical columns come first."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([2, 3, 5, 8, 15, 16, 17, 24, 33, 48, 70]))
    makers = [lambda rng, n: rng.integers(0, rng.integers(1, 7), n)] * n_categorical
    makers += draw(
        st.lists(
            st.sampled_from(COLUMNS), min_size=int(not n_categorical), max_size=4 - n_categorical
        )
    )
    X = np.column_stack([make(rng, n) for make in makers]).astype(float)
    y = np.column_stack([draw_target(draw, criterion, rng, n) for _ in range(n_outputs)])
    weights = draw(st.sampled_from(weight_kinds))(rng, n)
    if weights is not None and not weights[0]:
        weights[0] = weights.max() or 1
    for position, column in enumerate(X.T):
        known = rng.random(n) >= draw(st.sampled_from([0, 0, 0.1, 0.6]))
        if position < n_categorical:  # each value is to be its own code
            known &= True if weights is None else weights > 0
            column[known] = np.unique(column[known], return_inverse=True)[1]
        column[~known] = np.nan
    if criterion == "poisson":
        y[0] = np.where(y[0], y[0], y.max() or 1)
    return X, y[:, 0] if n_outputs == 1 else y, weights


weight_limits = {
    "max_depth": st.integers(1, 4),
    "min_weight_fraction_leaf": st.sampled_from([0.05, 0.25, 0.5]),
    "min_impurity_decrease": st.sampled_from([0.001, 0.02]),
    "random_state": st.integers(0, 100),
}
row_limits = {"min_samples_split": st.integers(2, 8), "min_samples_leaf": st.integers(1, 5)}
sampling = {
    "max_features": st.integers(1, 3),
    "max_leaf_nodes": st.integers(2, 20),
    "splitter": st.just("random"),
}
surrogates = {"missing": st.just("surrogate"), "max_surrogates": st.integers(1, 3)}


def parameters(*groups):
    """Draw none, or any few, of the parameters in some groups."""
    optional = {name: values for group in groups for name, values in group.items()}
    return st.just({}) | st.fixed_dictionaries({}, optional=optional)
