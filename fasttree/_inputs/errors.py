"""The errors and warnings about input data."""

import sys
import warnings
from collections.abc import Hashable, Sequence

_MAX_LISTED = 5


class DataError(ValueError, TypeError):
    """The data cannot be used.

    It is both a ValueError and a TypeError, because scikit-learn raises either for such data.
    """


class ColumnError(DataError):
    """One column cannot be used.

    The message starts with a verb. A caller that knows the feature's name adds it with `naming`.
    """

    def with_feature_name(self, name: Hashable) -> ColumnError:
        """Return the same error with the feature's name in front of the message."""
        return ColumnError(f"Feature {name!r} of X {self}")


class UnseenCategoryWarning(UserWarning):
    """Warning that prediction met a category that `fit` did not see.

    The category is treated as a missing value. If the feature's rare categories were pooled in
    `fit`, it is treated as one more rare category instead. Such a feature warns only if far more
    of its values are unseen than were rare in training.

    Set the estimator's `on_unseen` to "ignore" to silence the warning, or to "error" to raise a
    ValueError instead.

    Examples
    --------
    >>> import warnings
    >>> from fasttree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([["ash"], ["oak"]], [0, 1])
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict([["yew"]])
    >>> caught[0].category.__name__
    'UnseenCategoryWarning'
    """


def format_values(values: Sequence[object]) -> str:
    """Format the first few values for a message, and count the others."""
    shown = ", ".join(map(repr, values[:_MAX_LISTED]))
    return shown if len(values) <= _MAX_LISTED else f"{shown} and {len(values) - _MAX_LISTED} more"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the user's own call."""
    warnings.warn(message, category, stacklevel=_user_stacklevel())


def _user_stacklevel() -> int:
    """Return the `stacklevel` of the first caller outside this package."""
    frame, stacklevel = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fasttree."):
        frame, stacklevel = frame.f_back, stacklevel + 1
    return stacklevel
