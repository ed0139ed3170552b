# The engine's classes that Python code names in annotations. Every module in builds/ has them.

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train.boosting import NewtonParams
from fasttree._core.train.growing import RootStats, SubtreeRoot
from fasttree._core.train.settings import SparseColumns, TreeParams, Tuning

class Arena: ...

class Table:
    memory: Arena
    n_rows: int
    n_columns: int
    n_values: int
    sparse: bool
    is_binned: bool
    def __init__(self, table: list[NDArray[Any]] | SparseColumns) -> None: ...
    def new_arena(self) -> Arena: ...

class Columns: ...

class OpenNode:
    n_rows: int
    n_values: int

class Grower:
    weight: float
    def init_root(
        self, seed: int, shared: bool, copy_indexes: bool, subtree_root: SubtreeRoot | None
    ) -> list[OpenNode]: ...
    def expand(self, thread_id: int, node_to_split: OpenNode, shared: bool) -> list[OpenNode]: ...
    def grow_depth_first(self, thread_id: int, node_to_split: OpenNode) -> None: ...
    def grow_best_first(
        self, open_nodes: list[OpenNode], max_leaves: int, shared_values: int
    ) -> None: ...
    def rows_by_leaf(self) -> NDArray[np.int32]: ...
    def to_arrays(self) -> dict[str, NDArray[Any]]: ...

class CartGrower(Grower):
    def __init__(
        self,
        columns: Columns,
        targets: NDArray[np.uint32] | NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        chosen: NDArray[np.uint8] | None,
        n_classes: int,
        params: TreeParams,
        tuning: Tuning,
        team: Team,
        callback: Callable[[int], object] | None,
        common: Arena,
        root_stats: RootStats | None = None,
    ) -> None: ...
    def column_gains(self, open_nodes: list[OpenNode]) -> NDArray[np.float64]: ...

class NewtonGrower(Grower):
    def __init__(
        self,
        columns: Columns,
        params: TreeParams,
        groups: NDArray[np.uint64],
        most_columns: int,
        tuning: Tuning,
        team: Team,
        callback: Callable[[int], object],
        common: Arena,
    ) -> None: ...
    def reset(self) -> None: ...
    def help_grow(self, thread_id: int) -> None: ...
    def release_helpers(self) -> None: ...
    def start_tree(
        self,
        cells: NDArray[np.int64],
        chosen: NDArray[np.uint8] | None,
        largest: float,
        total: float | None,
        steps: NewtonParams,
    ) -> None: ...
    def tree_arrays(self, leaves: NDArray[np.uint8 | np.int32]) -> dict[str, NDArray[Any]]: ...
