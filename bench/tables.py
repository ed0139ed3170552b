"""The tables that are timed: seeded synthetic ones, and real ones from a folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SHAPES = [(1_000, 32), (10_000, 32), (100_000, 32), (1_000_000, 32), (2_000, 2_000)]
TASKS = {"2 classes": 2, "10 classes": 10, "regression": 0}
MIN_REAL_ROWS = 5_000


@dataclass
class Table:
    """Rows to fit, and rows held out for scoring. Unless said otherwise, row-major float64."""

    X: Any
    y: np.ndarray
    held_out_X: Any
    held_out_y: np.ndarray
    classes: bool
    weights: np.ndarray | None = None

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


def weighted(table: Table) -> Table:
    return replace(table, weights=np.random.default_rng(0).exponential(size=len(table.y)))


def with_targets(table: Table, make: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Table:
    """Replace the targets by a function of the rows and the old targets."""
    return replace(
        table, y=make(table.X, table.y), held_out_y=make(table.held_out_X, table.held_out_y)
    )


def sparse(n_rows: int, n_columns: int, density: float) -> Table:
    """A CSC matrix, whose label is the sign of a linear function."""
    from scipy.sparse import random_array

    rng = np.random.default_rng(0)
    X = random_array((n_rows + 5_000, n_columns), density=density, rng=rng, format="csr")
    y = (X @ (rng.normal(size=n_columns) / np.arange(1, n_columns + 1) ** 0.5) > 0).astype(int)
    return Table(X[:n_rows].tocsc(), y[:n_rows], X[n_rows:], y[n_rows:], classes=True)


def containers(X: np.ndarray) -> dict[str, Any]:
    """Return the table in each form that users hold. Sparse ones keep only large values."""
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy.sparse import csc_array, csr_array

    columns = {f"x{number}": column.copy() for number, column in enumerate(X.T)}
    thinned = np.where(np.abs(X) > 1.6, X, 0)
    return {
        "float64": X,
        "float64, Fortran": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "float32, Fortran": np.asfortranarray(X, np.float32),
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
        "pyarrow": pa.table(columns),
        "CSR": csr_array(thinned),
        "CSC": csc_array(thinned),
    }


def synthetic_tables(max_rows: int) -> Tables:
    return {
        f"{n_rows:,} x {n_columns:,}, {task}": partial(synthetic, n_rows, n_columns, n_classes)
        for n_rows, n_columns in SHAPES
        for task, n_classes in TASKS.items()
        if n_rows <= max_rows
    }


def as_frames(table: Table, path: Path, dtype: str) -> Table:
    """Return a real table as pandas frames, whose text columns have the given dtype."""
    frame = _read(path).iloc[:, :-1]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), dtype))
    held_out = _held_out(len(frame))
    return replace(table, X=frame[~held_out], held_out_X=frame[held_out])


def _held_out(n_rows: int, fold: int = 0) -> np.ndarray:
    return np.arange(n_rows) % 5 == fold


def _read(path: Path) -> Any:
    import pandas as pd

    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def real(path: Path, classes: bool, fold: int = 0) -> Table:
    """Text becomes integer codes, and every fifth row is held out."""
    import pandas as pd

    frame = _read(path)
    for name in frame.select_dtypes(exclude="number"):
        codes = pd.factorize(frame[name], sort=True)[0]
        frame[name] = np.where(codes < 0, np.nan, codes)
    values = frame.to_numpy(np.float64)
    X = values[:, :-1]
    y = np.unique(values[:, -1], return_inverse=True)[1] if classes else values[:, -1]
    held_out = _held_out(len(y), fold)
    training_X, held_out_X = (np.ascontiguousarray(X[rows]) for rows in (~held_out, held_out))
    return Table(training_X, y[~held_out], held_out_X, y[held_out], classes)


def read_index(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "index.json").read_text(encoding="utf-8"))


def real_tables(folder: Path, max_rows: int) -> Tables:
    return {
        name: partial(real, folder / entry["file"], entry["task"] == "classification")
        for name, entry in read_index(folder).items()
        if MIN_REAL_ROWS <= entry["rows"] <= max_rows
    }
