"""What the tests of forests share: a forest's answers, and the rows that each tree drew."""

import numpy as np
import pytest
from support import REGRESSION

both_tasks = pytest.mark.parametrize("criterion", ["gini", "squared_error"])
both_families = pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])


def answer(model, X):
    return np.hstack([model.predict(X)] if model.criterion in REGRESSION else shares_of(model, X))


def shares_of(model, X):
    return [model.predict_proba(X)] if model.n_outputs_ == 1 else model.predict_proba(X)


def counts_of(model, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) for rows in model.estimators_samples_])
