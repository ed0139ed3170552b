"""Sample weights, from `sample_weight` and `class_weight`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._inputs.numbers import as_array, as_numbers
from fasttree._inputs.targets import label_list

Weights = NDArray[np.float64]

_MAX_TOTAL = 1e300


def read_weights(sample_weight: Any, n_rows: int) -> Weights | None:
    """Return a new array of sample weights, or None if all are 1."""
    weights = read_any_weights(sample_weight, n_rows)
    return None if weights is None else _checked(weights, "sample_weight")


def read_any_weights(sample_weight: Any, n_rows: int) -> Weights | None:
    """Read sample weights without checking their sum, which may be 0 in a Dask partition."""
    if sample_weight is None:
        return None
    given = as_numbers(as_array(sample_weight, "sample_weight"), "sample_weight")
    if given.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has the shape {given.shape}, but X has {n_rows} rows. "
            "Pass one weight for each row."
        )
    weights = np.empty(n_rows)
    weights[:] = given
    if (invalid := _first_invalid(weights)) is not None:
        raise ValueError(
            f"sample_weight is {weights[invalid]} in row {invalid}. Sample weights must be finite "
            "and not negative. To leave a row out, give it 0."
        )
    return weights


def weigh_classes(
    class_weight: Any,
    classes: list[NDArray[Any]],
    codes: NDArray[np.integer[Any]],
    weights: Weights | None,
) -> Weights | None:
    """Multiply each row's sample weight by the weight of its class in each output."""
    if class_weight is None:
        return weights
    factors = class_factors(
        class_weight,
        classes,
        lambda output: _class_totals(codes[:, output], weights, len(classes[output])),
    )
    return _checked(apply_factors(factors, codes, weights), "class_weight")


def class_factors(
    class_weight: Any, classes: list[NDArray[Any]], totals_of: Callable[[int], Weights]
) -> list[Weights]:
    """Return the class weights of each output.

    `totals_of(output)` gives the total sample weight of each class, which "balanced" needs.
    """
    factors = []
    for output, given in enumerate(_by_output(class_weight, len(classes))):
        if isinstance(given, Mapping):
            factors.append(_factors_from_dict(given, classes[output]))
        else:
            totals = totals_of(output)
            share = totals.sum() / np.count_nonzero(totals)
            factors.append(share / np.where(totals > 0, totals, share))
    return factors


def apply_factors(
    factors: Sequence[Weights], codes: NDArray[np.integer[Any]], weights: NDArray[Any] | None
) -> Weights:
    combined = np.ones(len(codes)) if weights is None else weights
    with np.errstate(over="ignore", invalid="ignore"):
        for by_class, class_indices in zip(factors, codes.T, strict=True):
            combined = combined * by_class[class_indices]
    return combined


def _by_output(class_weight: Any, n_outputs: int) -> list[Any]:
    if isinstance(class_weight, str):
        return [class_weight] * n_outputs
    listed = [class_weight] if isinstance(class_weight, Mapping) else list(class_weight)
    if len(listed) != n_outputs:
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. "
            f"Pass a list with a dict for each of the {n_outputs} outputs, or 'balanced'."
        )
    return listed


def _class_totals(
    codes: NDArray[np.integer[Any]], weights: Weights | None, n_classes: int
) -> Weights:
    if weights is None:
        return np.bincount(codes, minlength=n_classes).astype(np.float64)
    order = weights.argsort()  # so that the sums do not depend on the order of rows
    return np.bincount(codes[order], weights[order], n_classes).astype(np.float64)


def _factors_from_dict(class_weight: Mapping[Any, Any], classes: NDArray[Any]) -> Weights:
    labels = label_list(classes)
    unlisted = [label for label in labels if label not in class_weight]
    # A key that is not in y is no error by itself, because a fold may lack a class. It is likely
    # a mistake only if some class also has no key.
    if unlisted and len(labels) - len(unlisted) < len(class_weight):
        unknown = [key for key in class_weight if key not in labels]
        raise ValueError(
            f"class_weight has the keys {unknown}, which are not in y. It has no key for the "
            f"classes {unlisted}. Use the labels of y as keys."
        )
    listed = np.fromiter((class_weight.get(label, 1) for label in labels), object, len(labels))
    factors = as_numbers(listed, "class_weight").astype(np.float64)
    if (invalid := _first_invalid(factors)) is not None:
        raise ValueError(
            f"class_weight is {factors[invalid]} for the class {labels[invalid]!r}. Class weights "
            "must be finite and not negative. To leave a class out, give it 0."
        )
    return factors


def _first_invalid(weights: Weights) -> int | None:
    is_valid = (weights >= 0) & (weights < np.inf)
    return None if is_valid.all() else int(is_valid.argmin())


def _checked(weights: Weights, name: str) -> Weights | None:
    """Check the sum of the weights, and return None if all are 1."""
    check_total(weights, name)
    return None if (weights == 1).all() else weights


def check_total(weights: Weights, name: str) -> None:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError(
            f"With this {name}, every weight is zero. Give at least one row a non-zero weight."
        )
    if not total <= _MAX_TOTAL:
        raise ValueError(f"With this {name}, the weights sum to over {_MAX_TOTAL}. Scale it down.")
