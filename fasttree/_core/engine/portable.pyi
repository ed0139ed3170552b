from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.boosting import Steps
from fasttree._core.growing import Rules, SparseColumns, Tuning
from fasttree._core.threads import Team

def bin_words(n_classes: int, fractional: bool) -> int: ...

class Arena: ...

class Table:
    memory: Arena
    n_rows: int
    n_columns: int
    n_values: int
    sparse: bool
    def __init__(self, table: list[NDArray[Any]] | SparseColumns) -> None: ...
    def new_arena(self) -> Arena: ...

class Columns:
    table: Table
    n_lists: int
    n_counted: int
    def bundle(self) -> None: ...
    def store(self) -> None: ...
    def rank(self, bin_cost: float) -> None: ...

def encode_sparse(table: Table) -> Columns: ...

class Encoder:
    def __init__(
        self, table: Table, n_levels: NDArray[np.int32], max_bins: int, bin_cost: float, team: Team
    ) -> None: ...
    def encode(self) -> Columns: ...
    def take_bins(self) -> Columns: ...
    def copy_values(self) -> Columns: ...

class Binner:
    def __init__(
        self,
        table: Table,
        n_levels: NDArray[np.int32],
        weights: NDArray[np.float64] | None,
        max_bins: int,
        team: Team,
    ) -> None: ...
    def bin(self) -> None: ...

class Bud:
    n_rows: int
    n_values: int

class Grower:
    def __init__(
        self,
        columns: Columns,
        targets: NDArray[np.uint32] | NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        chosen: NDArray[np.uint8] | None,
        n_classes: int,
        rules: Rules,
        tuning: Tuning,
        team: Team,
        check_in: Callable[[int], object],
        common: Arena,
    ) -> None: ...
    def plant(self, seed: int, shared: bool, copy_lists: bool) -> list[Bud]: ...
    def expand(self, member: int, bud: Bud, shared: bool) -> list[Bud]: ...
    def grow_depth_first(self, member: int, bud: Bud) -> None: ...
    def grow_best_first(self, buds: list[Bud], max_leaves: int, shared_values: int) -> None: ...
    def rows_by_leaf(self) -> NDArray[np.int32]: ...
    def harvest(self) -> dict[str, NDArray[Any]]: ...

class Booster(Grower):
    def prepare(
        self, groups: NDArray[np.uint64], most_columns: int, values_per_helper: int
    ) -> None: ...
    def help(self, member: int) -> None: ...
    def dismiss(self) -> None: ...
    def load(
        self, gradients: NDArray[np.float64], hessians: NDArray[np.float64] | None, steps: Steps
    ) -> None: ...
    def pick(
        self, gradients: NDArray[np.float64], hessians: NDArray[np.float64] | None
    ) -> dict[str, NDArray[Any]]: ...
    def add_values(self, by_leaf: NDArray[np.float64], by_row: NDArray[np.float64]) -> None: ...
