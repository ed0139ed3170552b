"""Gradient boosting and binned trees, beside LightGBM, XGBoost and scikit-learn."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import fasttree
from bench.libraries import FASTTREE, Library, installed
from bench.measure import first_call, interleaved
from bench.report import Report, duration, megabytes, print_means
from bench.tables import TASKS, Table, Tables, as_frames, read_index, synthetic

REAL = ["covertype", "flights", "adult", "california_housing"]
BATCH_ROWS = 100_000

_ALIKE = {"max_leaf_nodes": 31, "l2_regularization": 1.0, "early_stopping": False}


def _on_threads(n_threads: int, call: Callable[[], Any]) -> Callable[[], Any]:
    """scikit-learn takes its number of threads from OpenMP."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().wrap(limits=n_threads, user_api="openmp")(call)


class Boosters(Library):
    """100 rounds of 31 leaves at a rate of 0.1, with 255 bins, an L2 of 1 and 20 rows a leaf."""

    def __init__(self, name: str, module: str, prefix: str, **parameters: Any) -> None:
        super().__init__(name, module, **parameters)
        self.prefix = prefix

    def fitter(
        self, table: Table, max_depth: int | None = None, **changes: Any
    ) -> Callable[[], Any]:
        name = self.prefix + ("Classifier" if table.classes else "Regressor")
        kind = getattr(import_module(self.module), name)
        parameters = self.parameters | changes
        if self is not SCIKIT_LEARN:
            return lambda: kind(**parameters).fit(table.X, table.y)
        n_jobs = parameters.pop("n_jobs")
        return _on_threads(n_jobs, lambda: kind(**parameters).fit(table.X, table.y))

    def score(self, model: Any, table: Table) -> float:
        """Return the log loss, or the mean squared error."""
        y = table.held_out_y
        if not table.classes:
            return float(np.mean((model.predict(table.held_out_X) - y) ** 2))
        shares = model.predict_proba(table.held_out_X)[np.arange(len(y)), y]
        return float(-np.log(shares.clip(1e-15)).mean())


OURS = Boosters("fasttree", "fasttree", "HistGradientBoosting", on_unseen="ignore", **_ALIKE)
SCIKIT_LEARN = Boosters("scikit-learn", "sklearn.ensemble", "HistGradientBoosting", **_ALIKE)
LIGHTGBM = Boosters("lightgbm", "lightgbm", "LGBM", reg_lambda=1.0, verbose=-1)
XGBOOST = Boosters(
    "xgboost",
    "xgboost",
    "XGB",
    learning_rate=0.1,
    grow_policy="lossguide",
    max_leaves=31,
    max_depth=0,
    max_bin=255,
    enable_categorical=True,
)


def _frames(folder: Path, name: str, table: Table, dropped: list[str]) -> Table:
    """All get pandas frames, with text as categories."""
    table = as_frames(table, folder / read_index(folder)[name]["file"], "category")
    X, held_out_X = (
        each.drop(columns=dropped, errors="ignore") for each in (table.X, table.held_out_X)
    )
    return replace(table, X=X, held_out_X=held_out_X)


def _tables(folder: Path | None, real: Tables, max_rows: int) -> Iterator[tuple[str, Table]]:
    n_rows = min(max_rows, 500_000)
    for task in ("2 classes", "regression"):
        yield f"{n_rows:,} x 32, {task}", synthetic(n_rows, 32, TASKS[task])
    for name in REAL:
        if folder and name in real:
            yield name, _frames(folder, name, real[name](), ["tailnum"])


def run(folder: Path | None, real: Tables, max_rows: int) -> None:
    peers = installed(LIGHTGBM, XGBOOST, SCIKIT_LEARN)
    if not peers:
        return
    libraries, batches = [OURS, *peers], []
    headings = [each for library in libraries for each in (library.name, "Loss")]
    report = Report("Boosting", ["Table", "Threads", *headings, "Ratio"])
    for name, table in _tables(folder, real, max_rows):
        for n_jobs in (2, 1):
            runs = interleaved([library.fitter(table, n_jobs=n_jobs) for library in libraries])
            cells = [name, str(n_jobs)]
            for library, each in zip(libraries, runs, strict=True):
                cells += [duration(each.seconds), f"{library.score(each.result, table):.5g}"]
            fastest = min(each.seconds for each in runs[1:])
            report.row([*cells, report.ratio(f"{n_jobs} thread(s)", fastest / runs[0].seconds)])
        rows = np.random.default_rng(0).integers(len(table.y), size=BATCH_ROWS)
        batch = getattr(table.X, "iloc", table.X)[rows]
        batches.append(
            (
                name,
                interleaved([_on_threads(1, partial(each.result.predict, batch)) for each in runs]),
            )
        )
    print_means(report.ratios | {"Both": [x for each in report.ratios.values() for x in each]})

    names = [library.name for library in libraries]
    report = Report(f"Boosting: predicting {BATCH_ROWS:,} rows", ["Table", *names, "Ratio"])
    for name, runs in batches:
        ours, *theirs = times = [each.seconds for each in runs]
        report.row([name, *map(duration, times), report.ratio("The fastest", min(theirs) / ours)])
    print_means(report.ratios)

    if folder and "flights" in real and LIGHTGBM in peers:
        _many_categories(_frames(folder, "flights", real["flights"](), []))
    _one_tree(min(max_rows, 1_000_000), [peer for peer in peers if peer is not SCIKIT_LEARN])


def _many_categories(table: Table) -> None:
    report = Report("Boosting: flights with tailnum", ["Library", "Fit", "Loss"])
    runs = interleaved([library.fitter(table, n_jobs=1) for library in (OURS, LIGHTGBM)])
    for library, each in zip((OURS, LIGHTGBM), runs, strict=True):
        report.row(
            [library.name, duration(each.seconds), f"{library.score(each.result, table):.5g}"]
        )


def _one_tree(n_rows: int, peers: list[Library]) -> None:
    if not peers:
        return
    headings = ["Task", "max_bins=255", "Score", "Peak MB", "Exact", "Score"]
    report = Report(
        f"One tree of depth 8, {n_rows:,} x 32", [*headings, *(p.name for p in peers), "Ratio"]
    )
    sizes = {LIGHTGBM: {"num_leaves": 256}, XGBOOST: {"max_leaves": 0, "grow_policy": "depthwise"}}
    for task in ("2 classes", "regression"):
        table = synthetic(n_rows, 32, TASKS[task])
        calls = [FASTTREE.fitter(table, 8, max_bins=bins) for bins in (255, None)]
        for peer in peers:
            alone = Boosters(
                peer.name,
                peer.module,
                peer.prefix,
                **peer.parameters | sizes[peer] | {"max_depth": 8},
            )
            calls.append(alone.fitter(table, n_estimators=1, n_jobs=1))
        binned, exact, *theirs = interleaved(calls)
        report.row(
            [
                task,
                duration(binned.seconds),
                f"{FASTTREE.score(binned.result, table):.3f}",
                megabytes(binned.peak_bytes),
                duration(exact.seconds),
                f"{FASTTREE.score(exact.result, table):.3f}",
                *(duration(each.seconds) for each in theirs),
                report.ratio("The faster", min(each.seconds for each in theirs) / binned.seconds),
            ]
        )
    print_means(report.ratios)


def memory(n_rows: int) -> None:
    """The peak that a binned fit adds, as a share of a float32 table of 32 columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 32), np.float32)
    y = X[:, 0] + X[:, 1] + rng.standard_normal(n_rows, np.float32)
    binned = {"max_bins": 255, "max_depth": 8}
    fits = {
        "Tree, classes": (fasttree.DecisionTreeClassifier(**binned), y > 0),
        "Tree, regression": (fasttree.DecisionTreeRegressor(**binned), y),
        "Forest, one thread": (fasttree.RandomForestClassifier(2, n_jobs=1, **binned), y > 0),
        "Forest, two threads": (fasttree.RandomForestClassifier(4, n_jobs=2, **binned), y > 0),
        "Boosting": (fasttree.HistGradientBoostingClassifier(max_iter=3, **_ALIKE), y > 0),
    }
    report = Report(f"Memory on top of {n_rows:,} x 32 float32", ["Model", "Share"])
    for name, (model, targets) in fits.items():
        peak = first_call(partial(model.fit, X, targets)).peak_bytes
        report.row([name, f"{peak / X.nbytes:.0%}"])
