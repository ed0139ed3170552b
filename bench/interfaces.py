"""What each container of a table costs, beside a row-major float64 array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fasttree
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.tables import containers, synthetic

ROWS = [100, 10_000, 5_000_000]
N_COLUMNS = 16
MAX_FITTED_ROWS = 10_000  # of the models that predict
_SECONDS = 0.2  # for each call, since the cases are many
_MODELS = {
    "a tree": partial(fasttree.DecisionTreeClassifier, max_depth=8, n_jobs=1),
    "a forest": partial(fasttree.RandomForestClassifier, 2, max_depth=8, random_state=0, n_jobs=1),
    "a booster": partial(
        fasttree.HistGradientBoostingClassifier, max_iter=3, early_stopping=False, n_jobs=1
    ),
}


def _calls(X: Any, y: np.ndarray) -> Iterator[tuple[str, Callable[[], Any]]]:
    for name, make in _MODELS.items():
        yield f"Fit {name}", partial(make().fit, X, y)
        fitted = make().fit(X[:MAX_FITTED_ROWS], y[:MAX_FITTED_ROWS])
        yield f"Predict with {name}", partial(fitted.predict, X)


def run(max_rows: int) -> None:
    for n_rows in (n for n in ROWS if n <= max_rows):
        table = synthetic(n_rows, N_COLUMNS, 2)
        held = containers(table.X)
        calls = {name: dict(_calls(X, table.y)) for name, X in held.items()}
        title = f"Containers of {n_rows:,} x {N_COLUMNS}, over the time of a float64 array"
        report = Report(title, ["Work", *held])
        for work in calls["float64"]:
            alike = [each[work] for each in calls.values()]
            array, *others = (each.seconds for each in interleaved(alike, 1, _SECONDS))
            named = zip(list(held)[1:], others, strict=True)
            ratios = [report.ratio(name, seconds / array) for name, seconds in named]
            report.row([work, duration(array), *ratios])
        print_means(report.ratios)
