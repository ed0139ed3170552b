"""What is raised, or warned of, about data."""

import sys
import warnings
from collections.abc import Hashable, Sequence

_MAX_LISTED = 5


class DataError(ValueError, TypeError):
    """Data cannot be used. scikit-learn raises either of these, so callers may catch either."""


class ColumnError(DataError):
    """A column cannot be used. The code that finds that out need not know the column's name."""

    def naming(self, name: Hashable) -> ColumnError:
        """Complete the message, which starts with a verb."""
        return ColumnError(f"Column {name!r} of X {self}")


class UnseenCategoryWarning(UserWarning):
    """A category that was not in the training rows is being treated as missing, or as rare."""


def listing(values: Sequence[object]) -> str:
    shown = ", ".join(map(repr, values[:_MAX_LISTED]))
    return shown if len(values) <= _MAX_LISTED else f"{shown} and {len(values) - _MAX_LISTED} more"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Point at the user's own call, however deep this is below it."""
    warnings.warn(message, category, stacklevel=_user_stacklevel())


def _user_stacklevel() -> int:
    """Return the `stacklevel` of the first caller outside this package."""
    frame, stacklevel = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fasttree."):
        frame, stacklevel = frame.f_back, stacklevel + 1
    return stacklevel
