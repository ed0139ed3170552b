"""Growing the trees of a forest, each on its own sample, from columns that are encoded once."""

from collections.abc import Callable
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from fasttree._core.train.growing import GrownArrays, TreeJob, grow_trees
from fasttree._core.tree.packing import narrowed
from fasttree._estimators.models import FitData
from fasttree._estimators.progress import progress
from fasttree._estimators.tree_params import draw_seed
from fasttree._inputs.errors import warn
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.arrays import pack
from fasttree._model.out_of_bag import check_left_out
from fasttree._model.pruning import prune
from fasttree._model.samples import MAX_DRAWS, SampleSource, TreeSample, checksum_of
from fasttree._model.tree import Task, Tree

_FEW_DRAWS = 10  # a float `max_samples` that gives fewer rows always causes a warning


def grow_forest(
    forest: Any, fit_data: FitData, earlier: list[TreeSample | None]
) -> list[tuple[Tree, TreeSample]]:
    """Grow the trees that the forest still needs to reach `n_estimators`.

    `earlier` has the sample of each tree that a warm start keeps.
    """
    training = fit_data.training
    source = _sample_source(forest, fit_data, earlier)
    n_draws = 0
    if forest.bootstrap:
        n_draws = count_draws(forest.max_samples, training.weights, source.n_rows)
    if forest.oob_score:
        labels = training.targets if fit_data.classes else None
        check_left_out(source.chances, n_draws, int(forest.n_estimators), labels)
    draw = source.drawer()
    balances = n_draws and getattr(forest, "class_weight", None) == "balanced_subsample"
    seeds = member_seeds(forest, len(earlier))

    def weigh(seed: int) -> Weights | None:
        weights = draw(seed, n_draws) if n_draws else copy(training.weights)
        if balances:
            return weigh_classes("balanced", fit_data.classes, training.targets, weights)  # type: ignore[arg-type]
        return weights

    def grow_one(number: int, grow: Callable[[TreeJob], GrownArrays]) -> tuple[Tree, TreeSample]:
        sample = TreeSample(source, seeds[number], n_draws)
        params = fit_data.params._replace(seed=sample.seed)
        grown = grow(TreeJob(params, weigh(sample.seed), keeps_rows=source.targets is not None))
        if (rows := grown.pop("rows", None)) is not None:
            weights = weigh(sample.seed)
            kept = np.ones(len(rows)) if weights is None else weights[rows]
            sample = sample._replace(rows=narrowed(rows), weights=narrowed(kept))
        tree = finish_member(forest, grown, fit_data.task)
        advance(1)
        return tree, sample

    shared = training._replace(weights=None) if n_draws and not balances else training
    with progress(forest.verbose, len(seeds), "tree") as advance:
        return grow_trees(shared, fit_data.params, len(seeds), grow_one, forest.n_jobs)


def member_seeds(forest: Any, n_earlier: int) -> list[int]:
    """Return a seed for each tree after the first `n_earlier`.

    A tree's seed does not depend on `n_estimators`, so warm starts give the trees of a single fit.
    """
    sequence = np.random.SeedSequence(draw_seed(forest.random_state, is_random=True))
    return list(sequence.generate_state(int(forest.n_estimators))[n_earlier:].tolist())


def finish_member(forest: Any, grown: GrownArrays, task: Task) -> Tree:
    """Pack and prune one of the forest's trees."""
    tree = prune(Tree(pack(grown), task), float(forest.ccp_alpha))
    return Tree(tree.arrays, task)  # a new Tree drops the arrays that pruning cached


def _sample_source(
    forest: Any, fit_data: FitData, earlier: list[TreeSample | None]
) -> SampleSource:
    """Describe the training rows. On unchanged rows, share the earlier trees' description."""
    targets, weights = fit_data.training.targets, fit_data.training.weights
    source = SampleSource(
        len(targets),
        checksum_of(targets),
        narrowed(weights.copy()) if forest.bootstrap and weights is not None else None,
        targets.astype(np.float64) if getattr(forest, "keep_targets", False) else None,
    )
    last = earlier[-1] if earlier else None
    return last.source if last and last.source.equals(source) else source


def count_draws(max_samples: Any, weights: Weights | None, n_rows: int) -> int:
    """Return the number of rows that each bootstrap draws."""
    if max_samples is None:
        return n_rows
    total = n_rows if weights is None else float(weights.sum())
    wanted = int(max_samples) if isinstance(max_samples, Integral) else float(max_samples) * total
    if wanted > max(MAX_DRAWS, n_rows):
        raise ValueError(
            f"max_samples={max_samples} asks each tree to draw {wanted:.3g} rows, but the limit "
            f"is {max(MAX_DRAWS, n_rows):,}. A float is a fraction of the total sample weight. "
            "Pass a number of rows within the limit, as an int."
        )
    n_draws = max(int(wanted), 1)
    if not isinstance(max_samples, Integral) and n_draws < max(_FEW_DRAWS, n_rows ** (1 / 3)):
        warn(
            f"max_samples={max_samples} gives each tree only {n_draws} row(s). A float is a "
            f"fraction of the total sample weight, which is {total:g}. To draw more rows, pass "
            "their number as an int."
        )
    return n_draws
