from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._model.arrays import TreeArrays

KINDS: dict[str, int]
FLAGS: dict[str, int]

class Trees:
    n_trees: int
    n_nodes: int
    n_columns: int
    depth: int

class Router(Trees):
    def __init__(self, arrays: TreeArrays, n_columns: int) -> None: ...
    def answer(
        self, rows: object, table: NDArray[Any] | None, max_rows: int
    ) -> NDArray[Any] | None: ...
    def leaf(self, row: NDArray[np.float64]) -> int: ...
    def answer_sparse(
        self,
        data: NDArray[np.float64],
        indices: NDArray[np.int32],
        indptr: NDArray[np.int64],
        table: NDArray[Any] | None,
    ) -> NDArray[Any]: ...

class Averager(Trees):
    def __init__(
        self,
        trees: list[TreeArrays],
        n_columns: int,
        labels: list[NDArray[np.int32]],
        answers: NDArray[np.float64],
        n_pure: int,
    ) -> None: ...
    def mean(self, rows: object, max_rows: int) -> NDArray[np.float64] | None: ...
    def mean_sparse(
        self, data: NDArray[np.float64], indices: NDArray[np.int32], indptr: NDArray[np.int64]
    ) -> NDArray[np.float64]: ...

def swap_columns(router: Router, rows: Any, donors: Any) -> NDArray[np.int32]: ...
