"""Forests: fitting, predicting, threads and size."""

import math
import pickle
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.libraries import Library, Ydf, installed
from bench.measure import interleaved
from bench.onnx_forest import onnx_call
from bench.pruning import saved
from bench.report import Report, duration, print_means
from bench.tables import TASKS, Table, Tables, synthetic

ROWS = [10_000, 50_000, 200_000]
BATCH_ROWS = 50_000
MAX_ONNX_NODES = 4_000_000  # a graph is slow to build beyond that

# As in ydf's own template. Its default number of projections is the square of this, and far slower.
YDF_OBLIQUE = {
    "split_axis": "SPARSE_OBLIQUE",
    "sparse_oblique_normalization": "MIN_MAX",
    "sparse_oblique_num_projections_exponent": 1.0,
}


def count_trees(table: Table) -> int:
    """The default of 100, but fewer where the peers would take minutes."""
    return 100 if len(table.y) < 50_000 else 20


class Forests(Library):
    def fitter(
        self,
        table: Table,
        max_depth: int | None = None,
        family: str = "RandomForest",
        **changes: Any,
    ) -> Callable[[], Any]:
        name = family + ("Classifier" if table.classes else "Regressor")
        kind = getattr(import_module(self.module), name)
        parameters = {"n_estimators": count_trees(table), "n_jobs": 1, "random_state": 0} | changes
        return lambda: kind(**parameters).fit(table.X, table.y)


class YdfForests(Ydf):
    """Set to scikit-learn's defaults, and spared the out-of-bag scores that it would add."""

    def fitter(
        self, table: Table, max_depth: int | None = None, **changes: Any
    ) -> Callable[[], Any]:
        import ydf

        ydf.verbose(0)
        data, n_columns = self.columns(table.X) | {"y": table.y}, table.X.shape[1]
        return lambda: ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if table.classes else ydf.Task.REGRESSION,
            num_trees=changes.get("n_estimators", count_trees(table)),
            num_candidate_attributes=math.isqrt(n_columns) if table.classes else n_columns,
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=1,
            random_seed=changes.get("random_state", 0),
            **(YDF_OBLIQUE if changes.get("splitter") == "oblique" else {}),
        ).train(data)


OURS = Forests("fasttree", "fasttree")
SCIKIT_LEARN = Forests("scikit-learn", "sklearn.ensemble")
INTELEX = Forests("scikit-learn-intelex", "sklearnex.ensemble")
YDF = YdfForests("ydf", "ydf")


def run(max_rows: int, real: Tables) -> None:
    continuous = {
        f"{n_rows:,} x 32, {task}": partial(synthetic, n_rows, 32, n_classes)
        for n_rows in ROWS
        for task, n_classes in TASKS.items()
        if n_rows <= max_rows
    }
    peers = installed(SCIKIT_LEARN, INTELEX, YDF)
    if SCIKIT_LEARN not in peers:
        return
    predictions: list[tuple[str, dict[str, float]]] = []
    groups = [
        _fit(f"Random forests, {title}", tables, peers, "RandomForest", predictions)
        for title, tables in (("continuous columns", continuous), ("real tables", real))
        if tables
    ]
    print_means({f"All, {name}": [x for each in groups for x in each[name]] for name in groups[0]})
    _report_prediction(predictions)
    _fit("Extra trees", continuous | real, [SCIKIT_LEARN], "ExtraTrees", None)
    _threads({name: load for name, load in continuous.items() if name.startswith("50,000")} | real)


def _fit(
    title: str,
    tables: Tables,
    peers: list[Library],
    family: str,
    predictions: list[tuple[str, dict[str, float]]] | None,
) -> dict[str, list[float]]:
    """Return the ratios by peer. The models are also put to use, since they take long to fit."""
    headings = ["Table", "Trees", "fasttree", "Score"]
    report = Report(title, headings + [each for p in peers for each in (p.name, "Ratio", "Score")])
    for name, load in tables.items():
        table, libraries = load(), [OURS, *peers]
        runs = interleaved([library.fitter(table, None, family=family) for library in libraries])
        cells = [name, str(count_trees(table))]
        for library, each in zip(libraries, runs, strict=True):
            cells.append(duration(each.seconds))
            if library is not OURS:
                cells.append(report.ratio(library.name, each.seconds / runs[0].seconds))
            cells.append(f"{library.score(each.result, table):.3f}")
        if others := [each.seconds for each in runs[2:]]:
            report.ratio("the fastest other peer", min(others) / runs[0].seconds)
        report.row(cells)
        if predictions is not None:
            models = {lib: each.result for lib, each in zip(libraries, runs, strict=True)}
            predictions.append((name, _measure_prediction(table, models)))
    print_means(report.ratios)
    return report.ratios


def _measure_prediction(table: Table, models: dict[Library, Any]) -> dict[str, float]:
    """Return our times, and the peers' times and sizes over ours."""
    ours, theirs = models[OURS], models[SCIKIT_LEARN]
    batch = table.X[np.random.default_rng(0).integers(len(table.X), size=BATCH_ROWS)]
    calls = {
        lib.name: partial(model.predict, batch) for lib, model in models.items() if lib is not YDF
    }
    n_nodes = sum(each.tree_.node_count for each in theirs.estimators_)
    if find_spec("onnxruntime") and find_spec("onnx") and n_nodes <= MAX_ONNX_NODES:
        calls["onnxruntime"] = onnx_call(theirs, batch)
    own, *others = (each.seconds for each in interleaved(list(calls.values())))
    found = {"batch": own} | {n: s / own for n, s in zip(list(calls)[1:], others, strict=True)}
    if len(ours) == 100:
        one, peer = interleaved([partial(_each_row, m, batch[:100]) for m in (ours, theirs)])
        found |= {"row": one.seconds / 100, "One row": peer.seconds / one.seconds}
    size = len(pickle.dumps(theirs))  # which is what its trees take in memory too
    fitted, serving = _memory(ours, batch)
    return found | {
        "File": size / len(saved(ours)),
        "Memory": size / fitted,
        "In use": size / serving,
    }


def _each_row(model: Any, rows: np.ndarray) -> None:
    for row in rows:
        model.predict(row[np.newaxis])


def _memory(model: Any, batch: np.ndarray) -> tuple[int, int]:
    """Return the bytes that a copy holds: at first, and once it has predicted a batch."""
    content = pickle.dumps(model)
    tracemalloc.start()
    twin = pickle.loads(content)
    fitted = tracemalloc.get_traced_memory()[0]
    twin.predict(batch)
    serving = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return fitted, serving


def _report_prediction(predictions: list[tuple[str, dict[str, float]]]) -> None:
    peers = [SCIKIT_LEARN.name, INTELEX.name, "onnxruntime"]
    columns = ["batch", *peers, "row", "One row", "File", "Memory", "In use"]
    title = f"Random forests: predicting {BATCH_ROWS:,} rows and one row; and size"
    report = Report(title, ["Table", *columns])
    for name, found in predictions:
        cells = [name]
        for column in columns:
            word = duration if column in ("batch", "row") else partial(report.ratio, column)
            cells.append(word(found[column]) if column in found else "")
        report.ratio("the fastest peer", min(found[peer] for peer in peers if peer in found))
        report.row(cells)
    print_means(report.ratios)


def _threads(tables: Tables) -> None:
    report = Report("Random forests of 100 trees", ["Table", "1 thread", "2 threads", "Ratio"])
    for name, load in tables.items():
        table = load()
        one, two = interleaved([OURS.fitter(table, n_estimators=100, n_jobs=n) for n in (1, 2)])
        ratio = report.ratio("Two threads", one.seconds / two.seconds)
        report.row([name, duration(one.seconds), duration(two.seconds), ratio])
    print_means(report.ratios)
