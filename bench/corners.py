"""Odd shapes, options and containers, each beside its counterpart in scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import fasttree
from bench.libraries import FASTTREE, SCIKIT_LEARN
from bench.measure import first_call, interleaved
from bench.report import Report, duration, megabytes, print_means
from bench.tables import Table, containers, synthetic

_SECONDS = 0.1  # for each call, since the cases are many
_FAMILIES = {
    "DecisionTree": ("sklearn.tree", {}),
    "RandomForest": ("sklearn.ensemble", {"n_estimators": 10}),
    "ExtraTrees": ("sklearn.ensemble", {"n_estimators": 10}),
    "HistGradientBoosting": ("sklearn.ensemble", {"max_iter": 10, "early_stopping": False}),
}

Case = tuple[str, Table, dict[str, Any]]


def _shapes(n_rows: int, n_classes: int) -> Iterator[Case]:
    table, rng = synthetic(n_rows, 16, n_classes), np.random.default_rng(0)
    X, order = table.X, table.X[:, 0].argsort()
    tables = {
        "sorted columns": np.sort(X, axis=0),
        "constant columns": np.where(np.arange(16) < 2, X, 1.0),
        "heavy ties": X.round(),
        "heavy tails": np.exp(8 * X),
        "50% missing": np.where(rng.random(X.shape) < 0.5, np.nan, X),
        "one column": X[:, :1].copy(),
    }
    for name, changed in tables.items():
        yield name, replace(table, X=changed), {}
    yield "sorted rows", replace(table, X=X[order], y=table.y[order]), {}
    yield "skewed weights", replace(table, weights=np.exp(4 * rng.normal(size=n_rows))), {}
    yield "a stump", table, {"max_depth": 1}
    yield "32 leaves", table, {"max_leaf_nodes": 32}
    yield "a leaf for 4 rows", table, {"max_leaf_nodes": n_rows // 4}
    if n_classes:
        yield "100 classes", synthetic(n_rows, 16, 100), {}
    if n_rows <= 1000:
        yield "10,000 columns", synthetic(n_rows, 10_000, n_classes), {"max_depth": 4}
    if n_rows <= 10_000:
        steps = np.arange(n_rows)
        yield "very deep", replace(table, X=steps[:, np.newaxis] * 1.0, y=steps % 2), {}


def _models(family: str, table: Table, parameters: dict[str, Any]) -> list[Any]:
    module, usual = _FAMILIES[family]
    name = family + ("Classifier" if table.classes else "Regressor")
    parameters = {"random_state": 0} | usual | parameters
    return [
        getattr(fasttree, name)(n_jobs=1, **parameters),
        getattr(import_module(module), name)(**parameters),
    ]


def _compare(report: Report, cells: list[str], group: str, calls: list[Callable[[], Any]]) -> None:
    ours, theirs = (run.seconds for run in interleaved(calls, seconds_per_call=_SECONDS))
    report.row([*cells, duration(ours), duration(theirs), report.ratio(group, theirs / ours)])


def _fits(sizes: list[int]) -> None:
    report = Report("Corners: fit", ["Case", "Model", "Rows", "fasttree", "scikit-learn", "Ratio"])
    for n_rows in sizes:
        for n_classes, task in ((2, "classes"), (0, "regression")):
            table = synthetic(n_rows, 16, n_classes)
            held = [(name, replace(table, X=X), {}) for name, X in containers(table.X).items()]
            for name, case, parameters in [*held, *_shapes(n_rows, n_classes)]:
                for family in list(_FAMILIES)[: 1 if n_rows > 10_000 else None]:
                    if family == "HistGradientBoosting" and name in ("CSR", "CSC"):
                        continue
                    if family != "DecisionTree" and name in ("10,000 columns", "very deep"):
                        continue
                    models = _models(family, case, parameters)
                    calls = [partial(each.fit, case.X, case.y, case.weights) for each in models]
                    group = f"{family}, {'100 rows' if n_rows < 1000 else '1,000 or more'}"
                    _compare(report, [f"{name}, {task}", family, f"{n_rows:,}"], group, calls)
    print_means(report.ratios)


def _words(n_rows: int, n_columns: int) -> Table:
    """A table like counts of words: a few columns are common, and most are rare."""
    from scipy.sparse import csr_array

    rng, rows = np.random.default_rng(0), np.arange(n_rows, dtype=np.int32).repeat(50)
    columns = (n_columns ** rng.random(len(rows))).astype(np.int32) - 1
    X: Any = csr_array((rng.random(len(rows), np.float32), (rows, columns)), (n_rows, n_columns))
    y = (X @ rng.normal(size=n_columns)).argsort().argsort() * 2 // n_rows
    return replace(synthetic(n_rows, 16, 2), X=X, y=y)


def _prediction_tables() -> Iterator[tuple[str, Table, int]]:
    """Yield tables to predict, and how many of their rows to fit."""
    table = synthetic(10_000, 16, 3)
    for name, X in containers(table.X).items():
        yield name, replace(table, X=X), 10_000
    wide = synthetic(1000, 2000, 3)
    for name, X in containers(wide.X).items():
        yield f"{name}, 2,000 columns", replace(wide, X=X), 100
    for layout in ("lil", "coo", "dok"):
        yield layout.upper(), replace(table, X=containers(table.X)["CSR"].asformat(layout)), 10_000
    words: Any = _words(10_000, 100_000)
    yield "CSR, 100,000 columns", words, 2000
    yield "CSC, 100,000 columns", replace(words, X=words.X.tocsc()), 2000


def _predictions() -> None:
    headings = ["Case", "Model", "Rows", "fasttree", "scikit-learn", "Ratio"]
    report = Report("Corners: predict", headings)
    for name, table, n_fitted in _prediction_tables():
        X, y = table.X, table.y
        for family in _FAMILIES:
            if family == "HistGradientBoosting" and hasattr(X, "tocsc"):
                continue
            models = [each.fit(X[:n_fitted], y[:n_fitted]) for each in _models(family, table, {})]
            for n_rows in (n for n in (1, 10, 1000, 10_000) if n <= len(y)):
                calls = [partial(each.predict, X[:n_rows]) for each in models]
                _compare(report, [name, family, f"{n_rows:,}"], f"{n_rows:,} rows", calls)
    print_means(report.ratios)


def run(max_rows: int) -> None:
    from threadpoolctl import threadpool_limits

    # First calls load libraries, which have to be there for their threads to be limited.
    table = synthetic(100, 16, 2)
    for family in _FAMILIES:
        for model in _models(family, table, {}):
            model.fit(table.X, table.y)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        _fits([n_rows for n_rows in (100, 1000, 10_000, 100_000) if n_rows <= max_rows])
        _predictions()


def scaling(max_rows: int) -> None:
    """Trees of depth 8, on ten times the rows at each step. The last is too slow for the peer."""
    headings = ["Task", "Rows", "Time", "Growth", "Peak MB", "Growth"]
    report = Report("Scaling, 32 columns", [*headings, "scikit-learn", "Ratio"])
    for n_classes, task in ((2, "classes"), (0, "regression")):
        last = None
        for n_rows in (n for n in (5000, 50_000, 500_000, 5_000_000) if n <= max_rows):
            table = synthetic(n_rows, 32, n_classes)
            (now,) = interleaved([FASTTREE.fitter(table, 8)])
            cells = [task, f"{n_rows:,}", duration(now.seconds), "", megabytes(now.peak_bytes), ""]
            if last is not None:
                cells[3] = report.ratio("Time", now.seconds / last.seconds)
                cells[5] = report.ratio("Memory", now.peak_bytes / max(last.peak_bytes, 1))
            compared = ["", ""]
            if n_rows <= 500_000:
                peer = first_call(SCIKIT_LEARN.fitter(table, 8)).seconds
                compared = [duration(peer), report.ratio("scikit-learn", peer / now.seconds)]
            report.row(cells + compared)
            last = now
    print_means(report.ratios)
