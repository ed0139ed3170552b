"""What `explain` returns."""

from typing import Any, NamedTuple

from fasttree._display.numerals import format_count
from fasttree._estimators.models import Model
from fasttree._explain.subjects import (
    to_json_value,
)
from fasttree._model.tree import Floats

_SHOWN_ROWS = 10


class LeafPath(NamedTuple):
    """One way down a tree."""

    leaf: int  # or a node of C4.5 that has no branch for the row's level
    share: float  # of the row
    conditions: list[str]


class Explanation(NamedTuple):
    """Why one row got its answer. `print` shows it in words."""

    prediction: Any
    leaf: int | None  # as `apply` gives it; None for many trees
    conditions: list[str]  # on the way there
    paths: list[LeafPath]  # to every leaf that the row reached, heaviest first
    contributions: dict[Any, float]  # for many trees: Shapley values by column, largest first
    text: str

    def __repr__(self) -> str:
        return self.text


class Explanations(list[Explanation]):
    """One for each row."""

    def __str__(self) -> str:
        return "\n\n".join(f"Row {number}: {each.text}" for number, each in enumerate(self))

    def __repr__(self) -> str:
        more = f"\n\n... and {format_count(len(self) - _SHOWN_ROWS, 'more row')}"
        return str(Explanations(self[:_SHOWN_ROWS])) + more * (len(self) > _SHOWN_ROWS)


def json_prediction(model: Model, value: Floats) -> Any:
    predictions = value[:, 0].tolist()
    if model._classes:
        by_class = zip(model._classes, value.argmax(axis=1), strict=True)
        predictions = [to_json_value(labels[index]) for labels, index in by_class]
    return predictions[0] if len(predictions) == 1 else predictions
