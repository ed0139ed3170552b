"""Growing the trees of gradient boosting, one round after another, on a table binned once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.encoding import bin_table
from fasttree._core.train.growing import GrownArrays, grow_to_completion, load_engine, team_size
from fasttree._core.train.settings import TrainingSet, TreeParams

if TYPE_CHECKING:
    from fasttree._core.train.engine import NewtonGrower

Floats = NDArray[np.float64]

_WAKING_COST = 12  # threads are woken every round, so each needs this many times the usual work


class NewtonParams(NamedTuple):
    """The regularisation of the Newton step that gives a leaf its value."""

    l2: float
    max_step: float
    min_hessian: float


class Interactions(NamedTuple):
    """Interaction constraints: which columns may be split on along one path.

    A path may use the columns of any one group, or any `most_columns` columns. If `most_columns` is
    0, there is no constraint.
    """

    groups: list[list[int]]
    most_columns: int


def interaction_bits(interactions: Interactions, n_columns: int) -> NDArray[np.uint64]:
    """Return a row of 64-bit words for each group, with a bit for each column."""
    groups = np.zeros((len(interactions.groups), 64 * (n_columns // 64 + 1)), bool)
    for is_in_group, group in zip(groups, interactions.groups, strict=True):
        is_in_group[group] = True
    return np.packbits(groups, axis=1, bitorder="little").view("<u8").astype(np.uint64)


class BoostingContext(NamedTuple):
    """The threads and growers that all rounds of one fit use.

    `grow(grower, seed, gradients, hessians)` grows one tree with one of `growers`.
    """

    team: Team
    growers: list[NewtonGrower]  # one that the whole team shares, or one for each thread
    grow: Callable[[NewtonGrower, int, Floats, Floats | None], GrownArrays]


@contextmanager
def open_boosting_context(
    training: TrainingSet,
    params: TreeParams,
    steps: NewtonParams,
    interactions: Interactions,
    n_at_once: int,
    n_jobs: int | None,
) -> Iterator[BoostingContext]:
    """Bin the table and start the threads.

    `n_at_once` is the number of trees in a round. The trees see only the rows of positive weight.
    """
    engine = load_engine()
    table = engine.Table(training.table)
    tuning = growing.TUNING
    # A node that gets no histogram falls back on sorted indexes, which are slow in boosting.
    tuning = tuning._replace(histogram_bytes=tuning.histogram_bytes * 8)
    chosen = None if training.weights is None else (training.weights > 0).view(np.uint8)
    bits = interaction_bits(interactions, table.n_columns)

    def new_grower(inner_team: Team) -> NewtonGrower:
        grower: NewtonGrower = engine.NewtonGrower(
            columns,
            chosen,
            params,
            bits,
            interactions.most_columns,
            tuning,
            inner_team,
            lambda _n_in_leaves: team.check(),
            table.new_arena(),
        )
        return grower

    def grow(
        grower: NewtonGrower, seed: int, gradients: Floats, hessians: Floats | None
    ) -> GrownArrays:
        def work(thread_id: int) -> None:
            if thread_id:
                grower.help_build_histograms(thread_id)
            else:
                grow_to_completion(
                    grower, table, params._replace(seed=seed), Team(1), copy_indexes=False
                )

        grower.set_derivatives(gradients, hessians, steps)
        inner_team.run(work, inner_team.size, grower.release_helpers)
        return grower.tree_arrays(gradients, hessians)

    with Team(team_size(table.n_values * n_at_once // _WAKING_COST, n_jobs)) as team:
        has_columns = bin_table(engine, table, training, params, team)
        columns = engine.Encoder(table, training.n_categories, 0, 0.0, team).take_bins()
        if has_columns:
            columns.bundle()
        inner_team = Team(1) if 2 * n_at_once > team.size and n_at_once > 1 else team
        n_growers = 1 if inner_team is team else team.size
        yield BoostingContext(team, [new_grower(inner_team) for _ in range(n_growers)], grow)
