"""The features that a model was fitted on, and how to find them in new data."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.categories import Categories
from fasttree._inputs.errors import ColumnError, format_values, warn
from fasttree._inputs.frames import check_distinct
from fasttree._inputs.inference import Encoding
from fasttree._inputs.matching import are_named, should_match_by_position
from fasttree._inputs.named_rows import is_placeholder_name, open_row
from fasttree._inputs.numeric_encoding import NUMBERS, NumericEncoding
from fasttree._inputs.values import TIME_KINDS, Kind, plain


class Schema:
    """The name and encoding of each training column. `names` is None for an array."""

    def __init__(
        self, n_columns: int, names: tuple[Hashable, ...] | None, encodings: dict[int, Encoding]
    ) -> None:
        self.n_columns = n_columns
        self.names = names
        self.encodings = encodings  # by position; columns of plain numbers are left out
        self.takes_numbers = not encodings or all(each.takes_numbers for each in encodings.values())

    def name(self, position: int) -> Hashable:
        return position if self.names is None else self.names[position]

    def encoding(self, position: int) -> Encoding:
        return self.encodings.get(position, NUMBERS)

    @cached_property
    def has_names(self) -> bool:
        return are_named(self.names)

    @cached_property
    def _has_shuffled_numbers(self) -> bool:
        """Whether the names are 0, 1, 2, ... in another order, as those of `frame[[2, 0, 1]]`."""
        return self.has_names and set(self.names or ()) == set(range(self.n_columns))

    @cached_property
    def text_names(self) -> list[str] | None:
        """The names if all are strings, which is when scikit-learn reports them."""
        strings = [name for name in self.names or () if isinstance(name, str)]
        return strings if len(strings) == self.n_columns else None

    @property
    def categories(self) -> dict[int, Categories]:
        return {
            position: each
            for position, each in self.encodings.items()
            if isinstance(each, Categories)
        }

    def count_categories(self) -> NDArray[np.int32]:
        """Return each column's number of categories, or 0 if it is numeric or ordered."""
        n_categories = np.zeros(self.n_columns, np.int32)
        for position, categories in self.categories.items():
            n_categories[position] = 0 if categories.is_ordered else len(categories.values)
        return n_categories

    def covers(self, other: Schema) -> bool:
        """Say whether this schema can encode the other's training table without losing anything."""
        indices = {other.name(position): position for position in range(other.n_columns)}
        return len(indices) == self.n_columns and all(
            self.name(position) in indices
            and _covers(self.encoding(position), other.encoding(indices[self.name(position)]))
            for position in range(self.n_columns)
        )

    def locate(
        self, names: Sequence[Hashable] | None, width: int, model_name: str
    ) -> Sequence[int]:
        """Return the index of each feature among the columns of new data.

        Features are matched by name if both sides have names, and otherwise by position.
        """
        if (
            self.names is not None
            and names is not None
            and tuple(names) != self.names
            and not should_match_by_position(self.names, names)
        ):
            check_distinct(names)
            indices = {name: index for index, name in enumerate(names)}
            if not (absent := [name for name in self.names if name not in indices]):
                return [indices[name] for name in self.names]
            if self.has_names:
                raise _absent_features_error(absent, model_name)
        if width != self.n_columns:
            raise ValueError(
                f"X has {width} features, but {model_name} is expecting {self.n_columns} features "
                "as input. Pass the features that it was fitted on, in the same order."
            )
        return range(width)

    def warn_if_unnamed(self, names: Sequence[Hashable] | None, model_name: str) -> None:
        """Warn if fit saw names and the new data has none, so their order cannot be checked.

        The wording is scikit-learn's, because users' warning filters match it.
        """
        if self.text_names is not None and not are_named(names):
            warn(
                f"X does not have valid feature names, but {model_name} was fitted with "
                "feature names"
            )

    def row_shortcuts(self) -> dict[Hashable, dict[Any, float] | None]:
        """Return what `predict_one` needs to encode a dict without calling `arrange_row`.

        Each feature's name maps to the codes of its known values, or to None if numbers need no
        encoding. Names that need the check in `arrange_row` become keys that no dict has.
        """
        keys = list(map(self.name, range(self.n_columns)))
        if self._has_shuffled_numbers:
            keys = [object() for _ in keys]
        return {
            _interned(key): _shortcut(self.encoding(position)) for position, key in enumerate(keys)
        }

    def arrange_row(self, row: Any) -> list[Any]:
        """Return the values of one row in the order of the training columns."""
        if isinstance(row, Mapping):  # always matched by key, since its order means nothing
            wanted = [self.name(position) for position in range(self.n_columns)]
            if not self.has_names and self.n_columns in row:  # the keys may have shifted
                self.locate(None, len(row), "the model")
            if self._has_shuffled_numbers and len(row) == self.n_columns:
                self.locate(list(row), len(row), "the model")  # refuses dict(enumerate(values))
            if not (absent := [name for name in wanted if name not in row]):
                return [row[name] for name in wanted]
            if self.has_names:
                raise _absent_features_error(absent, "the model")
            raise ValueError(
                "The model was fitted on features without names. Pass the row as a list, or as a "
                "mapping whose keys are the features' positions."
            )
        names, values = open_row(row)
        if names is not None and len(names) == self.n_columns:
            names = [
                self.name(position) if is_placeholder_name(name, position) else name
                for position, name in enumerate(names)
            ]
        return [values[index] for index in self.locate(names, len(values), "the model")]

    def encode_value(self, position: int, value: Any, on_unseen: str) -> float:
        encoding, unseen = self.encoding(position), list[Any]()
        try:
            number = encoding.encode_one(plain(value), unseen)
        except ColumnError as error:
            raise error.with_feature_name(self.name(position)) from None
        if unseen and isinstance(encoding, Categories):
            encoding.report_unseen(self.name(position), unseen, np.array([number]), on_unseen)
        return number


def _covers(encoding: Encoding, other: Encoding) -> bool:
    if isinstance(encoding, Categories) and isinstance(other, Categories):
        return {*other.values} <= {*encoding.values} and other.is_ordered == encoding.is_ordered
    if (
        isinstance(encoding, NumericEncoding)
        and isinstance(other, NumericEncoding)
        and other.kind in TIME_KINDS
    ):
        return other.kind is encoding.kind  # whether or not either came as text
    return other in (encoding, NumericEncoding(Kind.NOTHING))


def _absent_features_error(absent: Sequence[Hashable], model_name: str) -> ValueError:
    return ValueError(
        f"X lacks {len(absent)} of the columns that {model_name} was fitted on: "
        f"{format_values(absent)}. "
        "Check the column names. If a feature is unknown, add it with None as its value."
    )


def _interned(name: Hashable) -> Hashable:
    """Intern a name, so that a dict lookup matches it to a string literal by identity."""
    return sys.intern(name) if type(name) is str else name


def _shortcut(encoding: Encoding) -> dict[Any, float] | None:
    if isinstance(encoding, Categories):
        return {category: float(code) for category, code in encoding.codes.items()}
    return None if encoding.takes_numbers else {}
