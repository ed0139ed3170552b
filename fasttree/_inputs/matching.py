"""Pairing features by their names, and rows by their index labels."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fasttree._inputs.errors import listing

# How libraries name the columns of an array, or of a file without a header, and where they start.
# Parquet and Polars turn pandas' numbers into text.
_NUMBERINGS = (("", 0), ("column_", 0), ("column_", 1))
_ARROW_NUMBERING = ("f", 0)


def are_named(names: Sequence[Hashable] | None) -> bool:
    """A frame made from an array has the column names 0, 1, 2, ..., which say nothing."""
    return names is not None and (list(names) != [*range(len(names))] or names[0] is False)


def only_count_columns(fitted: Sequence[Hashable], given: Sequence[Hashable]) -> bool:
    """Say whether the given names are just positions, so that their values may have moved.

    Raise if matching by name and by position are both plausible, and differ.
    """
    if (_are_numbered(fitted) or _are_numbered(given)) and set(fitted) == set(given):
        raise ValueError(
            f"X has the columns {listing(given)}, and fit saw {listing(fitted)}. It is ambiguous "
            "whether those numbers are names or positions. To match by name, select the columns "
            "in the order of fit. To match by position, pass X.to_numpy()."
        )
    # People also choose names like Arrow's, so those count only if nothing else sets them apart.
    are_arrows = all(_follow(names, *_ARROW_NUMBERING) for names in (fitted, given))
    return not are_named(given) or (_are_numbered(fitted) and _are_numbered(given)) or are_arrows


def _are_numbered(names: Sequence[Hashable]) -> bool:
    return not are_named(names) or any(_follow(names, *each) for each in _NUMBERINGS)


def _follow(names: Sequence[Hashable], prefix: str, first: int) -> bool:
    return all(name == f"{prefix}{number}" for number, name in enumerate(names, first))


def check_row_order(**arguments: Any) -> None:
    """Refuse pandas objects that have the same index labels in different orders.

    Rows pair up by position, so one of the two was sorted or shuffled without the other.
    """
    labelled = [(name, each.index) for name, each in arguments.items() if has_row_labels(each)]
    for (name, index), (other_name, other_index) in combinations(labelled, 2):
        if _are_reordered(index, other_index):
            raise ValueError(
                f"{name} and {other_name} have the same index labels in different orders, and rows "
                f"pair up by position. To pair them by label, pass {other_name}.loc[{name}.index]. "
                f"To pair them by position, pass {other_name}.to_numpy()."
            )


def has_row_labels(data: Any) -> bool:
    return hasattr(type(data), "iloc") and hasattr(type(data), "to_numpy")  # which Dask's lack


def _are_reordered(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    labels = index.to_flat_index().append(other.to_flat_index())
    codes, other_codes = np.split(labels.factorize()[0], 2)
    return not np.array_equal(codes, other_codes) and np.array_equal(
        np.sort(codes), np.sort(other_codes)
    )
