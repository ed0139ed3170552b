"""Reading the user's rows as the encoded matrix that the trees see."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import Model
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.prediction import count_rows, float_rows, take_rows
from fasttree._model.tree import Floats


class SampledRows(NamedTuple):
    rows: Floats
    targets: NDArray[Any] | None  # of the first output
    total: int  # the number of rows before sampling


def read_rows(model: Model, X: Any) -> Floats:
    return dense_rows(model._read_table(X), model.n_features_in_)


def read_sample(model: Model, X: Any, y: Any, max_rows: int) -> SampledRows:
    """Encode a random sample of at most `max_rows` rows, and their targets."""
    check_row_order(X=X, y=y)
    table = model._read_table(X)
    total = count_rows(table)
    drawn = sample_indices(total, max_rows)
    rows = dense_rows(take_rows(table, drawn), model.n_features_in_)
    targets = None if y is None else model._read_known_targets(y, total)[drawn, 0]
    return SampledRows(rows, targets, total)


def dense_rows(table: Blocks | SparseRows, n_columns: int) -> Floats:
    """Return a table as one row-major matrix."""
    if not isinstance(table, SparseRows):
        return np.ascontiguousarray(float_rows(table, 0, count_rows(table)), np.float64)
    rows = np.zeros((count_rows(table), n_columns))
    rows[np.arange(len(rows)).repeat(np.diff(table.indptr)), table.indices] = table.data
    return rows


def sample_indices(n_rows: int, max_rows: int) -> NDArray[np.intp]:
    """Return at most `max_rows` row indices, in a shuffled order that is the same on every run."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, max_rows), replace=False)
