"""The driver's hold on the shards, and the exchanges in which it puts questions to them."""

from collections.abc import Generator, Iterable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._distributed.cluster import Cluster, Held
from fasttree._distributed.questions import Answer, Question, answer_all, merge_sheets
from fasttree._distributed.shards import Binning
from fasttree._distributed.work import Division, Step, Work, advance, divide

type Request[Result] = Generator[list[Question], list[Answer], Result]
"""Work on the driver that stops for answers, so that many can share an exchange."""


def together(requests: Iterable[Request[Any]]) -> Request[list[Any]]:
    waiting: dict[int, tuple[Request[Any], Any]] = {
        number: (request, None) for number, request in enumerate(requests)
    }
    results: list[Any] = [None] * len(waiting)
    while True:
        asked = {}
        for number, (request, answers) in waiting.items():
            try:
                asked[number] = request, request.send(answers)
            except StopIteration as stop:
                results[number] = stop.value
        if not asked:
            return results
        replies = iter((yield [each for _, questions in asked.values() for each in questions]))
        waiting = {
            number: (request, [next(replies) for _ in questions])
            for number, (request, questions) in asked.items()
        }


class ShardSet:
    """Steps wait here until the next exchange, and travel with its questions."""

    def __init__(
        self, cluster: Cluster, shards: list[Held], sizes: list[int], binning: Binning
    ) -> None:
        self.cluster, self.shards, self.binning = cluster, shards, binning
        self.most_rows = max(sizes)  # of a shard
        self.n_bins: NDArray[np.int32] = binning.n_known + np.int32(1)
        self.kept_bytes = 0  # of the histograms on the driver
        self._works: list[Held] = [Work({})] * len(shards)
        self._is_advancing = False  # so the works are tasks that have yet to run
        self._steps: list[Step] = []
        self._divisions: list[Division] = []
        self._keys = count(1 << 32)

    def do(self, step: Any, **arguments: Any) -> None:
        self._close_divisions()
        self._steps.append(partial(step, **arguments))

    def divide(self, key: int, column: int, sides: NDArray[np.uint8]) -> tuple[int, int]:
        """Return the keys of the node's children."""
        children = next(self._keys), next(self._keys)
        self._divisions.append(Division(key, column, sides, children))
        return children

    def pursue[Result](self, request: Request[Result]) -> Result:
        answers: Any = None
        while True:
            try:
                questions = request.send(answers)
            except StopIteration as stop:
                result: Result = stop.value
                return result
            answers = self.ask(questions) if questions else []

    def ask(self, questions: Sequence[Question]) -> list[Answer]:
        cluster = self.cluster
        sheets = [cluster.task(answer_all, *pair, questions) for pair in self.places()]
        answers: list[Answer] = self.run([cluster.merge(merge_sheets, sheets)])[0].answers()
        return answers

    def places(self) -> list[tuple[Held, Held]]:
        """Return each shard and its work after all the steps, for tasks that `run` will fetch."""
        self._close_divisions()
        if self._steps:
            steps, self._steps = self._steps, []
            pairs = zip(self.shards, self._works, strict=True)
            self._works = [self.cluster.task(advance, *pair, steps) for pair in pairs]
            self._is_advancing = True
        return list(zip(self.shards, self._works, strict=True))

    def run(self, fetch: Sequence[Held]) -> list[Any]:
        works, results = self.cluster.run(self._works if self._is_advancing else [], fetch)
        self._works, self._is_advancing = works or self._works, False
        return results

    def _close_divisions(self) -> None:
        if self._divisions:
            self._steps.append(partial(divide, divisions=self._divisions))
            self._divisions = []
