"""The names to show for a model's columns and classes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fasttree._display.numerals import format_name
from fasttree._inputs.errors import format_values


def name_columns(
    given: Iterable[Any] | None, model: Any, to_text: Callable[[Any], str] = format_name
) -> list[str]:
    schema = model._schema
    numbered = [f"feature_{column}" for column in range(schema.n_columns)]
    return _names("feature_names", given, schema.names if schema.has_names else numbered, to_text)


def _names(
    argument: str,
    given: Iterable[Any] | None,
    fitted: Any,
    to_text: Callable[[Any], str] = format_name,
) -> list[str]:
    if isinstance(given, Mapping):
        if unknown := given.keys() - set(fitted):
            raise ValueError(
                f"{argument} renames {format_values(list(unknown))}, which the model does not "
                f"have. The keys must be among {format_values(list(fitted))}."
            )
        given = [given.get(name, name) for name in fitted]
    elif given is not None and not np.iterable(given):
        raise TypeError(f"{argument} must be a sequence or a dict of names. Got {given!r} instead.")
    names = [to_text(name) for name in (fitted if given is None else given)]
    if len(names) != len(fitted):
        raise ValueError(f"{argument} must contain {len(fitted)} elements, got {len(names)}.")
    return names


def name_classes(given: Iterable[Any] | None, model: Any) -> list[list[str]]:
    """Return the names of each output's classes; none in regression."""
    if not hasattr(model, "classes_"):
        return []
    if model.n_outputs_ == 1:
        return [_names("class_names", given, model.classes_)]
    by_output = model.classes_ if given is None else list(given)
    if len(by_output) != model.n_outputs_ or not all(map(_is_list_or_dict, by_output)):
        raise ValueError(
            f"class_names must have a list for each of the model's {model.n_outputs_} outputs."
        )
    return [_names("class_names", *pair) for pair in zip(by_output, model.classes_, strict=True)]


def _is_list_or_dict(names: Any) -> bool:
    return isinstance(names, Mapping) or np.ndim(names) == 1
