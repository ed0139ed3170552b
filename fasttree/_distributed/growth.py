"""Growing one tree from histograms: a batch of nodes at each exchange."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import Grown, Rules
from fasttree._distributed import budget, questions
from fasttree._distributed.grove import Grove, Inquiry, together
from fasttree._distributed.measures import Patch, count_classes
from fasttree._model.tree import Task

Histogram = NDArray[np.int64]


@dataclass(eq=False)
class Sprig:
    """A node on the driver. In the end it has children, or its `arrays` and `weight`."""

    key: int
    sprout: Any  # the engine's node
    path: tuple[int, ...] = ()  # its sides from the root, which sort as its rows would lie
    has_split: bool = False
    is_handed_over: bool = False
    histogram: Histogram | None = None
    children: tuple[Sprig, ...] = ()
    is_leaf: bool = True  # even if it has children, which best-first growth did not get to
    arrays: Grown | None = None
    weight: float = 0.0

    def keys(self) -> tuple[int, ...]:
        """Return those under which the shards hold its rows."""
        return tuple(each.key for each in self.walk(all_splits=True) if not each.children)

    def walk(self, all_splits: bool = False) -> Iterator[Sprig]:
        """In preorder."""
        waiting = [self]
        while waiting:
            yield (sprig := waiting.pop())
            if all_splits or not sprig.is_leaf:
                waiting += sprig.children[::-1]


class Growth:
    """One of `n_at_once` trees that share their exchanges. A subclass opens its root."""

    root: Sprig
    needs_scatter = False  # to search a node

    def __init__(self, grove: Grove, number: int, n_at_once: int, rules: Rules, task: Task) -> None:
        self.grove, self.number, self.rules, self.task = grove, number, rules, task
        self.n_classes = count_classes(task)
        self._n_at_once = n_at_once

    def patch(self, sprig: Sprig) -> Patch:
        return Patch(self.task, self.number, sprig.keys())

    def hands_over(self, sprig: Sprig) -> bool:
        return False

    def settle(self, sprig: Sprig, histogram: Histogram) -> Inquiry[Histogram | None]:
        """Return the histogram to search a node by, or None if it is pure."""
        yield from ()
        return histogram

    def describe(self, sprig: Sprig) -> Inquiry[tuple[Grown, float]]:
        """Return a leaf's statistics, and its weight."""
        raise NotImplementedError

    def grow_below_root(self) -> Inquiry[None]:
        most_splits = self.rules.max_leaf_nodes and self.rules.max_leaf_nodes - 1
        buds = [self.root] if self.root.has_split else []
        while buds:
            size = 2 * self._n_at_once * self.histogram_bytes()
            n_buds = max(1, budget.BUDGET.histogram_bytes // size)
            batch, buds = buds[-n_buds:], buds[:-n_buds]
            yield from together(map(self._expand, batch))
            if most_splits:  # the last split's children need no search
                buds = [each for each in self._best(most_splits - 1)[::-1] if not each.children]
            else:
                buds += [child for bud in batch for child in bud.children if child.has_split]
        for sprig in self._best(most_splits) if most_splits else self.root.walk(all_splits=True):
            if sprig.has_split:
                sprig.is_leaf = False
                self._divide(sprig)
        for sprig in self.root.walk(all_splits=True):
            self._drop_histogram(sprig)
        leaves = [each for each in self.root.walk() if each.is_leaf and not each.is_handed_over]
        yield from together(map(self._finish, leaves))

    def histogram_bytes(self) -> int:
        return int(self.grove.n_bins.sum() * self.root.sprout.tally.nbytes)

    def _best(self, n_splits: int) -> list[Sprig]:
        """Return the splits that best-first growth takes, of those that are known so far.

        Expanding all of them at once takes an exchange for each level, not for each split.
        """
        heap = [(0.0, self.root.path, self.root)] * self.root.has_split
        best: list[Sprig] = []
        while heap and len(best) < n_splits:
            best.append(sprig := heapq.heappop(heap)[2])
            for child in sprig.children:
                if child.has_split:
                    heapq.heappush(heap, (-child.sprout.gain, child.path, child))
        return best

    def _divide(self, sprig: Sprig) -> None:
        if not sprig.children:
            column, sides, sprouts = sprig.sprout.divide()
            keys = self.grove.divide(sprig.key, column, sides)
            path = sprig.path if self.rules.max_leaf_nodes else ()
            sprig.children = tuple(Sprig(keys[i], sprouts[i], (*path, i)) for i in range(2))

    def _expand(self, parent: Sprig) -> Inquiry[None]:
        """Count the smaller child, and give the larger the rest of the parent's histogram."""
        self._divide(parent)
        searched = []
        for child in parent.children:
            if child.sprout.may_split and not child.sprout.is_pure:
                child.is_handed_over = self.hands_over(child)
                searched += [child] * (not child.is_handed_over)
        small, large = sorted(parent.children, key=lambda child: child.sprout.count)
        whole = self._drop_histogram(parent)
        counted = [small] if large in searched and whole is not None else searched
        found, _ = yield from together(
            [together(map(self.count, counted)), together(map(self.scatter, searched))]
        )
        histograms: dict[Sprig, Any] = dict(zip(counted, found, strict=True))
        if large in searched and large not in histograms:
            histograms[large] = whole - histograms[small]
        yield from together(self.search(child, histograms[child]) for child in searched)

    def count(self, sprig: Sprig) -> Inquiry[Histogram]:
        sprout, n_bins = sprig.sprout, self.grove.n_bins
        arguments = self.n_classes, sprout.scale, sprout.origins, n_bins
        histogram: Histogram = (
            yield from self.patch(sprig).ask(questions.histogram, *arguments)
        ).sums
        return histogram

    def weigh(self, sprig: Sprig, histogram: Histogram) -> None:
        """Every column's bins hold all the rows."""
        by_bin = histogram.reshape(self.grove.n_bins.sum(), -1)
        sprig.sprout.weigh(by_bin[: self.grove.n_bins[0]].sum(axis=0))

    def scatter(self, sprig: Sprig) -> Inquiry[None]:
        if self.needs_scatter:
            sprout = sprig.sprout
            arguments = sprout.scale, sprout.origins, sprout.means
            squares, peaks = yield from self.patch(sprig).ask(questions.scatter, *arguments)
            for output, pair in enumerate(peaks.reshape(-1, 2)):
                sprout.add_scatter(output, squares[output], *pair)

    def search(self, sprig: Sprig, counted: Histogram) -> Inquiry[None]:
        histogram = yield from self.settle(sprig, counted)
        sprig.has_split = histogram is not None and sprig.sprout.search(histogram)
        has_room = self.grove.kept_bytes + counted.nbytes <= budget.BUDGET.kept_bytes
        if histogram is not None and sprig.has_split and has_room:
            sprig.histogram = histogram.copy()  # or it would keep its whole exchange
            self.grove.kept_bytes += histogram.nbytes

    def _drop_histogram(self, sprig: Sprig) -> Histogram | None:
        histogram, sprig.histogram = sprig.histogram, None
        self.grove.kept_bytes -= 0 if histogram is None else histogram.nbytes
        return histogram

    def _finish(self, leaf: Sprig) -> Inquiry[None]:
        statistics, leaf.weight = yield from self.describe(leaf)
        leaf.arrays = statistics | {
            "kinds": np.zeros(1, np.uint8),
            "n_rows": np.array([leaf.sprout.count]),
        }

    def harvest(self) -> Grown:
        """Every array is in preorder, so a tree's are its nodes' end to end."""
        sprigs = list(self.root.walk())
        for sprig in reversed(sprigs):
            if not sprig.is_leaf:
                left, right = (child.weight for child in sprig.children)
                sprig.arrays, sprig.weight = sprig.sprout.describe(left > right), left + right
        pieces: dict[str, list[NDArray[Any]]] = {}
        for sprig in sprigs:
            for name, array in (sprig.arrays or {}).items():
                pieces.setdefault(name, []).append(array.ravel())
        return {name: np.concatenate(arrays) for name, arrays in pieces.items()}
