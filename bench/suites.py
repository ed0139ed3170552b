"""The suites that time the fit of a single tree, and the import."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.libraries import FASTTREE, Library
from bench.measure import interleaved
from bench.report import Report, duration, megabytes, print_means
from bench.tables import (
    TASKS,
    Table,
    Tables,
    as_frames,
    read_index,
    sparse,
    synthetic,
    weighted,
    with_targets,
)

DEPTHS = {"depth 8": 8, "unlimited": None}
FRAMES = ["adult", "bank_marketing", "flights", "mushroom"]


def _cases(tables: Tables) -> Iterator[tuple[str, Table, str]]:
    for name, load in tables.items():
        table = load()
        for depth in DEPTHS:
            yield name, table, depth


def by_task(n_rows: int) -> Tables:
    return {task: partial(synthetic, n_rows, 32, n_classes) for task, n_classes in TASKS.items()}


def _fit_report(title: str, peers: list[Library]) -> Report:
    headings = ["Table", "Max depth", "fasttree", "Score", "Peak MB"]
    for peer in peers:
        headings += [peer.name, "Ratio", "Score", "Peak MB"]
    return Report(f"Fit, {title}", headings)


def _time_fits(report: Report, name: str, tables: dict[Library, Table], **parameters: str) -> None:
    """Add a row for each depth. Each library has its own form of the table; ours comes first."""
    for depth, max_depth in DEPTHS.items():
        runs = interleaved([lib.fitter(t, max_depth, **parameters) for lib, t in tables.items()])
        cells = [name, depth]
        for (library, table), run in zip(tables.items(), runs, strict=True):
            cells.append(duration(run.seconds))
            if library is not FASTTREE:
                cells.append(report.ratio(library.name, run.seconds / runs[0].seconds))
            cells += [f"{library.score(run.result, table):.3f}", megabytes(run.peak_bytes)]
        report.row(cells)


def fit(title: str, tables: Tables, peers: list[Library]) -> dict[str, list[float]]:
    """Return the ratios, by peer."""
    report = _fit_report(title, peers)
    for name, load in tables.items():
        _time_fits(report, name, dict.fromkeys([FASTTREE, *peers], load()))
    print_means(report.ratios)
    return report.ratios


def frames(folder: Path, tables: Tables, peer: Library) -> None:
    """We get a frame and split its categories by subsets; the peer gets ready-made codes."""
    names = [name for name in FRAMES if name in tables]
    paths = {name: folder / read_index(folder)[name]["file"] for name in names}
    coded = {name: tables[name]() for name in names}
    for dtype in ("category", "str"):
        report = _fit_report(f"pandas frames with {dtype} columns", [peer])
        for name, table in coded.items():
            _time_fits(report, name, {FASTTREE: as_frames(table, paths[name], dtype), peer: table})
        print_means(report.ratios)

    report = Report(
        "predict_one, against a frame of one row", ["Table", "fasttree", peer.name, "Ratio"]
    )
    for name, table in coded.items():
        ours = as_frames(table, paths[name], "str")
        theirs = replace(table, X=type(ours.X)(table.X, columns=ours.X.columns))
        calls = [
            partial(FASTTREE.fitter(ours, 8)().predict_one, ours.X[:1].to_dict("records")[0]),
            partial(peer.fitter(theirs, 8)().predict, theirs.X[:1]),
        ]
        one, frame = (run.seconds for run in interleaved(calls, repeats=100))
        report.row([name, duration(one), duration(frame), report.ratio(peer.name, frame / one)])
    print_means(report.ratios)


def options(peer: Library) -> None:
    classes, numbers = synthetic(20_000, 32, 2), synthetic(20_000, 32, 0)
    rng = np.random.default_rng(0)
    counts = with_targets(numbers, lambda _, y: rng.poisson(np.exp(y / 4)))
    outputs = with_targets(numbers, lambda X, y: y[:, np.newaxis] + 3 * X[:, :3])
    cases: dict[str, tuple[Table, dict[str, str]]] = {
        "entropy": (classes, {"criterion": "entropy"}),
        "absolute_error": (numbers, {"criterion": "absolute_error"}),
        "poisson": (counts, {"criterion": "poisson"}),
        "weighted, 2 classes": (weighted(classes), {}),
        "weighted, regression": (weighted(numbers), {}),
        "3 outputs, regression": (outputs, {}),
        "3 outputs, 2 classes": (
            replace(with_targets(outputs, lambda _, y: y > 0), classes=True),
            {},
        ),
        "random splitter": (classes, {"splitter": "random"}),
        "sparse 20,000 x 2,000 at 1%": (sparse(20_000, 2_000, 0.01), {}),
    }
    report = _fit_report("other options, 20,000 x 32", [peer])
    for name, (table, parameters) in cases.items():
        _time_fits(report, name, {FASTTREE: table, peer: table}, **parameters)


def threads() -> None:
    report = Report("Fit, 200,000 x 32", ["Task", "Max depth", "1 thread", "2 threads", "Ratio"])
    for name, table, depth in _cases(by_task(200_000)):
        one, two = interleaved([FASTTREE.fitter(table, DEPTHS[depth], n_jobs=n) for n in (1, 2)])
        ratio = report.ratio("Two threads", one.seconds / two.seconds)
        report.row([name, depth, duration(one.seconds), duration(two.seconds), ratio])
    print_means(report.ratios)


def import_time() -> None:
    script = (
        "import numpy, time; start = time.perf_counter(); "
        "import fasttree; print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:  # of bytecode, which an installation has too
        settings = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", script]
        times = [float(subprocess.check_output(command, env=settings)) for _ in range(7)]
    print(f"\n## Import\n\n`import fasttree` adds {duration(statistics.median(times))} to NumPy's.")
