"""What the driver asks of a node's rows. Over the shards, sums add up and the top peak wins."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._distributed.shards import Shard
from fasttree._distributed.work import Rows, Scale, Work
from fasttree._model.tree import Floats


class Answer(NamedTuple):
    sums: Any = ()  # of integers
    peaks: Any = ()


class Question(NamedTuple):
    answer: Callable[..., Answer]  # takes the rows, and then the arguments
    tree: int
    keys: tuple[int, ...]
    arguments: tuple[Any, ...]


class Sheet(NamedTuple):
    """Answers end to end, which travel and merge as three arrays."""

    sums: NDArray[np.int64]
    peaks: Floats
    ends: NDArray[np.intp]  # by answer, in those two

    def answers(self) -> list[Answer]:
        sums, peaks = (np.split(self[field], self.ends[:-1, field]) for field in range(2))
        return list(map(Answer, sums, peaks, strict=True))


def answer_all(shard: Shard, work: Work, questions: Sequence[Question]) -> Sheet:
    sums, peaks = [], []
    rows, last = None, None
    for answer, tree, keys, arguments in questions:
        if (tree, keys) != last:
            rows, last = Rows(shard, work, tree, keys), (tree, keys)
        given = answer(rows, *arguments)
        sums.append(np.asarray(given.sums, np.int64).ravel())
        peaks.append(np.asarray(given.peaks, np.float64).ravel())
    ends = np.cumsum([(len(a), len(b)) for a, b in zip(sums, peaks, strict=True)], axis=0)
    return Sheet(np.concatenate(sums), np.concatenate(peaks), ends)


def merge_sheets(first: Sheet, *others: Sheet) -> Sheet:
    sums, peaks = first.sums, first.peaks
    for other in others:
        sums, peaks = sums + other.sums, np.maximum(peaks, other.peaks)
    return Sheet(sums, peaks, first.ends)


def weight_range(rows: Rows) -> Answer:
    """The rows and their whole weights; the heaviest, and whether any is not whole."""
    weights, count = rows.weights, len(rows.index)
    if weights is None:
        return Answer([count, count], [1, False])
    whole = np.minimum(weights, 2 * load_engine().LARGEST_WHOLE_WEIGHT).round()
    return Answer([count, whole.sum()], [weights.max(initial=0), (whole != weights).any()])


def target_range(rows: Rows) -> Answer:
    """By output: the lowest target, negated, and the highest."""
    return Answer(peaks=[[-y.min(initial=np.inf), y.max(initial=-np.inf)] for y in rows.targets])


def lowest_of_heaviest(rows: Rows, heaviest: float) -> Answer:
    """By output, negated."""
    is_heavy = rows.weights == heaviest
    return Answer(peaks=[-y.min(initial=np.inf, where=is_heavy) for y in rows.targets])


def stats(rows: Rows, n_classes: int, scale: Scale, origins: Sequence[float]) -> Answer:
    return Answer(
        [each.sum_by_group(None, 1) for each in rows.reporters(n_classes, scale, origins)]
    )


def histogram(
    rows: Rows, n_classes: int, scale: Scale, origins: Sequence[float], n_bins: NDArray[np.int32]
) -> Answer:
    """By bin of each column, output and class."""
    ends, by_output = n_bins.cumsum(), []
    for reporter in rows.reporters(n_classes, scale, origins):
        by_output.append(bins := reporter.build_histogram(n_bins))
        for column, codes in rows.shard.wide.items():
            first = ends[column] - n_bins[column]
            bins[first : ends[column]] = reporter.sum_by_group(rows.take(codes), n_bins[column])
    return Answer(by_output[0] if len(by_output) == 1 else np.stack(by_output, axis=1))


def scatter(rows: Rows, scale: Scale, origins: Sequence[float], means: Sequence[float]) -> Answer:
    pairs = zip(rows.reporters(0, scale, origins), means, strict=True)
    found = [reporter.deviations(mean) for reporter, mean in pairs]
    return Answer([each[0] for each in found], [each[1:] for each in found])


def _terms(rows: Rows, output: int | None, draft: Any) -> Any:
    """Those of a moment of an output; with None, the weights."""
    if output is None:
        return rows.weights
    return load_engine().terms_of_moment(draft, rows.targets[output], rows.weights)


def largest_term(rows: Rows, output: int | None, draft: Any) -> Answer:
    return Answer(peaks=np.abs(_terms(rows, output, draft)).max(initial=0))


def limbs(rows: Rows, output: int | None, draft: Any, largest: float, n_terms: int) -> Answer:
    return Answer(load_engine().limbs_of(_terms(rows, output, draft), largest, n_terms))


def by_partition(shard: Shard, n_partitions: int, measure: Callable[[int, slice], Any]) -> Floats:
    """Return peaks that merge into a row for each partition. An empty one's stays -infinity."""
    measured = [measure(place, span) for place, (_, span) in enumerate(shard.spans())]
    peaks = np.full((n_partitions, np.size(measured[0])), -np.inf)
    peaks[[part.number for part in shard.parts]] = np.reshape(measured, (len(measured), -1))
    return peaks
