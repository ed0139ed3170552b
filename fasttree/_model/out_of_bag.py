"""Out-of-bag estimates: evaluating each tree on the rows that its bootstrap sample left out."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import swap_columns
from fasttree._core.threads import Team, count_threads
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.bagged import BaggedTrees
from fasttree._model.decisions import prediction_errors
from fasttree._model.prediction import count_rows, float_rows, leaves_of, take_rows
from fasttree._model.samples import BootstrapSampler, TreeSample, checksum_of
from fasttree._model.tree import Floats, Tree

Rows = NDArray[np.intp]

_PART_VALUES = 1 << 20
_ROWS_PER_THREAD = 2_000
# The most that no tree may leave out, as a fraction of a class's weight, or in regression of all.
_MAX_UNSCORED = 0.25
_USUAL_TREES = 100


def check_left_out(
    chances: NDArray[Any] | None, n_draws: int, n_trees: int, labels: NDArray[Any] | None
) -> None:
    """Raise if the weights are so uneven that the heavy rows are in every bootstrap sample.

    The remaining rows would not represent the data. A forest that only has few trees leaves rows
    unscored at random, which is harmless, so the check assumes at least `_USUAL_TREES` trees.
    """
    if chances is None:
        return
    shares = chances / chances.sum(dtype=np.float64)
    unscored = shares * (1 - (1 - shares) ** n_draws) ** max(n_trees, _USUAL_TREES)
    groups = np.zeros((1, len(shares)), np.intp) if labels is None else labels.T
    if any(
        (np.bincount(group, unscored) > _MAX_UNSCORED * np.bincount(group, shares)).any()
        for group in groups
    ):
        raise ValueError(
            "Out-of-bag estimates would be wrong with these weights. A row's weight is its chance "
            "of being drawn, so every tree draws the heavy rows and none can be scored on them. "
            + ("" if labels is None else "Use class_weight='balanced_subsample' to weigh classes. ")
            + "You can lower max_samples, or score the forest on held-out rows."
        )


def _for_each_tree[Result](
    ensemble: BaggedTrees,
    targets: NDArray[Any],
    work: Callable[[Tree, TreeSample, Rows], Result],
    n_jobs: int | None,
) -> Iterator[Result]:
    """Call `work` on the out-of-bag rows of each tree grown on this data, and yield in order."""
    fingerprint = len(targets), checksum_of(targets)
    pairs = [
        (tree, sample)
        for tree, sample in zip(ensemble.trees, ensemble.samples, strict=True)
        if sample is not None and sample.n_draws and sample.source.is_of(*fingerprint)
    ]
    if not pairs:
        raise ValueError(
            "No tree of this forest was grown on a bootstrap of these rows. Fit it with "
            "bootstrap=True, and pass the X and y of fit, in the same order."
        )
    last = pairs[-1][1]
    labels = targets if ensemble.trees[0].class_counts else None
    check_left_out(last.source.chances, last.n_draws, len(pairs), labels)
    redraw = BootstrapSampler([sample for _, sample in pairs])
    results: dict[int, Result] = {}

    def run(_thread: int, number: int) -> None:
        tree, sample = pairs[number]
        results[number] = work(tree.scratch(), sample, np.flatnonzero(redraw(sample) == 0))

    with Team(count_threads(len(targets) // _ROWS_PER_THREAD + 1, n_jobs)) as team:
        for first in range(0, len(pairs), 4 * team.size):
            numbers = range(first, min(first + 4 * team.size, len(pairs)))
            team.map(run, numbers)
            yield from map(results.pop, numbers)


def out_of_bag_means(
    ensemble: BaggedTrees, table: Blocks | SparseRows, targets: NDArray[Any], n_jobs: int | None
) -> Floats:
    """Return each row's mean `leaf_values` over the trees that left it out, or NaN if none did."""
    shrink = 2.0 ** -len(ensemble.trees).bit_length()  # so that no sum overflows

    def predict(tree: Tree, _: TreeSample, rows: Rows) -> tuple[Rows, Floats]:
        leaves = tree.leaf_indices[leaves_of(tree.predictor, table, rows)]
        return rows, (tree.leaf_values() * shrink).take(leaves, axis=0)

    first = ensemble.trees[0]
    sums = np.zeros((len(targets), first.n_outputs * first.max_n_classes))
    counts = np.zeros(len(targets))
    for rows, values in _for_each_tree(ensemble, targets, predict, n_jobs):
        sums[rows] = sums.take(rows, axis=0) + values
        counts[rows] += shrink
    return sums / np.where(counts, counts, np.nan)[:, np.newaxis]


def permutation_importances(
    ensemble: BaggedTrees, table: Blocks | SparseRows, targets: NDArray[Any], n_jobs: int | None
) -> Floats:
    """Return the mean increase in a tree's out-of-bag loss when each column is shuffled."""
    n_columns = ensemble.trees[0].n_features

    def loss_increases(tree: Tree, sample: TreeSample, rows: Rows) -> Floats | None:
        chances = sample.source.chances
        weights = np.ones(count_rows(table)) if chances is None else chances.astype(np.float64)
        rows = rows[weights[rows] > 0]
        donors = np.random.default_rng(sample.seed).permutation(rows)
        width = tree.max_depth if isinstance(table, SparseRows) else n_columns
        step, totals = max(_PART_VALUES // (width + 1), 1), np.zeros(n_columns)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            numbers, columns, leaves = swap_columns(
                tree.predictor,
                _kernel_rows(table, part),
                _kernel_rows(table, donors[start : start + step]),
            ).T
            before = _losses(tree, leaves_of(tree.predictor, table, part), targets[part])
            after = _losses(tree, leaves, targets.take(part[numbers], axis=0))
            changes = (after - before[numbers]) * weights[part[numbers]]
            totals += np.bincount(columns, changes, n_columns)
        return totals / weights[rows].sum() if len(rows) else None

    total, n_trees = np.zeros(n_columns), 0
    for each in _for_each_tree(ensemble, targets, loss_increases, n_jobs):
        if each is not None:
            total, n_trees = total + each, n_trees + 1
    if not n_trees:
        raise ValueError("Every tree drew every row. Fit more trees, or lower max_samples.")
    return total / n_trees


def _kernel_rows(table: Blocks | SparseRows, rows: Rows) -> Any:
    """Return some rows as a float matrix or as CSR arrays, which `swap_columns` takes."""
    part = take_rows(table, rows)
    return part if isinstance(part, SparseRows) else float_rows(part, 0, len(rows))


def _losses(tree: Tree, leaves: NDArray[Any], targets: NDArray[Any]) -> Floats:
    """Return each row's error, cost or squared error, as a mean over the outputs."""
    by_node = tree.predicted_classes if tree.class_counts else tree.means
    predicted = by_node.take(leaves, axis=0).reshape(targets.shape)
    losses: Floats = (
        prediction_errors(targets, predicted, tree.task.decision)
        if tree.class_counts
        else (predicted - targets) ** 2
    ).mean(axis=1)
    return losses
