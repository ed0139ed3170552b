"""Classification and regression trees on shards."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasttree._core.threads import Team
from fasttree._core.train import growing
from fasttree._core.train.growing import Census, Graft, Grown, Rules, load_engine
from fasttree._distributed import budget
from fasttree._distributed.grove import Grove, Inquiry, together
from fasttree._distributed.growth import Growth, Histogram, Sprig
from fasttree._distributed.measures import Extent, Patch, count_classes
from fasttree._distributed.opening import Opening
from fasttree._distributed.subtrees import Order, grow_subtrees
from fasttree._distributed.work import plant
from fasttree._estimators.trees import DecisionTree
from fasttree._model.tree import Task

_ROWS_PER_SPLIT = 8  # about, in a tree that is grown to its end


def fit_tree(tree: DecisionTree, opening: Opening) -> None:
    grove, outline = opening.open_grove(), opening.outline
    grove.do(plant, n_trees=1)
    (grown,) = grow_trees(grove, [outline.rules], outline.task, opening.is_weighted)
    tree._adopt_grown(outline, grown)


def grow_trees(grove: Grove, rules: Sequence[Rules], task: Task, is_weighted: bool) -> list[Grown]:
    """Grow a tree from each root that the shards have."""
    trees = [
        CartGrowth(grove, number, len(rules), own, task, is_weighted)
        for number, own in enumerate(rules)
    ]
    grove.pursue(together(tree.grow() for tree in trees))
    handed = [(tree, sprig) for tree in trees for sprig in tree.root.walk() if sprig.is_handed_over]
    subtrees = grow_subtrees(grove, [tree.order(sprig) for tree, sprig in handed])
    for (_, sprig), (arrays, weight) in zip(handed, subtrees, strict=True):
        sprig.arrays, sprig.weight = arrays, weight
    return [tree.harvest() for tree in trees]


def new_planner(
    grove: Grove, rules: Rules, task: Task, census: Census | None, is_weighted: bool
) -> Any:
    engine, binning, team = load_engine(), grove.binning, Team(1)
    codes = np.zeros((1, task.n_features), np.uint8)
    table = engine.Table([codes])
    table.take_codes(codes, binning)
    columns = engine.Encoder(table, binning.n_levels, 0, 0.0, team).take_bins(all_columns=True)
    n_classes = count_classes(task)
    return engine.Planner(
        columns,
        np.zeros((task.n_outputs, 1), np.uint32 if n_classes else np.float64),
        np.ones(1) if is_weighted else None,
        None,
        n_classes,
        rules,
        growing.TUNING._replace(histogram_bytes=0),
        team,
        int,  # as a check-in, which has nothing to do
        table.memory,
        census,
    )


class CartGrowth(Growth):
    _census: Census

    def __init__(
        self, grove: Grove, number: int, n_at_once: int, rules: Rules, task: Task, is_weighted: bool
    ) -> None:
        super().__init__(grove, number, n_at_once, rules, task)
        self.needs_scatter = not task.class_counts
        self._is_weighted = is_weighted
        self._row_bytes = task.n_features + 8 * (task.n_outputs + is_weighted)

    def grow(self) -> Inquiry[None]:
        patch = Patch(self.task, self.number, (self.number,))
        extent = yield from patch.extent()
        scale, origins, varies = yield from patch.finest_scale(extent, extent.is_whole)
        self._census = Census((yield from patch.weight(extent)), scale)
        planner = new_planner(self.grove, self.rules, self.task, self._census, self._is_weighted)
        self.root = root = Sprig(self.number, planner.root(self.rules.seed, extent.n_rows))
        root.is_handed_over = self.hands_over(root)
        if not root.is_handed_over:
            root.sprout.rescale(scale, origins)
            histogram = yield from self._recount(root)
            if varies and root.sprout.may_split:
                yield from self.search(root, histogram)
        yield from self.grow_below_root()

    def hands_over(self, sprig: Sprig) -> bool:
        """Compare the bytes of a node's rows with those of the histograms below it.

        Best-first growth has to know the gains below a node, so it keeps all but a root.
        """
        rules, sprout = self.rules, sprig.sprout
        if rules.max_leaf_nodes and sprout.depth:
            return False
        n_splits = min(
            sprout.count / max(_ROWS_PER_SPLIT, rules.min_samples_leaf) + 1,
            2.0 ** min(rules.max_depth - sprout.depth - 1, 32),
            rules.max_leaf_nodes or math.inf,
        )
        histograms = n_splits * self.histogram_bytes() * len(self.grove.shards)
        return bool(sprout.count * self._row_bytes <= min(histograms, budget.BUDGET.parcel_bytes))

    def order(self, sprig: Sprig) -> Order:
        sprout = sprig.sprout
        graft = Graft(sprout.depth, sprout.bounds, sprout.scale, sprout.origins)
        return Order(
            self.number,
            sprig.key,
            sprout.count * self._row_bytes,
            self.rules._replace(seed=sprout.seed),
            self.task.class_counts,
            *((self._census, graft) if sprout.depth else (None, None)),
        )

    def settle(self, sprig: Sprig, histogram: Histogram) -> Inquiry[Histogram | None]:
        if sprig is self.root or not sprig.sprout.is_coarse:
            return histogram
        patch = self.patch(sprig)
        extent: Extent = yield from patch.extent()
        scale, origins, varies = yield from patch.finest_scale(extent, sprig.sprout.scale["whole"])
        if not varies:
            return None
        sprig.sprout.rescale(scale, origins)
        return (yield from self._recount(sprig))

    def _recount(self, sprig: Sprig) -> Inquiry[Histogram]:
        histogram = yield from self.count(sprig)
        self.weigh(sprig, histogram)
        yield from self.scatter(sprig)
        return histogram

    def describe(self, sprig: Sprig) -> Inquiry[tuple[Grown, float]]:
        if self.n_classes:
            return self.patch(sprig).leaf_of_classes(sprig.sprout.tally, sprig.sprout.scale)
        return self.patch(sprig).leaf_of_values(self._is_weighted)
