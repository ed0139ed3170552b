"""Offsets: raw scores that a boosted model adds its trees to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.numbers import as_array, as_numbers

_MAX_OFFSET = 1e250  # so that sums of weighted errors stay finite


def read_offset(offset: Any, n_rows: int, n_raws: int, name: str) -> NDArray[np.float64] | None:
    """Return a new matrix with a row for each tree of a round, or None if there is no offset."""
    if offset is None:
        return None
    given = as_numbers(as_array(offset, name), name)
    shape = (n_rows,) if n_raws == 1 else (n_rows, n_raws)
    if given.shape not in ((), shape, (n_rows, n_raws)):
        raise ValueError(
            f"{name} has the shape {given.shape}, but needs {shape}. Pass one number for each "
            f"row{' and class' * (n_raws > 1)}."
        )
    values = np.empty((n_raws, n_rows))
    values[:] = given.T
    if not (is_valid := (np.abs(values) <= _MAX_OFFSET).all(axis=0)).all():
        row = is_valid.argmin()
        raise ValueError(
            f"{name} is {values[:, row].squeeze()} in row {row}, but must be finite and at most "
            f"{_MAX_OFFSET} in magnitude. If it is the logarithm of an exposure, leave out the "
            "rows whose exposure is 0."
        )
    return values
