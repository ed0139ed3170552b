"""Lookahead: searching for a better small tree than greedy growth finds.

At each node, a few candidate splits are tried. Each is completed greedily, well past the
node's budget of leaves, and then pruned exactly to that budget. The best completion gives the node
its split and each child its budget, and the search goes on in the children.

A child starts with its part of that completion, and gives it up only for a lower loss. The root
starts with the greedy tree, so the result never loses more than that. At the end, each
threshold is moved to where the finished tree loses least.
"""

import math
from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team
from fasttree._core.train.growing import GrownArrays, TreeJob
from fasttree._core.train.settings import ForcedSplit, TreeParams
from fasttree._core.tree.budgets import divide_budget
from fasttree._model.arrays import pack
from fasttree._model.forced import ForcedSplits, split_at, subtree_of, with_child
from fasttree._model.losses import training_losses
from fasttree._model.routed_rows import LabelledRows
from fasttree._model.thresholds import ThresholdSearch
from fasttree._model.tree import LEAF, Floats, Task, Tree

MAX_LEAVES = 1024
MAX_DEPTH = 10

# A candidate's tree grows to three times its budget of leaves, but to at most this many above it.
_MAX_EXTRA_LEAVES = 32
_TIE_WEIGHT = 1e-10  # of the impurity, which decides between equal numbers of errors
_LESS_ROUNDING = 1 - 1e-14  # a factor that lowers a number by more than its rounding error

Rows = NDArray[np.int32]


class Completion(NamedTuple):
    """A tree that was grown on the rows of one node, with its best subtree within a budget."""

    tree: Tree
    rows: Rows  # leaf after leaf
    losses: Floats  # by node, as a leaf
    n_leaves: NDArray[np.intp]  # by node, in the best subtree; 0 if it does not have the node
    loss: float


class PendingNode(NamedTuple):
    """A node whose split is still to be chosen, and the best subtree that is known for it."""

    completion: Completion
    node: int  # in the completion's tree
    depth: int
    budget: int
    by_user: ForcedSplits  # the splits that the user has forced, from this node down

    @property
    def subtree(self) -> slice:
        return slice(self.node, self.completion.tree.ends[self.node])

    def rows(self) -> Rows:
        tree = self.completion.tree
        start = int(tree.arrays.n_rows[: tree.leaf_indices[self.node]].sum(dtype=np.intp))
        return self.completion.rows[start : start + tree.n_node_samples[self.node]]

    def loss(self) -> float:
        is_leaf = self.completion.n_leaves[self.subtree] == 1
        return float(self.completion.losses[self.subtree][is_leaf].sum())


class Lookahead:
    """The search for the tree of one job. `grow` grows greedy trees on the encoded `data`."""

    def __init__(
        self,
        grow: Callable[[TreeJob], GrownArrays],
        job: TreeJob,
        data: LabelledRows,
        task: Task,
        n_candidates: int,
    ) -> None:
        self._grow, self._job, self._data, self._task = grow, job, data, task
        self._n_candidates = n_candidates
        self._total_weight = float(data.weights.sum())
        highest_cost = 1.0 if task.decision is None else float(task.decision.losses.max())
        self._tie_weight = _TIE_WEIGHT * (highest_cost or 1.0)  # costs may have any unit
        self._limits_leaves = (job.params.max_leaf_nodes or math.inf) < self._full_leaves(0)
        self._budget = min(job.params.max_leaf_nodes or MAX_LEAVES, self._full_leaves(0))

    def _full_leaves(self, depth: int) -> int:
        """Return the most leaves that the limit on depth allows below a node."""
        return 1 << min(self._job.params.max_depth - depth, MAX_DEPTH + 1)

    def grow(self, team: Team, on_progress: Callable[[int], object]) -> GrownArrays:
        """Return the tree. `on_progress` gets the number of rows of each leaf that is reached."""
        splits = self._choose_splits(team, on_progress)
        grown = self._grow_only(splits)
        tree = Tree(pack(grown), self._task)
        # With bins, a threshold must lie between two of them. If a user's split cannot be made,
        # the tree lacks it, which the caller reports.
        if self._job.params.max_bins is not None or tree.n_leaves <= len(splits):
            return grown
        thresholds = ThresholdSearch(tree, self._data, self._job.params).best_thresholds()
        if np.array_equal(thresholds, tree.arrays.threshold, equal_nan=True):
            return grown
        for index, node in enumerate(tree.splits.tolist()):
            if not splits[index].by_user:
                missing_left = bool(tree.missing_go_to_left[node])
                moved = {"threshold": thresholds[index], "missing_left": missing_left}
                splits[index] = splits[index]._replace(**moved)
        return self._grow_only(splits)

    def _grow_only(self, splits: list[ForcedSplit]) -> GrownArrays:
        never = len(self._data.targets) + 1
        params = self._job.params._replace(forced=tuple(splits), min_samples_split=never)
        return self._grow(self._job._replace(params=params, weights=copy(self._job.weights)))

    def _choose_splits(self, team: Team, on_progress: Callable[[int], object]) -> list[ForcedSplit]:
        """Return the splits of the tree, in preorder."""
        params, budget = self._job.params, self._budget
        greedy = self._complete(self._job._replace(params=self._overgrown(0, budget)), budget)
        chosen: list[ForcedSplit] = []
        waiting = [(PendingNode(greedy, 0, 0, budget, params.forced), -1, "")]
        while waiting:
            pending, parent, side = waiting.pop()
            completion, node, depth, _, by_user = self._improve(pending, team)
            tree = completion.tree
            if completion.n_leaves[node] <= 1:
                on_progress(int(tree.n_node_samples[node]))
                continue
            if parent >= 0:
                chosen[parent] = with_child(chosen[parent], side, len(chosen))
            for side, child in ("right", int(tree.right[node])), ("left", node + 1):
                forced = subtree_of(by_user, getattr(by_user[0], side)) if by_user else ()
                budget = int(completion.n_leaves[child])
                if not self._limits_leaves:
                    budget = self._full_leaves(depth + 1)
                below = PendingNode(completion, child, depth + 1, budget, forced)
                waiting.append((below, len(chosen), side))
            split = by_user[0] if by_user else split_at(tree, node)
            chosen.append(split._replace(left=None, right=None))
        return chosen

    def _overgrown(self, depth: int, budget: int) -> TreeParams:
        """Return the parameters of a completion. It need be no deeper than its budget can reach."""
        params, n_leaves = self._job.params, budget + min(2 * budget, _MAX_EXTRA_LEAVES)
        return params._replace(
            max_depth=min(params.max_depth - depth, budget - 1),
            max_leaf_nodes=n_leaves if self._limits_leaves else None,
        )

    def _complete(self, job: TreeJob, budget: int) -> Completion:
        grown = self._grow(job._replace(weights=copy(job.weights), keeps_rows=True))
        rows = grown.pop("rows")
        tree = Tree(pack(grown), self._task)
        losses = tree.impurity_losses()
        if tree.class_counts:
            losses = training_losses(tree, "error") + self._tie_weight * losses
        losses *= tree.weighted_n_node_samples[0] / self._total_weight
        losses[tree.has_kind("forced")] = math.inf
        loss, n_leaves = divide_budget(tree.right, losses, budget)
        return Completion(tree, rows, losses, n_leaves, loss)

    def _improve(self, pending: PendingNode, team: Team) -> PendingNode:
        """Try the candidates of a node, and return it with the best subtree that is then known."""
        known, node, depth, budget, by_user = pending
        if budget == 1 or by_user or known.tree.right[node] == LEAF:
            return pending
        job = self._job_of(pending)
        candidates = self._candidates(pending, job)
        completions: dict[int, Completion] = {}

        def try_candidate(_thread_id: int, index: int) -> None:
            params = job.params._replace(forced=(candidates[index],))
            completions[index] = self._complete(job._replace(params=params), budget)

        team.map(try_candidate, range(len(candidates)))
        least = pending.loss()
        for _, completion in sorted(completions.items()):
            if completion.loss < least * _LESS_ROUNDING:
                pending, least = PendingNode(completion, 0, depth, budget, ()), completion.loss
        return pending

    def _job_of(self, pending: PendingNode) -> TreeJob:
        """Return the job that grows a completion on a node's rows."""
        chosen = np.zeros(len(self._data.targets), np.uint8)
        chosen[pending.rows()] = 1
        params = self._overgrown(pending.depth, pending.budget)
        # The least weight of a leaf stays the same, and must not be rounded up.
        weight = pending.completion.tree.weighted_n_node_samples[pending.node]
        fraction = params.min_weight_fraction_leaf * _LESS_ROUNDING * (self._total_weight / weight)
        params = params._replace(min_weight_fraction_leaf=fraction, forced=())
        return self._job._replace(params=params, chosen=chosen)

    def _candidates(self, pending: PendingNode, job: TreeJob) -> list[ForcedSplit]:
        """Return the best split of the best features, and the best splits further down.

        A split that the limits allow further down is allowed here too, as its sides only grow.
        """
        tree, subtree = pending.completion.tree, pending.subtree
        falls = tree.falls(tree.impurity_losses())[subtree]
        falls[0] = 0
        below = subtree.start + np.argsort(-falls, kind="stable")[: np.count_nonzero(falls > 0)]
        # A node with a small share of the leaves has less to gain, and tries fewer candidates.
        share = 1.5 * pending.budget / self._budget
        n_candidates = min(int(self._n_candidates * share) + 2, self._n_candidates)
        n_below = min(3 * n_candidates // 4, pending.budget // 2)
        splits = dict.fromkeys(split_at(tree, node) for node in below[:n_below].tolist())
        gains = self._grow(job._replace(weights=copy(job.weights), only_gains=True))["gains"]
        columns = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains >= 0)]
        if pending.depth == 0 or pending.budget == 2:
            columns = columns[1:]  # the first would give the known subtree again
        return [*map(ForcedSplit, columns[: n_candidates - len(splits)].tolist()), *splits]
