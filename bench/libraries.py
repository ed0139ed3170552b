"""Each library, set up to grow the same kind of tree on one thread."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.tables import Table


class Library:
    """A library with scikit-learn's interface."""

    def __init__(self, name: str, module: str, **parameters: Any) -> None:
        self.name = name
        self.module = module
        self.parameters = parameters

    def fitter(self, table: Table, max_depth: int | None, **changes: Any) -> Callable[[], Any]:
        """Return the call to time, which returns a model."""
        trees = import_module(self.module)
        kind = trees.DecisionTreeClassifier if table.classes else trees.DecisionTreeRegressor
        parameters = {"max_depth": max_depth, "random_state": 0} | self.parameters | changes
        return lambda: kind(**parameters).fit(table.X, table.y, table.weights)

    def score(self, model: Any, table: Table) -> float:
        return table.score(model.predict(table.held_out_X))


class Ydf(Library):
    """It is handed contiguous float32 columns, its own format, outside the timing."""

    def fitter(self, table: Table, max_depth: int | None, **changes: Any) -> Callable[[], Any]:
        import ydf

        ydf.verbose(0)
        data = self.columns(table.X) | {"y": table.y}
        return lambda: ydf.CartLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if table.classes else ydf.Task.REGRESSION,
            max_depth=-1 if max_depth is None else max_depth + 1,
            min_examples=1,
            validation_ratio=0.0,
            num_threads=1,
        ).train(data)

    def score(self, model: Any, table: Table) -> float:
        columns = self.columns(table.held_out_X)
        if table.classes:
            return table.score(model.predict_class(columns).astype(int))
        return table.score(model.predict(columns))

    @staticmethod
    def columns(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{i}": column.astype(np.float32) for i, column in enumerate(X.T)}


FASTTREE = Library("fasttree", "fasttree", n_jobs=1, on_unseen="ignore")
SCIKIT_LEARN = Library("scikit-learn", "sklearn.tree")
YDF = Ydf("ydf", "ydf")


def installed(*peers: Library) -> list[Library]:
    return [peer for peer in peers if find_spec(peer.module.partition(".")[0])]
