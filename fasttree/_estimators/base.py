"""scikit-learn's estimator protocol, without importing scikit-learn until it is in use."""

import sys
from functools import cache
from typing import Any, ClassVar, Self

from fasttree._estimators.routing import MetadataConsumer
from fasttree._inputs.errors import warn


class NotFittedError(ValueError, AttributeError):
    """Raised when an estimator is used before `fit`.

    It is a `ValueError` and an `AttributeError`. If scikit-learn has been imported, the raised
    error is also an instance of scikit-learn's `NotFittedError`.

    Examples
    --------
    >>> from fasttree import DecisionTreeClassifier, NotFittedError
    >>> try:
    ...     DecisionTreeClassifier().predict([[1]])
    ... except NotFittedError as error:
    ...     print(error)
    This DecisionTreeClassifier is not fitted yet. Call fit(X, y) first.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted, self.args


@cache
def _joint_error(sklearn_error: type[Exception]) -> type[NotFittedError]:
    """Return a subclass of both our `NotFittedError` and scikit-learn's."""
    return type("NotFittedError", (NotFittedError, sklearn_error), {"__module__": "fasttree"})


def _not_fitted(message: str) -> NotFittedError:
    sklearn_error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (
        NotFittedError(message) if sklearn_error is None else _joint_error(sklearn_error)(message)
    )


def warn_of_column_vector() -> None:
    """Warn of a `y` of shape (n_rows, 1), with scikit-learn's warning class if that is imported."""
    category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
    warn(
        "A column-vector y was passed when a 1d array was expected. Its one column is used as the "
        "target. To avoid this warning, pass numpy.ravel(y).",
        category,
    )


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


class SetByFit:
    """A class attribute that raises `NotFittedError` when an unfitted estimator reads it.

    `fit` sets an instance attribute of the same name, which hides it at no cost to later reads.
    """

    def __get__(self, estimator: object, owner: type) -> Any:
        if estimator is None:
            return self
        raise _not_fitted(f"This {owner.__name__} is not fitted yet. Call fit(X, y) first.")


class Estimator(MetadataConsumer):
    """Parameters are the arguments of `__init__`, stored unchanged under the same names."""

    _estimator_type: ClassVar[str]

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        import inspect

        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        return {
            parameter.name: parameter.default
            for parameter in sorted(parameters, key=lambda parameter: parameter.name)
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of a parameter that is itself an estimator, such as
            ``init__alpha`` for the `alpha` of a booster's `init`.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        own = {name: getattr(self, name) for name in self._defaults()}
        return own | {
            f"{name}__{inner}": value
            for name, estimator in own.items()
            if deep and _is_estimator(estimator)
            for inner, value in estimator.get_params().items()
        }

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name. The next `fit` checks their values.

        Parameters
        ----------
        **params
            The new values. A name that is not a parameter raises a `ValueError`. A name such as
            ``init__alpha`` sets the `alpha` of the estimator in `init`.

        Returns
        -------
        self
            The estimator.
        """
        params = self._with_current_values(params)
        own = {name: value for name, value in params.items() if name in self._defaults()}
        nested: dict[str, dict[str, Any]] = {}
        after: dict[str, Any] = {
            name: own.get(name, getattr(self, name, None)) for name in self._defaults()
        }
        for name in (name for name in params if name not in own):
            outer, _, inner = name.partition("__")
            if not _is_estimator(after.get(outer)):
                raise ValueError(
                    f"Invalid parameter {name!r} for estimator {self!r}. "
                    f"Valid parameters are: {list(self._defaults())}."
                )
            nested.setdefault(outer, {})[inner] = params[name]
        for outer, values in nested.items():
            after[outer].set_params(**values)
        for name, value in own.items():
            setattr(self, name, value)
        return self

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Store each parameter as an attribute, given the `locals()` of an `__init__`."""
        for name, value in self._with_current_values(arguments).items():
            if name != "self":
                setattr(self, name, value)

    def _with_current_values(self, params: dict[str, Any]) -> dict[str, Any]:
        """Replace any deprecated value of a parameter, and warn.

        Both `__init__` and `set_params` do this, because `clone` fails if the constructor changes a
        value that the estimator holds.
        """
        return params

    def __repr__(self) -> str:
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(self._defaults()[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _get_params_html(self, *args: Any, **kwargs: Any) -> Any:
        """Return the table of parameters that scikit-learn asks for when it draws a pipeline."""
        from sklearn.base import BaseEstimator

        return BaseEstimator._get_params_html(self, *args, **kwargs)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=True, multi_output=True),
            classifier_tags=ClassifierTags(multi_label=True) if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
            # To scikit-learn, `categorical` means only categories, and `string` unchecked objects.
            input_tags=InputTags(allow_nan=True, sparse=True),
        )
