"""Prediction by one tree, beside scikit-learn, onnxruntime and tl2cgen."""

import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fasttree
from bench.libraries import FASTTREE, SCIKIT_LEARN
from bench.measure import interleaved
from bench.onnx_forest import onnx_call
from bench.report import Report, duration, print_means
from bench.suites import DEPTHS
from bench.tables import Tables

BATCH_ROWS = 200_000
MAX_COMPILED_NODES = 10_000  # tl2cgen's C for a larger tree takes minutes to compile


class _ForestOfOne(list[Any]):
    """A tree as a forest of one. A classifier returns probabilities, as the compiled peers do."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return getattr(self[0], "predict_proba", self[0].predict)(X)


def _tl2cgen_call(tree: Any, batch: np.ndarray) -> Callable[[], Any]:
    """Return the call to time. Its own matrix is made beforehand."""
    import tl2cgen

    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "tree.so")
        tl2cgen.export_lib(fasttree.export_treelite(tree), "gcc", library)
        predictor = tl2cgen.Predictor(library, nthread=1)
    return partial(predictor.predict, tl2cgen.DMatrix(batch, dtype="float64"))


def predict(tables: Tables) -> None:
    peers = [SCIKIT_LEARN.name, "onnxruntime", "tl2cgen"]
    headings = ["Table", "Max depth", "Per row", *peers, "Ratio", "One row", "Ratio"]
    report = Report(f"Predict, {BATCH_ROWS:,} rows and one row", headings)
    for name, load in tables.items():
        table = load()
        batch = table.X[np.random.default_rng(0).integers(len(table.X), size=BATCH_ROWS)]
        for depth, max_depth in DEPTHS.items():
            models = [library.fitter(table, max_depth)() for library in (FASTTREE, SCIKIT_LEARN)]
            calls = {
                name: partial(_ForestOfOne([model]).predict, batch)
                for name, model in zip(["fasttree", SCIKIT_LEARN.name], models, strict=True)
            }
            if find_spec("onnxruntime") and find_spec("onnx"):
                calls["onnxruntime"] = onnx_call(_ForestOfOne(models[1:]), batch)
            if find_spec("tl2cgen") and models[0].tree_.node_count <= MAX_COMPILED_NODES:
                calls["tl2cgen"] = _tl2cgen_call(models[0], batch)
            runs = interleaved(list(calls.values()))
            times = {peer: run.seconds / BATCH_ROWS for peer, run in zip(calls, runs, strict=True)}
            ours = times.pop("fasttree")
            for peer, seconds in times.items():
                report.ratio(peer, seconds / ours)
            one, other = interleaved([partial(model.predict, batch[:1]) for model in models], 200)
            report.row(
                [
                    name,
                    depth,
                    duration(ours),
                    *(duration(times[peer]) if peer in times else "" for peer in peers),
                    report.ratio("The fastest", min(times.values()) / ours),
                    duration(one.seconds),
                    report.ratio("One row", other.seconds / one.seconds),
                ]
            )
    print_means(report.ratios)
