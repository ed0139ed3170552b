"""The scales and sums of a node's rows on all shards, equal bit for bit to a fit in memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasttree._core.train.growing import GrownArrays, load_engine
from fasttree._distributed import queries
from fasttree._distributed.queries import Query, Reply
from fasttree._distributed.shard_set import Routine, in_parallel
from fasttree._distributed.shard_state import ScaleFields
from fasttree._model.tree import Task


class RowRanges(NamedTuple):
    n_rows: int
    whole_weight: int
    heaviest: float
    is_whole: bool  # whether the weights are integers that can count as repeated rows
    lowest: Any  # the lowest target of each output; empty in classification
    highest: Any


def count_classes(task: Task) -> int:
    """Return the largest number of classes of any output, or 0 in regression."""
    return max(task.class_counts, default=0)


class RemoteRows(NamedTuple):
    """The driver's view of the rows in some nodes of one tree. Its methods query the shards."""

    task: Task
    tree: int
    keys: tuple[int, ...]

    @property
    def n_classes(self) -> int:
        return count_classes(self.task)

    def query(self, function: Callable[..., Reply], *arguments: Any) -> Query:
        return Query(function, self.tree, self.keys, arguments)

    def ask(self, function: Callable[..., Reply], *arguments: Any) -> Routine[Reply]:
        return (yield [self.query(function, *arguments)])[0]

    def ranges(self) -> Routine[RowRanges]:
        asked = [queries.weight_range] + [queries.target_range] * (not self.n_classes)
        weights, *targets = yield list(map(self.query, asked))
        (count, total), (heaviest, has_fractions) = weights.sums.tolist(), weights.maxima.tolist()
        is_whole = not has_fractions and (
            total == count or total <= load_engine().LARGEST_WHOLE_WEIGHT
        )
        ends = targets[0].maxima if targets else np.empty(0)
        return RowRanges(count, total, heaviest, is_whole, -ends[::2], ends[1::2])

    def finest_scale(
        self, ranges: RowRanges, whole: bool
    ) -> Routine[tuple[ScaleFields, list[float], bool]]:
        """Return the scale, its origins, and whether any output varies."""
        representatives, is_poisson = None, self.task.criterion == "poisson"
        if not self.n_classes:
            origins = ranges.lowest
            if not (whole or is_poisson):
                origins = -(
                    yield from self.ask(queries.lowest_target_of_heaviest, ranges.heaviest)
                ).maxima
            representatives = np.column_stack([ranges.lowest, ranges.highest, origins])
        n_terms = ranges.whole_weight if whole else ranges.n_rows
        found: tuple[ScaleFields, list[float], bool] = load_engine().finest_scale(
            n_terms, ranges.heaviest, whole, self.task.n_outputs, representatives, is_poisson
        )
        return found

    def weight(self, ranges: RowRanges) -> Routine[float]:
        if ranges.is_whole:
            return float(ranges.whole_weight)
        return (yield from self.total(ranges.n_rows, largest=ranges.heaviest))

    def total(
        self, count: int, output: int | None = None, draft: Any = None, largest: float | None = None
    ) -> Routine[float]:
        """Sum the terms of one output's next moment, or the weights if `output` is None."""
        if largest is None:
            largest = (yield from self.ask(queries.largest_term, output, draft)).maxima[0]
        limbs = (yield from self.ask(queries.limbs, output, draft, largest, count)).sums
        return float(load_engine().total_of_limbs(*limbs, largest, count))

    def leaf_of_classes(self, stats: Any, scale: ScaleFields) -> Routine[tuple[GrownArrays, float]]:
        """Return the leaf's statistics, and its weight. `stats` is in `scale`."""
        if not scale["whole"]:
            scale, origins, _ = yield from self.finest_scale((yield from self.ranges()), False)
            words = (yield from self.ask(queries.stats, self.n_classes, scale, origins)).sums
            stats = words.reshape(len(stats), -1)
        weights = np.array(load_engine().class_weights_in(stats, scale))
        return {"spread": weights}, float(weights[: self.n_classes].cumsum()[-1])

    def leaf_of_values(self, is_weighted: bool) -> Routine[tuple[GrownArrays, float]]:
        ranges = yield from self.ranges()
        weight = yield from self.weight(ranges)
        outputs = range(self.task.n_outputs)
        moments = yield from in_parallel(
            self._moments(output, ranges, weight, is_weighted) for output in outputs
        )
        means, residues, impurities = np.array(moments).T
        spread = np.append((impurities / len(means)).cumsum()[-1], residues)
        return {"weight": np.array([weight]), "means": means, "spread": spread}, weight

    def _moments(
        self, output: int, ranges: RowRanges, weight: float, is_weighted: bool
    ) -> Routine[tuple[float, float, float]]:
        lowest, highest = ranges.lowest[output], ranges.highest[output]
        if lowest == highest:
            return lowest + 0.0, 0.0, 0.0
        moments = load_engine().LeafMoments(
            weight, is_weighted, max(-lowest, highest), self.task.criterion == "poisson"
        )
        while not moments.is_done:
            moments.add((yield from self.total(ranges.n_rows, output, moments.draft)))
        finished: tuple[float, float, float] = moments.finish()
        return finished
