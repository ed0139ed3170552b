"""SciPy's sparse matrices and arrays, of any format."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import SparseColumns
from fasttree._inputs.inference import merged_values
from fasttree._inputs.numbers import as_numbers, first_merged_column


class SparseRows(NamedTuple):
    """A CSR matrix with sorted, distinct indices."""

    data: NDArray[np.float64]
    indices: NDArray[np.int32]
    indptr: NDArray[np.int64]

    def part(self, start: int, end: int) -> "SparseRows":
        indptr = self.indptr[start : end + 1]
        stored = slice(indptr[0], indptr[-1])
        return SparseRows(self.data[stored], self.indices[stored], indptr - indptr[0])

    def take(self, rows: NDArray[np.intp]) -> "SparseRows":
        starts = self.indptr[rows]
        sizes = self.indptr[rows + 1] - starts
        indptr = np.append(0, sizes.cumsum())
        stored = np.repeat(starts - indptr[:-1], sizes) + np.arange(indptr[-1])
        return SparseRows(self.data[stored], self.indices[stored], indptr)


class SparseCategoriesError(ValueError, NotImplementedError):
    """A sparse table was given for columns that are not numbers."""


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsc")


def not_numeric(name: object) -> SparseCategoriesError:
    return SparseCategoriesError(
        f"Categorical features not supported with sparse input, nor are dates, and column "
        f"{name!r} is one of those. Pass a data frame or X.toarray(), or one-hot encode it."
    )


def read_sparse_columns(X: Any) -> SparseColumns:
    matrix = _canonical_copy(X, "csc")
    if first_merged_column(matrix.data[:, np.newaxis]) is not None:
        for position, stored in enumerate(np.split(matrix.data, matrix.indptr[1:-1])):
            if first_merged_column(stored[:, np.newaxis]) is not None:
                raise merged_values().naming(position)
    data, indices, indptr = _arrays(matrix)
    if (holes := np.isnan(data)).any():
        position = int(indptr.searchsorted(holes.argmax(), "right")) - 1
        raise ValueError(
            f"Input X contains NaN, first in column {position}, and a sparse training table "
            "cannot have missing values. Fill them in, or pass X.toarray()."
        )
    return SparseColumns(data, indices, indptr, matrix.shape[0])


def read_sparse_rows(X: Any) -> SparseRows:
    return SparseRows(*_arrays(_canonical_copy(X, "csr")))


def _canonical_copy(X: Any, layout: str) -> Any:
    """SciPy's conversions trust the indices as our kernels do, and its checks work in place."""
    try:
        matrix = X.copy()
        if hasattr(matrix, "indptr"):
            matrix.check_format(full_check=True)
            if (np.diff(matrix.indptr) < 0).any():  # which SciPy skips if nothing is stored
                raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"X is a damaged sparse matrix: {error}. Build it anew.") from error
    matrix = matrix.asformat(layout)
    matrix.sum_duplicates()
    return matrix


def _arrays(matrix: Any) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int64]]:
    return (
        np.ascontiguousarray(as_numbers(matrix.data, "X"), np.float64),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.indptr, np.int64),
    )
