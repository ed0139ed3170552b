"""bonsai-gbt, which has no wheel for this Python. Another Python runs this file to time it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def time_in_other_python(
    python: str, table: Any, batch_rows: np.ndarray, n_jobs: int, seconds: float
) -> dict[str, Any]:
    """Return the times to "fit" and to "predict" the batch, and the held-out rows "predicted"."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npz"
        np.savez(
            path,
            X=_numbers(table.X),
            y=table.y,
            held_out_X=_numbers(table.held_out_X),
            batch_rows=batch_rows,
            classes=table.classes,
        )
        subprocess.run([python, "-I", __file__, path, str(n_jobs), str(seconds)], check=True)
        with np.load(path) as results:
            return {name: array[()] for name, array in results.items()}


def _numbers(X: Any) -> np.ndarray:
    """It takes no categories, so it gets their codes, in float32, outside the timing."""
    if hasattr(X, "select_dtypes"):
        X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
    return np.ascontiguousarray(X, np.float32)


def _fastest(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds and len(times) < 6:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _main(path: str, n_jobs: int, seconds: float) -> None:
    import bonsai

    with np.load(path) as file:
        table = dict(file)
    kind = bonsai.BonsaiClassifier if table["classes"] else bonsai.BonsaiRegressor
    # Its other defaults are those of the comparison. A depth of 30 does not limit 31 leaves.
    model = kind(learning_rate=0.1, max_depth=30, n_threads=n_jobs)
    batch = table["X"][table["batch_rows"]]
    np.savez(
        path,
        fit=_fastest(lambda: model.fit(table["X"], table["y"]), seconds),
        predict=_fastest(lambda: model.predict(batch), seconds / 4),
        predicted=(model.predict_proba if table["classes"] else model.predict)(table["held_out_X"]),
    )


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
