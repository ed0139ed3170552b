"""The table `X`: its schema at fit, and its columns by that schema afterwards."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import MAX_COLUMNS, MAX_ROWS
from fasttree._inputs import frames
from fasttree._inputs.numbers import as_array, as_numbers, first_merged_column

Blocks = list[NDArray[Any]]
"""Matrices of numbers that make up a table, side by side."""


class Schema(NamedTuple):
    """The columns that a model was fitted on. An array's have no names."""

    n_columns: int
    names: tuple[Hashable, ...] | None

    @property
    def text_names(self) -> list[str] | None:
        """The names if all are strings, which is when scikit-learn reports them."""
        strings = [name for name in self.names or () if isinstance(name, str)]
        return strings if len(strings) == self.n_columns else None

    def describe(self, position: int) -> str:
        return f"column {position if self.names is None else self.names[position]!r} of X"


def read_training_table(X: Any) -> tuple[Schema, Blocks]:
    frame = frames.as_frame(X)
    if frame is None:
        originals = [_as_matrix(X)]
        schema = Schema(originals[0].shape[1], None)
    else:
        _check_size(*frame.shape)
        originals = frames.read_columns(frame, frame.columns)
        schema = Schema(len(frame.columns), tuple(frame.columns))
    n_rows = len(originals[0])
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {MAX_ROWS:,}. Pass a sample.")

    blocks, first = [], 0
    for original in originals:
        blocks.append(as_numbers(original, "X" if frame is None else schema.describe(first)))
        if (merged := first_merged_column(original)) is not None:
            raise ValueError(
                f"In {schema.describe(first + merged)}, distinct values are equal as float64, "
                "the type of thresholds. Subtract an offset, such as the column's minimum, or "
                "convert it with astype(float) to accept that."
            )
        first += original.shape[1]
    return schema, blocks


def read_table(X: Any, schema: Schema, owner: str) -> Blocks:
    """Return the columns of the schema: by name if both sides have names, else by position."""
    frame = frames.as_frame(X)
    if frame is None:
        matrix = _as_matrix(X)
        _check_width(matrix.shape[1], schema, owner)
        return [as_numbers(matrix, "X")]

    _check_size(*frame.shape)
    names: list[Any] = frame.columns
    present = set(names)
    absent = [name for name in schema.names or () if name not in present]
    if schema.names is not None and not absent:
        names = list(schema.names)
    elif _both_named(schema, names):
        raise ValueError(
            f"X lacks {len(absent)} of the columns that {owner} was fitted on: "
            f"{', '.join(map(repr, absent[:10]))}. Add them, or mend their names."
        )
    _check_width(len(names), schema, owner)
    originals = frames.read_columns(frame, names)
    labels = (f"column {name!r} of X" for name in names)
    return [as_numbers(block, label) for block, label in zip(originals, labels, strict=False)]


def _both_named(schema: Schema, names: list[Any]) -> bool:
    """A frame made from an array has the column names 0, 1, 2, ..., which say nothing."""
    return schema.names is not None and all(
        list(side) != list(range(len(side))) for side in (schema.names, names)
    )


def _as_matrix(X: Any) -> NDArray[Any]:
    matrix = as_array(X, "X")
    if matrix.ndim == 1 and matrix.size:
        raise ValueError(
            f"X must have rows and columns, but is a 1D array of {matrix.size} values. Reshape "
            "your data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {matrix.shape}. "
            "Pass a 2D array or a data frame."
        )
    _check_size(*matrix.shape)
    return matrix


def _check_size(n_rows: int, n_columns: int) -> None:
    if not n_rows or not n_columns:
        lacking, unit = ("columns", "feature") if n_rows else ("rows", "sample")
        raise ValueError(
            f"X has no {lacking}: 0 {unit}(s) (shape={(n_rows, n_columns)}) while a minimum of "
            "1 is required. Check the step that selected them."
        )
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Select fewer."
        )


def _check_width(n_columns: int, schema: Schema, owner: str) -> None:
    if n_columns != schema.n_columns:
        raise ValueError(
            f"X has {n_columns} features, but {owner} is expecting {schema.n_columns} features "
            "as input. Pass the columns that it was fitted on."
        )


def float_rows(blocks: Blocks, start: int, end: int) -> NDArray[np.floating[Any]]:
    """Return some rows of a table as one float matrix; a view if it already is one."""
    if len(blocks) == 1 and blocks[0].dtype.kind == "f":
        return blocks[0][start:end]
    if len(blocks) == 1:
        return blocks[0][start:end].astype(np.float64)
    return np.concatenate([block[start:end].T for block in blocks], dtype=np.float64).T
