from typing import Any

from numpy.typing import NDArray

from fasttree._inputs.schema import Schema
from fasttree._model.tree import Tree

class RowPredictor:
    def __init__(self, schema: Schema, labels: list[Any] | None) -> None: ...
    def predict(self, row: Any, on_unseen: str, tree: Tree) -> Any: ...
    def shares(self, row: Any, on_unseen: str, tree: Tree) -> NDArray[Any]: ...
