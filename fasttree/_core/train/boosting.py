"""Growing one tree after another on a table that is binned once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.growing import (
    Grown,
    Rules,
    TrainingSet,
    grow_whole,
    load_engine,
    team_size,
)

if TYPE_CHECKING:
    from fasttree._core.train.portable import Booster

Floats = NDArray[np.float64]

_BUNDLED_VALUES = 1 << 27  # a larger table is not worth two more bytes a value
_WAKING_COST = 12  # threads are woken for each round, and so need this many times the usual work


class Steps(NamedTuple):
    """What limits a leaf's Newton step."""

    l2: float
    max_step: float
    min_hessian: float


class Interactions(NamedTuple):
    """A path may hold the columns of any one group, or any `most_columns`; all, if that is 0."""

    groups: list[list[int]]
    most_columns: int


def interaction_bits(interactions: Interactions, n_columns: int) -> NDArray[np.uint64]:
    groups = np.zeros((len(interactions.groups), 64 * (n_columns // 64 + 1)), bool)
    for members, group in zip(groups, interactions.groups, strict=True):
        members[group] = True
    return np.packbits(groups, axis=1, bitorder="little").view("<u8").astype(np.uint64)


class Nursery(NamedTuple):
    """`grow` takes one of the boosters, a seed, and each row's gradient and hessian."""

    team: Team
    boosters: list[Booster]  # one for the whole team, or one for each member
    grow: Callable[[Booster, int, Floats, Floats | None], Grown]


@contextmanager
def open_nursery(
    training: TrainingSet,
    rules: Rules,
    steps: Steps,
    interactions: Interactions,
    n_at_once: int,
    n_jobs: int | None,
) -> Iterator[Nursery]:
    """Trees see the rows of positive weight. A round has `n_at_once` of them to grow."""
    engine = load_engine()
    table = engine.Table(training.table)
    tuning = growing.TUNING
    tuning = tuning._replace(histogram_bytes=tuning.histogram_bytes * 8)  # lists are slow here
    chosen = None if training.weights is None else (training.weights > 0).view(np.uint8)
    bits = interaction_bits(interactions, table.n_columns)

    def new_booster(crew: Team) -> Booster:
        booster: Booster = engine.Booster(
            columns,
            np.empty((1, 0)),  # one output, which `load` brings
            None,
            chosen,
            0,
            rules,
            tuning,
            crew,
            lambda _n_settled: team.check(),
            table.new_arena(),
        )
        booster.prepare(bits, interactions.most_columns, tuning.values_per_thread)
        return booster

    def grow(booster: Booster, seed: int, gradients: Floats, hessians: Floats | None) -> Grown:
        def work(member: int) -> None:
            if member:
                booster.help(member)
            else:
                grow_whole(booster, table, rules._replace(seed=seed), Team(1), copy_lists=False)

        booster.load(gradients, hessians, steps)
        crew.run(work, crew.size, booster.dismiss)
        return booster.pick(gradients, hessians)

    with Team(team_size(table.n_values * n_at_once // _WAKING_COST, n_jobs)) as team:
        engine.Binner(table, training.n_levels, training.weights, rules.max_bins, team).bin()
        columns = engine.Encoder(table, training.n_levels, 0, 0.0, team).take_bins()
        if table.n_values <= _BUNDLED_VALUES:
            columns.bundle()
        crew = Team(1) if 2 * n_at_once > team.size and n_at_once > 1 else team
        n_boosters = 1 if crew is team else team.size
        yield Nursery(team, [new_booster(crew) for _ in range(n_boosters)], grow)
