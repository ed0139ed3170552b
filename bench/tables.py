"""The tables that are timed: seeded synthetic ones, and real ones from a folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

SHAPES = [(1_000, 32), (10_000, 32), (100_000, 32), (1_000_000, 32), (2_000, 2_000)]
TASKS = {"2 classes": 2, "10 classes": 10, "regression": 0}
MIN_REAL_ROWS = 5_000


@dataclass
class Table:
    """Row-major float64 columns, with rows held out for scoring."""

    X: np.ndarray
    y: np.ndarray
    held_out_X: np.ndarray
    held_out_y: np.ndarray
    classes: bool

    def score(self, predicted: np.ndarray) -> float:
        """Return the accuracy, or R squared."""
        if self.classes:
            return float(np.mean(predicted == self.held_out_y))
        return float(1 - np.mean((predicted - self.held_out_y) ** 2) / np.var(self.held_out_y))


Tables = dict[str, Callable[[], Table]]


def synthetic(n_rows: int, n_columns: int, n_classes: int) -> Table:
    """Normal columns. Ten bear on the target, some through a product, and noise is added."""
    rng = np.random.default_rng([n_rows, n_columns, n_classes])
    X = rng.normal(size=(n_rows + 5_000, n_columns))
    causes = X[:, rng.choice(n_columns, 10, replace=False)]
    causes[:, 0] *= causes[:, 1]
    scores = causes @ rng.normal(size=(10, max(n_classes, 1)))
    scores += rng.normal(size=scores.shape)
    y = scores.argmax(axis=1) if n_classes else scores[:, 0]
    return Table(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes > 0)


def synthetic_tables(max_rows: int) -> Tables:
    return {
        f"{n_rows:,} x {n_columns:,}, {task}": partial(synthetic, n_rows, n_columns, n_classes)
        for n_rows, n_columns in SHAPES
        for task, n_classes in TASKS.items()
        if n_rows <= max_rows
    }


def real(path: Path, classes: bool) -> Table:
    """Text becomes integer codes, and every fifth row is held out."""
    import pandas as pd

    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    for name in frame.select_dtypes(exclude="number"):
        codes = pd.factorize(frame[name], sort=True)[0]
        frame[name] = np.where(codes < 0, np.nan, codes)
    values = frame.to_numpy(np.float64)
    X = values[:, :-1]
    y = np.unique(values[:, -1], return_inverse=True)[1] if classes else values[:, -1]
    held_out = np.arange(len(y)) % 5 == 0
    training_X, held_out_X = (np.ascontiguousarray(X[rows]) for rows in (~held_out, held_out))
    return Table(training_X, y[~held_out], held_out_X, y[held_out], classes)


def real_tables(folder: Path, max_rows: int) -> Tables:
    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    return {
        name: partial(real, folder / entry["file"], entry["task"] == "classification")
        for name, entry in index.items()
        if MIN_REAL_ROWS <= entry["rows"] <= max_rows
    }
