"""The methods that make a new model from a fitted one, with any arguments."""

from typing import Any, NamedTuple

from fuzz.parameters import FRACTIONS, SIZES, cost_matrix, split
from scipy import sparse


class Data(NamedTuple):
    X: Any
    y: Any
    weights: Any = None

    def value(self, draws, feature):
        row = draws.below(self.X.shape[0])
        return getattr(self.X, "iloc", self.X)[row, feature]

    def some_rows(self, draws):
        rows = draws.one_of([slice(None), slice(None), slice(None, None, 2), slice(3), slice(1)])
        return Data(*(each if each is None else each[rows] for each in self))

    def dense(self):
        return self._replace(X=self.X.toarray()) if sparse.issparse(self.X) else self


def edited(draws, model, data):
    """Return the result of one edit that the model has, or else the model."""
    X, y, weights = data.some_rows(draws)

    def node():
        return draws.below(model.tree_.node_count + 1) // draws.one_of([1, 3, 1000])

    def with_candidate():
        where = node()
        candidates = model.candidate_splits(where, X, y, weights) or [{"gain": 0}]
        given = draws.one_of(candidates)
        assert given.pop("gain") >= 0
        return model.with_split(where, X, y, sample_weight=weights, **given)

    def with_split():
        given = split(draws, data) if draws.below(4) else {}
        return model.with_split(node(), X, y, sample_weight=weights, **given)

    def with_decision():
        if draws.below(2):
            return model.with_decision(cost_matrix=cost_matrix(draws, data))
        return model.with_decision(decision_threshold=draws.one_of([None, 0, *FRACTIONS]))

    edits = {
        "candidate_splits": with_candidate,
        "with_split": with_split,
        "with_decision": with_decision,
        "collapse": lambda: model.collapse(node()),
        "refit_leaves": lambda: model.refit_leaves(X, y, weights),
        "round_thresholds": lambda: model.round_thresholds(),
        "prune": lambda: model.prune(draws.one_of(SIZES)),
        "prune_reduced_error": lambda: model.prune_reduced_error(X, y, weights),
        "simplify": lambda: model.simplify(),
        "truncate": lambda: model.truncate(draws.below(4)),
    }
    possible = [edit for name, edit in edits.items() if callable(getattr(model, name, None))]
    return draws.one_of(possible)() if possible else model
