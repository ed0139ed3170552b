"""A slow, plain splitter in exact arithmetic: the authority on what a tree should hold."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest


class Rows:
    """Exact sums over a set of rows."""

    def __init__(self, criterion):
        self.criterion = criterion
        self.count = 0
        self.weight = self.total = self.squares = 0
        self.classes = Counter()

    def add(self, target, weight, sign=1):
        self.count += sign
        self.weight += sign * weight
        if self.criterion == "squared_error":
            self.total += sign * weight * target
            self.squares += sign * weight * target * target
        else:
            self.classes[target] += sign * weight

    @property
    def loss(self):
        """The weight times the impurity."""
        if self.criterion == "squared_error":
            return self.squares - Fraction(self.total**2, self.weight)
        parts = [part for part in self.classes.values() if part]
        if self.criterion == "gini":
            return self.weight - Fraction(sum(part * part for part in parts), self.weight)
        nats = sum(part * Fraction(math.log1p((self.weight - part) / part)) for part in parts)
        return nats / Fraction(math.log(2))


def exact(value):
    return int(value) if value == int(value) else Fraction(value)


class Oracle:
    def __init__(self, model, X, y, weights=None):
        self.model = model
        self.X = np.asarray(X, float)
        self.y = [exact(target) for target in np.asarray(y).tolist()]
        weights = np.ones(len(y)) if weights is None else np.asarray(weights)
        self.weights = [exact(weight) for weight in weights.tolist()]
        self.total_weight = sum(self.weights)
        self.min_weight = Fraction(model.min_weight_fraction_leaf) * self.total_weight

    def sums(self, rows):
        sums = Rows(self.model.criterion)
        for row in rows:
            sums.add(self.y[row], self.weights[row])
        return sums

    def allowed(self, left, right, margin):
        return min(left.count, right.count) >= self.model.min_samples_leaf and min(
            left.weight, right.weight
        ) >= self.min_weight * (1 + Fraction(margin))

    def least_loss(self, rows, column):
        """Try each threshold, with missing values on each side. None if none is allowed."""
        values = self.X[:, column]
        missing = [row for row in rows if np.isnan(values[row])]
        known = sorted((row for row in rows if not np.isnan(values[row])), key=values.__getitem__)
        losses = []
        for first, last in [([], missing), (missing, [])][: 1 + bool(missing)]:
            left, right = self.sums(first), self.sums(known + last)
            for row, following in zip(known, [*known[1:], None], strict=False):
                left.add(self.y[row], self.weights[row])
                right.add(self.y[row], self.weights[row], -1)
                ends_value = following is None or values[following] != values[row]
                if ends_value and self.allowed(left, right, 1e-12):
                    losses.append(left.loss + right.loss)
        return min(losses, default=None)

    def check_tree(self):
        tree = self.model.tree_
        waiting = [(0, 0, [row for row, weight in enumerate(self.weights) if weight])]
        while waiting:
            node, depth, rows = waiting.pop()
            sums = self.sums(rows)
            self.check_statistics(node, sums)
            options = (self.least_loss(rows, column) for column in range(self.X.shape[1]))
            best = min((loss for loss in options if loss is not None), default=None)
            may_split = (
                sums.loss > 0
                and len(rows) >= self.model.min_samples_split
                and depth < (self.model.max_depth or math.inf)
            )
            needed = Fraction(self.model.min_impurity_decrease) * self.total_weight
            slack = sums.loss / 10**9
            if tree.children_left[node] < 0:
                assert (
                    not may_split or best is None or (needed and sums.loss - best < needed + slack)
                )
                continue

            left, right = self.divide(node, rows)
            left_sums, right_sums = self.sums(left), self.sums(right)
            loss = left_sums.loss + right_sums.loss
            assert may_split
            assert self.allowed(left_sums, right_sums, -1e-12)
            assert best is None or loss <= best + slack
            assert sums.loss - loss >= needed - slack
            if not np.isnan(self.X[rows, tree.feature[node]]).any():
                lead = (left_sums.weight - right_sums.weight) / sums.weight
                assert lead >= -1e-15 if tree.missing_go_to_left[node] else lead <= 1e-15
            waiting.append((tree.children_left[node], depth + 1, left))
            waiting.append((tree.children_right[node], depth + 1, right))

    def divide(self, node, rows):
        tree = self.model.tree_
        values, threshold = self.X[rows, tree.feature[node]], tree.threshold[node]
        goes_left = np.where(np.isnan(values), tree.missing_go_to_left[node], values <= threshold)
        if threshold < np.inf:
            below, above = values[values <= threshold].max(), values[values > threshold].min()
            middle = float(below) / 2 + float(above) / 2
            assert threshold == (middle if below <= middle < above else below)
        rows = np.array(rows)
        return rows[goes_left == 1].tolist(), rows[goes_left == 0].tolist()

    def check_statistics(self, node, sums):
        tree = self.model.tree_
        assert tree.n_node_samples[node] == sums.count
        assert tree.weighted_n_node_samples[node] == pytest.approx(sums.weight, rel=1e-13, abs=0)
        impurity = float(sums.loss / sums.weight)
        assert tree.impurity[node] == pytest.approx(impurity, rel=1e-9, abs=0)
        if self.model.criterion == "squared_error":
            expected, error = [sums.total / sums.weight], 1e-13 * math.sqrt(impurity)
        else:
            expected, error = [sums.classes[c] / sums.weight for c in self.model.classes_], 1e-20
        assert tree.value[node, 0] == pytest.approx(np.array(expected, float), rel=1e-13, abs=error)
