"""A warning names the user's line, so that filters by module work and each use is reported."""

import dask.array as da
import numpy as np
import pytest

import fasttree as ft
import fasttree.dask

X, Y = np.arange(40.0)[:, np.newaxis], np.arange(40) % 2
CUT = da.from_array(X, 20)


def forest(**parameters):
    return ft.RandomForestClassifier(2, random_state=0, **parameters)


CALLS = {
    "column-vector": lambda: ft.ID3Classifier().fit(X, Y[:, np.newaxis]),
    "friedman_mse": lambda: ft.DecisionTreeRegressor(criterion="friedman_mse"),
    "deprecated name": lambda: ft.DecisionTreeRegressor().set_params(criterion="friedman_mse"),
    "OOB scores": lambda: forest(oob_score=True).fit(X, Y),
    "only 4 row": lambda: forest(max_samples=0.1).fit(X, Y),
    "only 2 row": lambda: fasttree.dask.fit(forest(max_samples=0.05), CUT, Y),
    "Warm-start": lambda: forest(warm_start=True).fit(X, Y).fit(X, Y),
    "new trees": lambda: fasttree.dask.fit(forest(warm_start=True).fit(X, Y), CUT, Y),
}


@pytest.mark.parametrize("words", CALLS)
def test_a_warning_points_at_the_call(words):
    with pytest.warns(Warning, match=words) as caught:
        CALLS[words]()
    locations = [(warning.filename, warning.lineno) for warning in caught]
    assert locations == [(__file__, CALLS[words].__code__.co_firstlineno)]
