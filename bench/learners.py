"""C4.5, and oblique forests."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np

from bench import forests
from bench.libraries import installed
from bench.measure import interleaved
from bench.report import Report, duration, print_means
from bench.tables import Table, Tables, as_frames, read_index, real, synthetic, weighted
from fasttree import C45Classifier, DecisionTreeClassifier

OBLIQUE_TREES = 50
FEW_ROWS = 1000  # a smaller table is scored ten times on five folds, since one fit is too noisy
MAX_OBLIQUE_ROWS = 30_000  # of a table, evenly spaced; ydf would take an hour on more
BATCH_SIZES = {"One row": 1, "100 rows": 100, "1,000 rows": 1000, "20,000 rows": 20_000}


def _weighted_and_missing() -> Tables:
    """Return tables with sample weights or missing values, on which C4.5 is slower."""

    def with_missing(share: float, n_classes: int) -> Table:
        table = synthetic(10_000, 32, n_classes)
        table.X[np.random.default_rng(0).random(table.X.shape) < share] = np.nan
        return table

    tables: Tables = {}
    for n in (2, 10):
        tables[f"Weighted, {n} classes"] = partial(weighted, synthetic(10_000, 32, n))
        for share in (0.01, 0.1):
            tables[f"{share:.0%} missing, {n} classes"] = partial(with_missing, share, n)
    return tables


def c45(folder: Path | None, real_tables: Tables, continuous: Tables) -> None:
    headings = ["Table", "C4.5", "Score", "CART", "Score", "Fits", "On 2 threads"]
    report = Report("C4.5, in fits of an unpruned CART", headings)
    for name, load in (real_tables | continuous | _weighted_and_missing()).items():
        table = load()
        if not table.classes:
            continue
        if folder and name in real_tables:
            table = as_frames(table, folder / read_index(folder)[name]["file"], "category")
        models = [
            kind(n_jobs=n_jobs, on_unseen="ignore")
            for n_jobs in (1, 2)
            for kind in (C45Classifier, DecisionTreeClassifier)
        ]
        runs = interleaved(
            [partial(model.fit, table.X, table.y, table.weights) for model in models]
        )
        cells = [name]
        for each in runs[:2]:
            score = table.score(each.result.predict(table.held_out_X))
            cells += [duration(each.seconds), f"{score:.3f}"]
        cells.append(report.ratio("One thread", runs[0].seconds / runs[1].seconds))
        cells.append(report.ratio("Two threads", runs[2].seconds / runs[3].seconds))
        report.row(cells)
    print_means(report.ratios)


def oblique(folder: Path, max_rows: int) -> None:
    """On every table that has only numeric columns."""
    contenders = [(forests.OURS, "oblique"), (forests.OURS, "best")]
    contenders += [(peer, "oblique") for peer in installed(forests.YDF)]
    names = ["Oblique", "Plain", "ydf"][: len(contenders)]
    headings = ["Table", *(each for name in names for each in (name, "Score")), "Ratio"]
    report = Report(f"Oblique forests of {OBLIQUE_TREES} trees", headings)
    scores = []
    for name, entry in read_index(folder).items():
        if entry["categorical_columns"] or entry["rows"] > max_rows:
            continue
        by_fold = []
        for trial in range(50 if entry["rows"] < FEW_ROWS else 1):
            fold, changes = trial % 5, {"n_estimators": OBLIQUE_TREES, "random_state": trial}
            table = real(folder / entry["file"], entry["task"] == "classification", fold)
            step = len(table.y) // MAX_OBLIQUE_ROWS or 1
            table.X, table.y = table.X[::step].copy(), table.y[::step].copy()
            fitters = [
                library.fitter(table, None, splitter=splitter, **changes)
                for library, splitter in contenders
            ]
            if trial == 0:
                runs = interleaved(fitters)
            models = [fit() for fit in fitters] if trial else [each.result for each in runs]
            by_fold.append(
                [lib.score(m, table) for (lib, _), m in zip(contenders, models, strict=True)]
            )
        scores.append(list(map(statistics.mean, zip(*by_fold, strict=True))))
        cells = [name]
        for each, score in zip(runs, scores[-1], strict=True):
            cells += [duration(each.seconds), f"{score:.3f}"]
        report.row([*cells, report.ratio(names[-1], runs[-1].seconds / runs[0].seconds)])
    print_means(report.ratios)
    for name, by_table in zip(names, zip(*scores, strict=True), strict=True):
        print(f"{name}: mean score {statistics.mean(by_table):.4f}")


def oblique_prediction(tables: Tables) -> None:
    headings = ["Table", *BATCH_SIZES]
    report = Report("Prediction by oblique forests, over the time of plain ones", headings)
    for name, load in tables.items():
        table = load()
        step = len(table.y) // MAX_OBLIQUE_ROWS or 1
        table.X, table.y = table.X[::step], table.y[::step]
        models = [
            forests.OURS.fitter(table, splitter=splitter, n_estimators=OBLIQUE_TREES)()
            for splitter in ("best", "oblique")
        ]
        cells, rng = [name], np.random.default_rng(0)
        for heading, size in BATCH_SIZES.items():
            rows = table.held_out_X[rng.integers(len(table.held_out_X), size=size)]
            plain, summed = interleaved([partial(model.predict, rows) for model in models])
            cells.append(report.ratio(heading, summed.seconds / plain.seconds))
        report.row(cells)
    print_means(report.ratios)
