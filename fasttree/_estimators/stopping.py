"""Early stopping: scoring each round, and deciding when to stop."""

import copy
import math
from typing import Any

import numpy as np

from fasttree._estimators.eval_sets import EvalSet, call_scorer
from fasttree._estimators.models import FitSetup
from fasttree._model.boosted import add_trees, raw_of
from fasttree._model.rounds import BoostedRows, Rounds
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState, State


class EarlyStopper:
    """Holds a fit's trees, and records the score after each round. A loss is negated.

    `trees` starts with those of a warm start. `eval_sets` may have "validation" rows, and a sample
    of the "training" rows for a scorer. With validation rows, scores are recorded even if `stops`
    is False.
    """

    def __init__(
        self,
        estimator: Any,
        setup: FitSetup,
        eval_sets: dict[str, EvalSet],
        extras: State,
        trees: list[Tree],
        stops: bool,
    ) -> None:
        self._estimator, self._setup, self._eval_sets = estimator, setup, eval_sets
        self.extras, self.stops = extras, stops
        self.trees = [tree.with_decision(setup.task.decision) for tree in trees]
        self._is_scoring = stops or bool(eval_sets)
        self._raw: dict[str, Floats] = {}
        self.scores: dict[str, list[float]] = {"training": [], "validation": []}
        # The name of the scores that decide when to stop.
        self._deciding_set = "validation" if "validation" in eval_sets else "training"
        self._first_candidate = 0  # the index of the first score that may be chosen as the best
        self.first_scored = 0  # the number of rounds at the first score
        self.note = ""  # the latest score, for the progress bar
        if trees:
            earlier = estimator._extras()
            self.scores["training"] += earlier["train_score_"].tolist()
            self.scores["validation"] += earlier["validation_score_"].tolist()
            self.first_scored = earlier["first_scored"]

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // len(self.extras["start"])

    @property
    def validation_score(self) -> float | None:
        is_scored = self._is_scoring and self._deciding_set == "validation"
        return self.scores["validation"][-1] if is_scored else None

    def begin(self, rounds: Rounds) -> None:
        """Record the score before the first new round."""
        start, n_rounds, n_jobs = self.extras["start"], self.n_rounds, self._estimator.n_jobs
        for name, rows in self._eval_sets.items():
            self._raw[name] = raw_of(self.trees, start, rows.table, rows.offset, n_jobs)
        if not self._is_scoring:
            return
        now, earlier = self._measure(rounds), self.scores[self._deciding_set]
        # A warm start keeps the earlier scores up to the last round that the model kept, and
        # trains the later rounds again. If the model no longer gets its recorded score, the rows
        # or the scoring have changed, and all earlier scores are dropped.
        last = n_rounds - self.first_scored
        continues = 0 <= last < len(earlier) and math.isclose(
            earlier[last], now[self._deciding_set]
        )
        n_scores = last + 1 if continues else 0
        self.scores = {name: scores[:n_scores] for name, scores in self.scores.items()}
        if not continues:
            self.first_scored = n_rounds
            self._record(now)
        self._first_candidate = len(self.scores[self._deciding_set]) - bool(n_rounds)

    def best_trees(self) -> list[Tree]:
        """Return the trees up to the round with the best score, or all without early stopping.

        A model keeps at least one round, and every round that a warm start began with.
        """
        if not self.stops:
            return self.trees
        scores = self.scores[self._deciding_set]
        n_worse = len(scores) - 1 - first_best(scores, self._first_candidate)
        return self.trees[: len(self.trees) - n_worse * len(self.extras["start"])]

    def add_round(self, rounds: Rounds, added: list[Tree]) -> None:
        self.trees += added
        for name, rows in self._eval_sets.items():
            add_trees(added, rows.table, self._raw[name], self._estimator.n_jobs)
        if self._is_scoring:
            self._record(self._measure(rounds))

    def should_stop(self) -> bool:
        """Return whether none of the last `n_iter_no_change` scores beat the one before them.

        A score has to be higher by more than `tol`.
        """
        if not self.stops:
            return False
        scores, patience = self.scores[self._deciding_set], int(self._estimator.n_iter_no_change)
        tolerance = float(self._estimator.tol)
        if self._estimator._scores_by_loss:  # an absolute tol would stop tiny losses at once
            tolerance *= min(1.0, abs(scores[0]))
        return len(scores) > patience and not any(
            score > scores[-patience - 1] + tolerance for score in scores[-patience:]
        )

    def _record(self, scores: dict[str, float]) -> None:
        for name, score in scores.items():
            self.scores[name].append(score)
        last, by_loss = self.scores[self._deciding_set][-1], self._estimator._scores_by_loss
        self.note = (
            f"{self._deciding_set} loss {-last:.5g}"
            if by_loss
            else f"{self._deciding_set} score {last:.5g}"
        )

    def _measure(self, rounds: Rounds) -> dict[str, float]:
        by_loss = self._estimator._scores_by_loss
        scores = {name: -loss for name, loss in rounds.losses().items()} if by_loss else {}
        for name, rows in self._eval_sets.items():
            if by_loss:
                scored = BoostedRows(rows.targets, rows.weights, self._raw[name])
                loss, weight = scored.total_loss(rounds.boosting.objective)
                scores[name] = -loss / weight
            else:
                model = self.model_so_far({})
                model._cached_raw = rows.X, self._raw[name].T  # saves the scorer a prediction
                scores[name] = call_scorer(model, rows)
        return scores

    def model_so_far(self, records: State) -> Any:
        """Return a fitted copy of the estimator, with the current trees and `records` as extras."""
        setup, model = self._setup, copy.copy(self._estimator)
        trees = self.trees or [Tree.of_zero(setup.task)] * len(self.extras["start"])
        fitted = FittedState(setup.schema, setup.classes, list(trees))
        model._set_fitted_state(fitted, self.extras | records)
        return model


def first_best(scores: list[float] | Floats, start: int) -> int:
    """Return the index of the first highest score from `start` on. NaN counts as the lowest."""
    indices = range(start, len(scores))
    return max(
        indices, key=lambda index: (not np.isnan(scores[index]), scores[index]), default=start
    )
