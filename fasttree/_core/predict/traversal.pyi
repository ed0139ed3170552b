from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._model.arrays import TreeArrays

HAS_BYTE_VECTORS: bool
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
        data: NDArray[Any],
        indices: NDArray[np.int32],
        indptr: NDArray[np.int64],
        table: NDArray[Any] | None,
    ) -> NDArray[Any]: ...

class Surveyor:
    def __init__(self, router: Router, places: NDArray[np.int32], first_column: int) -> None: ...
    def answer(
        self, rows: NDArray[Any], table: NDArray[Any] | None, counts: NDArray[np.int64]
    ) -> NDArray[Any]: ...

class Adder(Trees):
    def __init__(
        self,
        trees: list[TreeArrays],
        n_columns: int,
        labels: list[NDArray[np.int32]],
        answers: NDArray[np.float64] | tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
        n_pure: int,
        start: NDArray[np.float64],
        divisor: float,
    ) -> None: ...
    def total(self, rows: object, max_rows: int) -> NDArray[np.float64] | None: ...
    def total_sparse(
        self, data: NDArray[Any], indices: NDArray[np.int32], indptr: NDArray[np.int64]
    ) -> NDArray[np.float64]: ...

class Spreader(Trees):
    def __init__(
        self,
        arrays: TreeArrays,
        n_columns: int,
        left_shares: NDArray[np.float64],
        answers: NDArray[np.float64],
    ) -> None: ...
    def total(self, rows: object, max_rows: int) -> NDArray[np.float64] | None: ...
    def total_sparse(
        self, data: NDArray[Any], indices: NDArray[np.int32], indptr: NDArray[np.int64]
    ) -> NDArray[np.float64]: ...
    def reach(self, row: NDArray[np.float64]) -> list[tuple[int, float]]: ...

def most_columns_on_a_path(tree: Spreader) -> int: ...
def add_shapley_values(
    tree: Spreader,
    points: NDArray[np.float64],
    weights: NDArray[np.float64],
    rows: NDArray[np.float64],
    credits: NDArray[np.float64],
    first_output: int,
) -> None: ...

class Stencils:
    def __init__(
        self,
        columns: list[tuple[int, NDArray[np.float64], bool, NDArray[np.int8]]],
        steps: NDArray[np.int32],
        n_splits: NDArray[np.intp],
        values: NDArray[np.float64],
        start: NDArray[np.float64],
    ) -> None: ...
    def total(self, rows: NDArray[Any]) -> NDArray[np.float64]: ...
    def total_sparse(
        self, data: NDArray[Any], indices: NDArray[np.int32], indptr: NDArray[np.int64]
    ) -> NDArray[np.float64]: ...

def swap_columns(router: Router, rows: Any, donors: Any) -> NDArray[np.int32]: ...
def stack_columns(blocks: list[NDArray[Any]], start: int, end: int) -> NDArray[np.float64]: ...
