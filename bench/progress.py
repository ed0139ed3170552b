"""Fits beside those of an earlier commit, in the groups that speed goals are set for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.forests import OURS, Forests
from bench.libraries import FASTTREE, Library
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.suites import FRAMES
from bench.tables import TASKS, Table, Tables, as_frames, read_index, synthetic

_SECONDS = 1.0  # for each call, since the cases are many

Case = tuple[str, str, Table, dict[str, Any]]  # group, name, table and parameters


def _continuous(max_rows: int) -> Iterator[Case]:
    for n_rows in (n for n in (1000, 10_000, 50_000, 100_000, 1_000_000) if n <= max_rows):
        for task, n_classes in TASKS.items():
            name, table = f"{n_rows:,} x 32, {task}", synthetic(n_rows, 32, n_classes)
            if n_rows < 100_000:
                for depth in (8, None):
                    yield "Continuous, up to 50,000 rows", name, table, {"max_depth": depth}
                continue
            for depth in (4, 8):
                yield "Continuous, large, limited depth", name, table, {"max_depth": depth}
            yield "Continuous, large, unlimited depth", name, table, {"max_depth": None}
            if n_rows == 1_000_000:
                yield "max_bins=255", name, table, {"max_depth": 8, "max_bins": 255}


def _real(folder: Path | None, tables: Tables) -> Iterator[Case]:
    for name, load in tables.items():
        forms = {"codes": load()}
        if folder and name in FRAMES:
            path = folder / read_index(folder)[name]["file"]
            forms["frames"] = as_frames(forms["codes"], path, "category")
        for form, table in forms.items():
            yield "Real tables, depth 8", f"{name}, {form}", table, {"max_depth": 8}
            yield "Real tables, unlimited depth", f"{name}, {form}", table, {"max_depth": None}


def _hard(n_rows: int) -> Iterator[Case]:
    """Yield inputs that leave the bounded search's bounds loose, or its bins uneven."""
    rng, steps = np.random.default_rng(0), np.arange(n_rows)
    for task, n_classes in (("classes", 2), ("regression", 0)):
        table = synthetic(n_rows, 16, n_classes)
        X = table.X
        changes = {
            "pure noise": replace(table, y=rng.permutation(table.y)),
            "tight clusters": replace(table, X=X.round() * 1e6 + X * 1e-6),
            "huge outliers": replace(table, X=np.where(abs(X) > 3, X * 1e300, X)),
            "sorted columns": replace(table, X=np.sort(X, axis=0)),
            "periodic rows": replace(table, X=np.sin(np.outer(steps, np.arange(1, 17) / 10))),
        }
        for name, changed in changes.items():
            for depth in (2, 8, 24):
                yield "Hard inputs", f"{name}, {task}", changed, {"max_depth": depth}


def _forests(max_rows: int, real: Tables) -> Iterator[Case]:
    continuous = {
        f"{n_rows:,} x 32, {task}": partial(synthetic, n_rows, 32, n_classes)
        for n_rows in (10_000, 50_000, 200_000)
        for task, n_classes in TASKS.items()
        if n_rows <= max_rows
    }
    for name, load in (continuous | real).items():
        table = load()
        n_trees = 20 if len(table.y) < 50_000 else 6
        yield "Random forests", name, table, {"max_depth": None, "n_estimators": n_trees}


def run(module: str, folder: Path | None, real: Tables, max_rows: int) -> None:
    """`module` is the earlier commit's package."""
    trees = FASTTREE, Library(module, module, **FASTTREE.parameters)
    forests = OURS, Forests(module, module)
    report = Report(f"Fit, against {module}", ["Table", "Max depth", "Now", "Before", "Ratio"])
    for libraries, cases in (
        (trees, _continuous(max_rows)),
        (trees, _real(folder, real)),
        (trees, _hard(min(max_rows, 100_000))),
        (forests, _forests(max_rows, real)),
    ):
        for group, name, table, parameters in cases:
            calls = [library.fitter(table, **parameters) for library in libraries]
            now, before = (run.seconds for run in interleaved(calls, seconds_per_call=_SECONDS))
            depth = str(parameters["max_depth"] or "unlimited")
            ratio = report.ratio(group, before / now)
            report.row([name, depth, duration(now), duration(before), ratio])
    print_means(report.ratios)
