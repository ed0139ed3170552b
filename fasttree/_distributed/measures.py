"""The scales and sums of a node's rows, to the bit as the local grower has them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._distributed import questions
from fasttree._distributed.questions import Answer, Question
from fasttree._distributed.shard_set import Request, together
from fasttree._distributed.work import Scale
from fasttree._model.tree import Task


class Extent(NamedTuple):
    n_rows: int
    whole_weight: int
    heaviest: float
    is_whole: bool  # so that its weights can count as repeats
    lowest: Any  # by output, like the next; empty for classes
    highest: Any


def count_classes(task: Task) -> int:
    """Return the most of any output, as the engine takes it: 0 in regression."""
    return max(task.class_counts, default=0)


class Patch(NamedTuple):
    """The rows of some nodes of one tree."""

    task: Task
    tree: int
    keys: tuple[int, ...]

    @property
    def n_classes(self) -> int:
        return count_classes(self.task)

    def question(self, answer: Callable[..., Answer], *arguments: Any) -> Question:
        return Question(answer, self.tree, self.keys, arguments)

    def ask(self, answer: Callable[..., Answer], *arguments: Any) -> Request[Answer]:
        return (yield [self.question(answer, *arguments)])[0]

    def extent(self) -> Request[Extent]:
        asked = [questions.weight_range] + [questions.target_range] * (not self.n_classes)
        weights, *targets = yield list(map(self.question, asked))
        (count, total), (heaviest, has_fractions) = weights.sums.tolist(), weights.peaks.tolist()
        is_whole = not has_fractions and (
            total == count or total <= load_engine().LARGEST_WHOLE_WEIGHT
        )
        ends = targets[0].peaks if targets else np.empty(0)
        return Extent(count, total, heaviest, is_whole, -ends[::2], ends[1::2])

    def finest_scale(self, extent: Extent, whole: bool) -> Request[tuple[Scale, list[float], bool]]:
        """Return the scale, its origins, and whether any output varies."""
        marks, is_poisson = None, self.task.criterion == "poisson"
        if not self.n_classes:
            origins = extent.lowest
            if not (whole or is_poisson):
                origins = -(
                    yield from self.ask(questions.lowest_of_heaviest, extent.heaviest)
                ).peaks
            marks = np.column_stack([extent.lowest, extent.highest, origins])
        n_terms = extent.whole_weight if whole else extent.n_rows
        found: tuple[Scale, list[float], bool] = load_engine().finest_scale(
            n_terms, extent.heaviest, whole, self.task.n_outputs, marks, is_poisson
        )
        return found

    def weight(self, extent: Extent) -> Request[float]:
        if extent.is_whole:
            return float(extent.whole_weight)
        return (yield from self.total(extent.n_rows, largest=extent.heaviest))

    def total(
        self, count: int, output: int | None = None, draft: Any = None, largest: float | None = None
    ) -> Request[float]:
        """Sum the terms of a moment of an output; or with None, the weights."""
        if largest is None:
            largest = (yield from self.ask(questions.largest_term, output, draft)).peaks[0]
        limbs = (yield from self.ask(questions.limbs, output, draft, largest, count)).sums
        return float(load_engine().total_of_limbs(*limbs, largest, count))

    def leaf_of_classes(self, stats: Any, scale: Scale) -> Request[tuple[GrownArrays, float]]:
        """Return the leaf's statistics, and its weight. `stats` is in that scale."""
        if not scale["whole"]:
            scale, origins, _ = yield from self.finest_scale((yield from self.extent()), False)
            words = (yield from self.ask(questions.stats, self.n_classes, scale, origins)).sums
            stats = words.reshape(len(stats), -1)
        weights = np.array(load_engine().class_weights_in(stats, scale))
        return {"spread": weights}, float(weights[: self.n_classes].cumsum()[-1])

    def leaf_of_values(self, is_weighted: bool) -> Request[tuple[GrownArrays, float]]:
        extent = yield from self.extent()
        weight = yield from self.weight(extent)
        outputs = range(self.task.n_outputs)
        moments = yield from together(
            self._moments(output, extent, weight, is_weighted) for output in outputs
        )
        means, residues, impurities = np.array(moments).T
        spread = np.append((impurities / len(means)).cumsum()[-1], residues)
        return {"weight": np.array([weight]), "means": means, "spread": spread}, weight

    def _moments(
        self, output: int, extent: Extent, weight: float, is_weighted: bool
    ) -> Request[tuple[float, float, float]]:
        lowest, highest = extent.lowest[output], extent.highest[output]
        if lowest == highest:
            return lowest + 0.0, 0.0, 0.0
        moments = load_engine().LeafMoments(
            weight, is_weighted, max(-lowest, highest), self.task.criterion == "poisson"
        )
        while not moments.is_done:
            moments.add((yield from self.total(extent.n_rows, output, moments.draft)))
        finished: tuple[float, float, float] = moments.finish()
        return finished
