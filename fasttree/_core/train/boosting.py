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

_WAKING_COST = 2  # threads are woken every round, so each needs this many times the usual work


class NewtonParams(NamedTuple):
    """The regularisation of the Newton step that gives a leaf its value."""

    l1: float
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


class NewtonJob(NamedTuple):
    """One tree of a round."""

    seed: int
    cells: NDArray[np.int64]  # by row, from `store_derivatives`; they are overwritten
    largest: float  # the largest magnitude of a gradient
    total: float | None  # the sum of the hessians, or None if each is 1
    chosen: NDArray[np.uint8] | None  # 0 for each row that the tree does not see
    keeps_rows: bool  # also return "rows": the rows that the tree saw, ordered by leaf
    # Receives each row's leaf, or the number of leaves if the tree did not see the row.
    leaves: NDArray[np.uint8 | np.int32]


class BoostingContext(NamedTuple):
    """The threads that all rounds of one fit use, and `grow(thread_id, job)` for one tree."""

    team: Team
    tree_team: Team  # the threads that take a tree each; only one if the team shares every tree
    grow: Callable[[int, NewtonJob], GrownArrays]
    max_leaves: int


@contextmanager
def open_boosting_context(
    training: TrainingSet,
    params: TreeParams,
    steps: NewtonParams,
    interactions: Interactions,
    n_at_once: int,
    n_jobs: int | None,
) -> Iterator[BoostingContext]:
    """Bin the table and start the threads. `n_at_once` is the number of trees in a round."""
    engine = load_engine()
    table = engine.Table(training.table)
    tuning = growing.TUNING
    # A node that gets no histogram falls back on sorted indexes, which are slow in boosting.
    tuning = tuning._replace(histogram_bytes=tuning.histogram_bytes * 8)
    bits = interaction_bits(interactions, table.n_columns)

    def new_grower(inner_team: Team) -> NewtonGrower:
        grower: NewtonGrower = engine.NewtonGrower(
            columns,
            params,
            bits,
            interactions.most_columns,
            tuning,
            inner_team,
            lambda _n_in_leaves: team.check(),
            table.new_arena(),
        )
        return grower

    def grow(owner: int, job: NewtonJob) -> GrownArrays:
        grower, seeded = growers[owner], params._replace(seed=job.seed)
        grown: GrownArrays = {}

        def work(thread_id: int) -> None:
            if thread_id:
                grower.help_grow(thread_id)
            else:
                grower.start_tree(job.cells, job.chosen, job.largest, job.total, steps)
                grow_to_completion(grower, table, seeded, Team(1), copy_indexes=False)
                grown.update(grower.tree_arrays(job.leaves))

        grower.reset()
        inner_team.run(work, inner_team.size, grower.release_helpers)
        return grown | {"rows": grower.rows_by_leaf()} if job.keeps_rows else grown

    with Team(team_size(table.n_values * n_at_once // _WAKING_COST, n_jobs)) as team:
        has_columns = bin_table(engine, table, training, params, team)
        if table.sparse:
            columns = engine.encode_sparse_bins(table)
        else:
            columns = engine.Encoder(table, training.n_categories, 0, 0.0, team).take_bins()
        if has_columns:
            columns.bundle()
        # Threads cannot share the histograms of a sparse table.
        shares_trees = (n_at_once == 1 or 2 * n_at_once <= team.size) and not table.sparse
        inner_team = team if shares_trees else Team(1)
        tree_team = Team(1) if shares_trees or n_at_once == 1 else team
        growers = [new_grower(inner_team) for _ in range(min(tree_team.size, n_at_once))]
        yield BoostingContext(team, tree_team, grow, params.max_leaf_nodes or table.n_rows)
