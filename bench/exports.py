"""Shipped models: `export_c` beside tl2cgen, both called from C; and the cost of monitoring."""

import ctypes
import subprocess
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import fasttree
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.tables import Tables

N_ROWS = 100_000  # so many that the CPU cannot learn their branches
MAX_FITTED_ROWS = 5000  # tl2cgen's forests take minutes to compile beyond that
MODELS = {
    "DecisionTree": {"max_depth": 10},
    "RandomForest": {"n_estimators": 10, "max_depth": 8, "random_state": 0},
    "HistGradientBoosting": {"max_iter": 10, "early_stopping": False},
}

_LOOP = """
void run(double *rows, long n_rows, long width, double *out) {
    for (long i = 0; i < n_rows; i++) { %s; }
}
"""
_OURS = "out[0] += fasttree_predict(rows + i * width)"
_THEIRS = "memset(out, 0, 8 * %d); predict((union Entry *)(rows + i * width), 0, out)"


def _compile(sources: list[Path], rows: np.ndarray) -> tuple[float, partial[None]]:
    """Return the seconds that it took, and a call that predicts the rows."""
    start, library = time.perf_counter(), sources[0].with_suffix(".so")
    subprocess.run(["cc", "-O3", "-shared", "-fPIC", *sources, "-o", library, "-lm"], check=True)
    run = ctypes.CDLL(str(library)).run
    run.argtypes = [
        np.ctypeslib.ndpointer(),
        ctypes.c_long,
        ctypes.c_long,
        np.ctypeslib.ndpointer(),
    ]
    return time.perf_counter() - start, partial(run, rows, *rows.shape, np.zeros(64))


def compiled(tables: Tables) -> None:
    if not (find_spec("tl2cgen") and find_spec("treelite")):
        return
    import tl2cgen

    headings = ["Table", "Model", "A row", "tl2cgen", "Ratio", "Compiling", "tl2cgen"]
    report = Report("Compiled C", headings)
    for name, load in tables.items():
        table = load()
        step, rows = len(table.y) // MAX_FITTED_ROWS + 1, table.held_out_X
        rows = rows[np.random.default_rng(0).integers(len(rows), size=N_ROWS)]
        entries = rows.copy()
        entries.view(np.int64)[np.isnan(rows)] = -1  # which is how tl2cgen marks a missing value
        for family, parameters in MODELS.items():
            kind = getattr(fasttree, family + ("Classifier" if table.classes else "Regressor"))
            model = kind(**parameters).fit(table.X[::step], table.y[::step])
            width = len(getattr(model, "classes_", [0]))
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = Path(folder, "ours.c"), Path(folder, "theirs")
                ours.write_text(fasttree.export_c(model) + _LOOP % _OURS)
                tl2cgen.generate_c_code(fasttree.export_treelite(model), theirs, {})
                (theirs / "loop.c").write_text('#include "header.h"\n' + _LOOP % (_THEIRS % width))
                built = _compile([ours], rows), _compile(sorted(theirs.glob("*.c")), entries)
                own, peer = (each.seconds for each in interleaved([call for _, call in built]))
            cells = [name, family, duration(own / len(rows)), duration(peer / len(rows))]
            report.row([*cells, report.ratio(family, peer / own), *(duration(s) for s, _ in built)])
    print_means(report.ratios)


def monitored(tables: Tables) -> None:
    if not (find_spec("prometheus_client") and find_spec("opentelemetry")):
        return
    from fasttree.monitor import instrument

    headings = ["Table", "Model", "Batch", "Ratio", "One row"]
    report = Report(f"Monitoring {N_ROWS:,} rows, over the plain time; and one row", headings)
    for name, load in tables.items():
        table = load()
        rows = table.X[np.random.default_rng(0).integers(len(table.X), size=N_ROWS)]
        for family, parameters in MODELS.items():
            kind = getattr(fasttree, family + ("Classifier" if table.classes else "Regressor"))
            model = kind(n_jobs=1, **parameters).fit(table.X[:20_000], table.y[:20_000])
            wrapped = instrument(model)
            calls = [partial(each.predict, rows) for each in (model, wrapped)]
            plain, batch, one = interleaved([*calls, partial(wrapped.predict_one, rows[0])])
            ratio = report.ratio(family, batch.seconds / plain.seconds)
            report.row([name, family, duration(plain.seconds), ratio, duration(one.seconds)])
    print_means(report.ratios)
