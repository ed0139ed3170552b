"""Shapley values of a sum of trees."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fasttree._core.threads import Team, thread_count
from fasttree._core.traversal import Spreader, add_shapley_values, most_columns_on_a_path
from fasttree._model.tree import Floats, Tree

_PART_STEPS = 20_000_000  # of a row through a node at one point, between chances for Ctrl-C
_THREAD_STEPS = 200_000  # fewer are not worth a thread


class Summand(NamedTuple):
    """What one tree adds to a model's outputs."""

    tree: Tree
    weights: Floats  # by node: what a row of unknown value follows
    answers: Floats  # by node and output
    first_output: int = 0

    def expectation(self) -> Floats:
        leaves = self.tree.leaves
        mean: Floats = self.weights[leaves] / self.weights[0] @ self.answers[leaves]
        return mean


@cache
def _quadrature(n_points: int) -> tuple[Floats, Floats]:
    """Gauss's rule on (0, 1), which is exact below twice that degree."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


class Credits:
    """Shapley values by row, column and output, and what they are measured from."""

    def __init__(self, rows: Floats, start: Floats, n_jobs: int | None) -> None:
        self.rows = rows
        self.values = np.zeros((*rows.shape, len(start)))
        self.expected = start.copy()
        self.team = Team(thread_count(n_jobs))

    def add(self, summand: Summand) -> None:
        """The team has to be open."""
        tree, weights, answers, first = summand
        self.expected[first : first + answers.shape[1]] += summand.expectation()
        if tree.node_count == 1:
            return
        left_shares = weights[tree.splits + 1] / weights[tree.splits]
        spreader = Spreader(tree.arrays, tree.n_features, left_shares, answers)
        rule = _quadrature((most_columns_on_a_path(spreader) + 1) // 2)
        n_rows, steps = len(self.rows), tree.node_count * len(rule[0])
        n_threads = max(min(n_rows * steps // _THREAD_STEPS, self.team.size), 1)
        size = min(-(-n_rows // n_threads), max(_PART_STEPS // steps, 16))

        def add_part(_member: int, start: int) -> None:
            part = slice(start, start + size)
            add_shapley_values(spreader, *rule, self.rows[part], self.values[part], first)

        self.team.map(add_part, range(0, n_rows, size))
