from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from fasttree._inputs.schema import Schema
from fasttree._model.tree import Tree

class RowPredictor:
    labels: list[Any]
    def __init__(self, schema: Schema, labels: list[Any] | None) -> None: ...
    def predict(self, row: Any, on_unseen: str, tree: Tree) -> Any: ...
    def shares(self, row: Any, on_unseen: str, tree: Tree) -> NDArray[Any]: ...
    def ask(self, row: Any, on_unseen: str, answer: Callable[[Any], Any]) -> Any: ...
