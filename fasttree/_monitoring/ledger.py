"""The running counts of one model."""

import threading
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.predict.traversal import Surveyor
from fasttree._inputs.schema import Schema
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks
from fasttree._model.prediction import QUICK_ROWS, answer_in_parts, count_rows, part_rows
from fasttree._model.tree import Tree

Counts = NDArray[np.int64]

LATENCY_BOUNDS = [step * 10**power for power in range(3, 10) for step in (1, 3)]  # nanoseconds


class Tally(NamedTuple):
    """Views of one array of counts."""

    leaves: Counts  # by slot; the last is for all leaves that have none of their own
    depths: Counts
    missing: Counts  # by column, like the next
    unseen: Counts


class Ledger:
    """Leaves and depths are those of one tree. Only its heaviest leaves are told apart."""

    def __init__(self, source: Tree, schema: Schema, most_leaves: int) -> None:
        self.source, self.schema = source, schema
        tree = source.scratch()
        heaviest = np.argsort(-tree.n_rows[tree.leaves], kind="stable")[:most_leaves]
        self.named_leaves = np.sort(tree.leaves[heaviest])
        n_slots = len(self.named_leaves) + 1
        self.has_other_leaves = n_slots <= tree.n_leaves
        self.places = np.full((tree.node_count, 2), n_slots - 1, np.int32)  # among the counts
        self.places[self.named_leaves, 0] = range(n_slots - 1)
        self.places[:, 1] = n_slots + tree.depths
        ends = np.cumsum([n_slots, tree.max_depth + 1, schema.n_columns, schema.n_columns]).tolist()
        self._parts = list(map(slice, [0, *ends[:-1]], ends, strict=True))
        self._surveyor = Surveyor(source.router, self.places, ends[1])
        self._lock = threading.Lock()
        self._counts = self.blank()
        self._latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self._total_time = self._last_time = 0

    def blank(self) -> Counts:
        return np.zeros(self._parts[-1].stop, np.int64)

    def tally(self, counts: Counts) -> Tally:
        return Tally(*(counts[part] for part in self._parts))

    def survey(
        self, table: Blocks | SparseRows, answers: Any, counts: Counts, n_jobs: int | None
    ) -> NDArray[Any]:
        """Do as `answer_table` does, and add the rows' leaves, depths and holes to the counts."""
        router, by_part = self.source.router, []

        def answer(rows: Any) -> Any:
            if not isinstance(rows, SparseRows):
                by_part.append(own := self.blank())
                return self._surveyor.answer(rows, answers, own)
            leaves = router.answer_sparse(*rows, None)
            holes = self._parts[2].start + rows.indices[np.isnan(rows.data)]
            by_part.append(np.bincount(np.append(self.places[leaves], holes), None, len(counts)))
            return leaves if answers is None else answers[leaves]

        # The parts are first tried on one row, for the shape of an answer.
        step, useful_threads = part_rows(router, table), count_rows(table) // QUICK_ROWS
        found = answer_in_parts(table, answer, step, useful_threads, n_jobs)
        counts += sum(by_part[len(by_part) > 1 :])
        return found

    def add(self, counts: Counts, nanoseconds: int) -> None:
        with self._lock:
            self._counts += counts
            self._latencies[bisect_left(LATENCY_BOUNDS, nanoseconds)] += 1
            self._total_time += nanoseconds
            self._last_time = nanoseconds

    def snapshot(self) -> tuple[Tally, list[int], int, int]:
        """Return the counts, the calls by latency, their total time, and that of the last."""
        with self._lock:
            tally = self.tally(self._counts.copy())
            return tally, list(self._latencies), self._total_time, self._last_time
