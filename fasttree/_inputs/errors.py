"""What is raised, or warned of, about data."""

import sys
import warnings
from collections.abc import Hashable, Sequence

_MAX_LISTED = 5


class DataError(ValueError, TypeError):
    """Data cannot be used. scikit-learn raises either of these, so callers may catch either."""


class ColumnError(DataError):
    """A column cannot be used. The code that finds that out need not know the column's name."""

    def naming(self, name: Hashable) -> "ColumnError":
        """Complete the message, which starts with a verb."""
        return ColumnError(f"Column {name!r} of X {self}")


class UnseenCategoryWarning(UserWarning):
    """A category that was not in the training rows is being treated as missing."""


def listing(values: Sequence[object]) -> str:
    shown = ", ".join(map(repr, values[:_MAX_LISTED]))
    return shown if len(values) <= _MAX_LISTED else f"{shown} and {len(values) - _MAX_LISTED} more"


def report_unseen(name: Hashable, values: Sequence[object], on_unseen: str) -> None:
    if on_unseen == "ignore":
        return
    found = f"Column {name!r} of X has categories that fit did not see: {listing(values)}."
    if on_unseen != "warn":
        raise ValueError(f"{found} Set on_unseen to 'warn' or 'ignore' to treat them as missing.")
    warnings.warn(
        f"{found} They are treated as missing; on_unseen='ignore' does so quietly.",
        UnseenCategoryWarning,
        stacklevel=callers_level(),
    )


def callers_level() -> int:
    """Return the `stacklevel` of the first caller outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fasttree."):
        frame, level = frame.f_back, level + 1
    return level
