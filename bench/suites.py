"""What is measured."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.libraries import FASTTREE, Library
from bench.measure import interleaved
from bench.report import Report, duration, megabytes, print_means
from bench.tables import TASKS, Table, Tables, synthetic

DEPTHS = {"depth 8": 8, "unlimited": None}
BATCH_ROWS = 200_000


def _cases(tables: Tables) -> Iterator[tuple[str, Table, str]]:
    for name, load in tables.items():
        table = load()
        for depth in DEPTHS:
            yield name, table, depth


def _by_task(n_rows: int) -> Tables:
    return {task: partial(synthetic, n_rows, 32, n_classes) for task, n_classes in TASKS.items()}


def fit(title: str, tables: Tables, peers: list[Library]) -> dict[str, list[float]]:
    """Return the ratios, by peer."""
    libraries = [FASTTREE, *peers]
    headings = ["Table", "Max depth", "fasttree", "Score", "Peak MB"]
    for peer in peers:
        headings += [peer.name, "Ratio", "Score", "Peak MB"]
    report = Report(f"Fit, {title}", headings)
    for name, table, depth in _cases(tables):
        runs = interleaved([library.fitter(table, DEPTHS[depth]) for library in libraries])
        cells = [name, depth]
        for library, run in zip(libraries, runs, strict=True):
            cells.append(duration(run.seconds))
            if library is not FASTTREE:
                cells.append(report.ratio(library.name, run.seconds / runs[0].seconds))
            cells += [f"{library.score(run.result, table):.3f}", megabytes(run.peak_bytes)]
        report.row(cells)
    print_means(report.ratios)
    return report.ratios


def predict(tables: Tables, peer: Library) -> None:
    headings = ["Table", "Max depth", "Per row", peer.name, "Ratio", "One row", peer.name, "Ratio"]
    report = Report(f"Predict, {BATCH_ROWS:,} rows and one row", headings)
    for name, table, depth in _cases(_by_task(100_000) | tables):
        models = [library.fitter(table, DEPTHS[depth])() for library in (FASTTREE, peer)]
        batch = table.X[np.random.default_rng(0).integers(len(table.X), size=BATCH_ROWS)]
        cells = [name, depth]
        for label, rows, repeats in (("Batch", batch, 1), ("One row", batch[:1], 200)):
            ours, theirs = interleaved([partial(model.predict, rows) for model in models], repeats)
            cells += [duration(run.seconds / len(rows)) for run in (ours, theirs)]
            cells.append(report.ratio(label, theirs.seconds / ours.seconds))
        report.row(cells)
    print_means(report.ratios)


def threads() -> None:
    report = Report("Fit, 200,000 x 32", ["Task", "Max depth", "1 thread", "2 threads", "Ratio"])
    for name, table, depth in _cases(_by_task(200_000)):
        one, two = interleaved([FASTTREE.fitter(table, DEPTHS[depth], n_jobs=n) for n in (1, 2)])
        ratio = report.ratio("Two threads", one.seconds / two.seconds)
        report.row([name, depth, duration(one.seconds), duration(two.seconds), ratio])
    print_means(report.ratios)


def import_time() -> None:
    script = (
        "import numpy, time; start = time.perf_counter(); "
        "import fasttree; print(time.perf_counter() - start)"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7)]
    print(f"\n## Import\n\n`import fasttree` adds {duration(statistics.median(times))} to NumPy's.")
