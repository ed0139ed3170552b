"""Growing a C4.5 or ID3 tree: the Python entry to the engine's c45/ folder."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.growing import GrownArrays, load_engine, team_size
from fasttree._core.train.settings import TrainingSet

_SUBTREES_PER_THREAD = 4
_RAISING_LIMITS = (20, 300_000_000)


class MultiwayParams(NamedTuple):
    """The hyperparameters of a C4.5 or ID3 tree."""

    is_id3: bool  # split by information gain alone, and never collapse a subtree
    min_rows: float  # a split needs at least two branches with this many rows
    prunes: bool = False
    raises: bool = False  # pruning may replace a node by its heaviest branch
    confidence: float = 0.25  # the confidence factor of pruning; a lower one prunes more

    @property
    def deviations(self) -> float:
        """The z-score of the upper confidence limit that pruning uses."""
        from statistics import NormalDist  # slow to import

        return -NormalDist().inv_cdf(self.confidence)

    @property
    def raising_limits(self) -> tuple[int, int]:
        """How often raising may move a row fraction down one level, before the fit is refused.

        With missing values, those moves grow with the cube of the depth. A subtree is allowed the
        first number for each value that growth searched in it, and the second number in addition.
        """
        return _RAISING_LIMITS


def grow_multiway(
    training: TrainingSet,
    params: MultiwayParams,
    n_jobs: int | None,
    on_progress: Callable[[int], object],
) -> GrownArrays:
    """Grow one tree, and return its arrays.

    The table must be dense, with one output and no weight of 0.
    """
    engine = load_engine()
    table = engine.Table(training.table)
    with Team(team_size(table.n_values, n_jobs)) as team:

        def callback(n_in_leaves: int) -> None:
            team.check()
            on_progress(n_in_leaves)

        # Categorical columns are encoded as if they were ordered, so that their codes get ranks.
        as_ordered = np.zeros_like(training.n_categories)
        grower = engine.MultiwayGrower(
            engine.Encoder(table, as_ordered, 0, math.inf, team).encode(),
            training.n_categories,
            training.targets.ravel(),
            training.weights,
            training.n_classes[0],
            params,
            team,
            callback,
        )
        if team.size > 1:
            max_fractions = table.n_rows // (_SUBTREES_PER_THREAD * team.size)
            sizes = grower.grow_top(max_fractions, growing.TUNING.shared_values // 4)
            team.map(grower.grow_subtree, np.argsort(sizes)[::-1].tolist())
        grown: GrownArrays = grower.to_arrays()
        return grown
