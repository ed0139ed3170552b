"""Early stopping: scoring each round, and deciding when to stop."""

import copy
import math
from typing import Any

import numpy as np

from fasttree._estimators.eval_sets import EvalSets, call_scorer
from fasttree._estimators.models import FitSetup
from fasttree._model.boosted import BoostedTrees, add_trees, starting_raw
from fasttree._model.objectives import Objective
from fasttree._model.rounds import Rounds, total_loss
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState, State


class EarlyStopper:
    """Records the score after each round. Higher is better, so a loss is negated.

    `trees` is the list that the fit appends to. It starts with the trees of a warm start.
    """

    def __init__(
        self,
        estimator: Any,
        setup: FitSetup,
        eval_sets: EvalSets,
        objective: Objective,
        extras: State,
        trees: list[Tree],
    ) -> None:
        self._estimator, self._setup, self._objective = estimator, setup, objective
        self._extras, self._trees = extras, trees
        self._is_on = extras["do_early_stopping_"]
        self._eval_sets = {
            name: each for name, each in eval_sets._asdict().items() if each is not None
        }
        self._raw: dict[str, Floats] = {}
        self._scores: dict[str, list[float]] = {"training": [], "validation": []}
        # The name of the scores that decide when to stop.
        self._deciding_set = "training" if eval_sets.validation is None else "validation"
        self._first_candidate = 0  # the index of the first score that may be chosen as the best
        self.note = ""  # the latest score, for the progress bar
        if trees:
            self._scores["training"] += estimator.train_score_.tolist()
            self._scores["validation"] += estimator.validation_score_.tolist()

    def begin(self, rounds: Rounds) -> None:
        """Record the score before the first new round."""
        start = self._extras["start"]
        for name, rows in self._eval_sets.items():
            self._raw[name] = (
                BoostedTrees(self._trees, start).raw_by_class(rows.table, self._estimator.n_jobs)
                if self._trees
                else starting_raw(start, len(rows.targets))
            )
        if not self._is_on:
            return
        now, earlier = self._measure(rounds), self._scores[self._deciding_set]
        # A warm start keeps the earlier scores up to the last round that the model kept, and
        # trains the later rounds again. If the model no longer gets its recorded score, the rows
        # or the scoring have changed, and all earlier scores are dropped.
        n_rounds = len(self._trees) // len(start)
        matching = (
            index
            for index in (n_rounds, _first_best(earlier, 0))
            if index < len(earlier) and math.isclose(earlier[index], now[self._deciding_set])
        )
        n_scores = next(matching, -1) + 1
        self._scores = {name: scores[:n_scores] for name, scores in self._scores.items()}
        if not n_scores:
            self._record(now)
        self._first_candidate = len(self._scores[self._deciding_set]) - bool(n_rounds)

    def best_trees(self) -> list[Tree]:
        """Return the trees up to the round with the best score.

        A model keeps at least one round, and every round that a warm start began with.
        """
        if not self._is_on:
            return self._trees
        scores = self._scores[self._deciding_set]
        n_worse = len(scores) - 1 - _first_best(scores, self._first_candidate)
        return self._trees[: len(self._trees) - n_worse * len(self._extras["start"])]

    def should_stop(self, rounds: Rounds, added: list[Tree]) -> bool:
        """Score the round that added these trees, and return whether training should stop.

        It stops if none of the last `n_iter_no_change` scores exceeds the score just before
        them by more than `tol`.
        """
        if not self._is_on:
            return False
        for name, rows in self._eval_sets.items():
            add_trees(added, rows.table, self._raw[name], self._estimator.n_jobs)
        self._record(self._measure(rounds))
        scores, patience = self._scores[self._deciding_set], int(self._estimator.n_iter_no_change)
        tolerance = float(self._estimator.tol)
        if self._estimator.scoring == "loss":  # an absolute tol would stop tiny losses at once
            tolerance *= min(1.0, abs(scores[0]))
        return len(scores) > patience and not any(
            score > scores[-patience - 1] + tolerance for score in scores[-patience:]
        )

    def _record(self, scores: dict[str, float]) -> None:
        for name, score in scores.items():
            self._scores[name].append(score)
        last, by_loss = self._scores[self._deciding_set][-1], self._estimator.scoring == "loss"
        self.note = (
            f"{self._deciding_set} loss {-last:.5g}"
            if by_loss
            else f"{self._deciding_set} score {last:.5g}"
        )

    def _measure(self, rounds: Rounds) -> dict[str, float]:
        by_loss = self._estimator.scoring == "loss"
        scores = {"training": -rounds.loss()} if by_loss else {}
        for name, rows in self._eval_sets.items():
            if by_loss:
                loss, weight = total_loss(
                    self._objective, rows.targets, self._raw[name], rows.weights
                )
                scores[name] = -loss / weight
            else:
                model = self._model_so_far()
                model._cached_raw = rows.X, self._raw[name].T  # saves the scorer a prediction
                scores[name] = call_scorer(model, rows)
        return scores

    def _model_so_far(self) -> Any:
        """Return a fitted copy of the estimator with the current trees, for a scorer."""
        setup, model = self._setup, copy.copy(self._estimator)
        trees = self._trees or [Tree.of_zero(setup.task)] * self._objective.n_raws
        model._set_fitted_state(FittedState(setup.schema, setup.classes, list(trees)), self._extras)
        return model

    def scores(self) -> State:
        training, validation = (np.array(each, np.float64) for each in self._scores.values())
        return {"train_score_": training, "validation_score_": validation}


def _first_best(scores: list[float], start: int) -> int:
    """Return the index of the first highest score from `start` on. NaN counts as the lowest."""
    indices = range(start, len(scores))
    return max(
        indices, key=lambda index: (not math.isnan(scores[index]), scores[index]), default=start
    )
