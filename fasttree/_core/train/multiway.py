"""From arrays to the arrays of a C4.5 or ID3 tree."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.growing import Grown, TrainingSet, load_engine, team_size

_SEEDLINGS_PER_THREAD = 4


class MultiwayRules(NamedTuple):
    plain: bool  # ID3's information gain, with none of C4.5's guards and no collapse
    min_rows: float  # in each of two branches at least
    prunes: bool = False
    raises: bool = False
    confidence: float = 0.25

    @property
    def deviations(self) -> float:
        """How far the confidence limit lies from the mean of a standard normal."""
        from statistics import NormalDist  # slow to import

        return -NormalDist().inv_cdf(self.confidence)


def grow_multiway(
    training: TrainingSet,
    rules: MultiwayRules,
    n_jobs: int | None,
    on_progress: Callable[[int], object],
) -> Grown:
    """The table must be dense, with one output and no weight of 0."""
    engine = load_engine()
    table = engine.Table(training.table)
    with Team(team_size(table.n_values, n_jobs)) as team:

        def check_in(n_settled: int) -> None:
            team.check()
            on_progress(n_settled)

        as_ordered = np.zeros_like(training.n_levels)  # so that levels are ranked like numbers
        grower = engine.MultiwayGrower(
            engine.Encoder(table, as_ordered, 0, math.inf, team).encode(),
            training.n_levels,
            training.targets.ravel(),
            training.weights,
            training.n_classes[0],
            rules,
            team,
            check_in,
        )
        if team.size > 1:
            most_pieces = table.n_rows // (_SEEDLINGS_PER_THREAD * team.size)
            sizes = grower.grow_top(most_pieces, growing.TUNING.shared_values // 4)
            team.map(grower.grow_seedling, np.argsort(sizes)[::-1].tolist())
        grown: Grown = grower.harvest()
        return grown
