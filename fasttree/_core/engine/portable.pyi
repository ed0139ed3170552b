from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import Rules, Tuning
from fasttree._core.threads import Team

def bin_words(n_classes: int, weighted: bool) -> int: ...

class Table:
    n_rows: int
    n_columns: int
    def __init__(self, blocks: list[NDArray[Any]]) -> None: ...

class Columns:
    table: Table
    n_lists: int
    n_counted: int

class Encoder:
    def __init__(self, table: Table, max_bins: int, bin_cost: float, team: Team) -> None: ...
    def encode(self) -> Columns: ...

class Bud:
    n_rows: int
    n_values: int

class Grower:
    def __init__(
        self,
        columns: Columns,
        targets: NDArray[np.uint32] | NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        n_classes: int,
        criterion: str,
        tuning: Tuning,
        team: Team,
        check_in: Callable[[int], object],
    ) -> None: ...
    def plant(self, rules: Rules, seed: int, shared: bool) -> list[Bud]: ...
    def expand(self, member: int, bud: Bud, shared: bool) -> list[Bud]: ...
    def grow_depth_first(self, member: int, bud: Bud) -> None: ...
    def grow_best_first(self, buds: list[Bud], max_leaves: int, shared_values: int) -> None: ...
    def harvest(self) -> dict[str, NDArray[Any]]: ...
