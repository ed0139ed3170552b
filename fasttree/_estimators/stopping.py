"""Early stopping: which rows judge it, their scores round by round, and when to stop."""

import copy
import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.models import Lesson, Outline
from fasttree._inputs.folds import hold_out
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks, read_table
from fasttree._inputs.targets import check_squares
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.boosted import Boosted, add_trees, as_one_matrix
from fasttree._model.objectives import Objective
from fasttree._model.prediction import count_rows, take_rows
from fasttree._model.rounds import Rounds, total_loss
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import Learned, State

SCORED_ROWS = 10_000  # of the training rows, by a scorer


class Validation(NamedTuple):
    """Rows as the user holds them."""

    X: Any
    y: Any
    weights: Any


class Watched(NamedTuple):
    """Rows that are scored after each round."""

    table: Blocks | SparseRows
    targets: NDArray[Any]
    weights: Weights | None
    X: Any  # as the user holds it, if a scorer needs that


class Watch(NamedTuple):
    validation: Watched | None = None
    training: Watched | None = None  # a sample, if there is a scorer


def choose_validation(
    estimator: Any, lesson: Lesson, X: Any, given: Validation, seed: int, stops: bool
) -> tuple[Lesson, Watch]:
    """Return the lesson with no weight on any rows that are held out, and what to score."""
    if not stops:
        return lesson, Watch()
    training, has_scorer = lesson.training, estimator.scoring != "loss"
    targets, weights = training.targets[:, 0], training.weights
    if estimator.loss == "squared_error":
        check_squares(training.targets, weights, "early stopping")

    def part(rows: NDArray[np.intp]) -> Watched:
        table = as_one_matrix(take_rows(lesson.rows(), rows))
        own = rows_of(X, rows) if has_scorer else None
        return Watched(table, targets[rows], None if weights is None else weights[rows], own)

    validation, remaining = None, weights
    if given.X is not None:
        table = read_table(given.X, lesson.schema, type(estimator).__name__, estimator.on_unseen)
        given_weights = read_weights(given.weights, count_rows(table))
        given_y, given_weights = estimator._read_validation(
            given.y, given_weights, count_rows(table), lesson
        )
        validation = Watched(as_one_matrix(table), given_y, given_weights, given.X)
    elif (size := estimator.validation_fraction) is not None:
        n_rows = len(targets) if weights is None else np.count_nonzero(weights)
        count = count_held_out(size, int(n_rows))
        rows = hold_out(count, targets if lesson.classes else None, weights, len(targets), seed)
        validation = part(rows)
        remaining = np.ones(len(targets)) if weights is None else weights.copy()
        remaining[rows] = 0
    sample = None
    if has_scorer:
        rows = np.arange(len(targets)) if remaining is None else np.flatnonzero(remaining)
        sample = part(np.sort(np.random.default_rng(seed).permutation(rows)[:SCORED_ROWS]))
    return lesson._replace(training=training._replace(weights=remaining)), Watch(validation, sample)


def count_held_out(size: float, n_rows: int) -> int:
    return int(size) if isinstance(size, Integral) else math.ceil(float(size) * n_rows)


def ask_scorer(model: Any, rows: Watched) -> float:
    from sklearn.metrics import check_scoring

    y = model._classes[0][rows.targets] if model._classes else rows.targets
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    return float(check_scoring(model, model.scoring)(model, rows.X, y, **weights))


def rows_of(X: Any, rows: NDArray[np.intp]) -> Any:
    from sklearn.utils import _safe_indexing  # which is documented, despite its name

    return _safe_indexing(X, rows)


class Stopper:
    """Keeps the scores, in which higher is better. `trees` is the list that the fit extends."""

    def __init__(
        self,
        estimator: Any,
        outline: Outline,
        watch: Watch,
        objective: Objective,
        extras: State,
        trees: list[Tree],
    ) -> None:
        self._estimator, self._outline, self._objective = estimator, outline, objective
        self._extras, self._trees = extras, trees
        self._is_on = extras["do_early_stopping_"]
        self._watched = {name: each for name, each in watch._asdict().items() if each is not None}
        self._raw: dict[str, Floats] = {}
        self._scores: dict[str, list[float]] = {"training": [], "validation": []}
        self._judge = "training" if watch.validation is None else "validation"
        self.note = ""
        if trees:
            self._scores["training"] += estimator.train_score_.tolist()
            self._scores["validation"] += estimator.validation_score_.tolist()

    def begin(self, rounds: Rounds) -> None:
        start = self._extras["start"]
        for name, rows in self._watched.items():
            self._raw[name] = np.tile(start[:, np.newaxis], len(rows.targets))
            if self._trees:
                total = Boosted(self._trees, start).total(rows.table, self._estimator.n_jobs)
                self._raw[name][:] = total.T
        if not self._is_on:
            return
        now, earlier = self._measure(rounds), self._scores[self._judge]
        # A warm start can bring other rows or another scoring, and old scores then say nothing.
        if not (earlier and math.isclose(earlier[-1], now[self._judge])):
            self._scores = {name: [] for name in self._scores}
            self._record(now)

    def has_stalled(self, rounds: Rounds, added: list[Tree]) -> bool:
        """Score a new round. Say whether the last few all failed to beat the one before them."""
        if not self._is_on:
            return False
        for name, rows in self._watched.items():
            add_trees(added, rows.table, self._raw[name], self._estimator.n_jobs)
        self._record(self._measure(rounds))
        scores, patience = self._scores[self._judge], int(self._estimator.n_iter_no_change)
        tolerance = float(self._estimator.tol)
        if self._estimator.scoring == "loss":  # or small targets would stop at once
            tolerance *= min(1.0, abs(scores[0]))
        return len(scores) > patience and not any(
            score > scores[-patience - 1] + tolerance for score in scores[-patience:]
        )

    def _record(self, scores: dict[str, float]) -> None:
        for name, score in scores.items():
            self._scores[name].append(score)
        last, by_loss = self._scores[self._judge][-1], self._estimator.scoring == "loss"
        self.note = (
            f"{self._judge} loss {-last:.5g}" if by_loss else f"{self._judge} score {last:.5g}"
        )

    def _measure(self, rounds: Rounds) -> dict[str, float]:
        by_loss = self._estimator.scoring == "loss"
        scores = {"training": -rounds.loss()} if by_loss else {}
        for name, rows in self._watched.items():
            if by_loss:
                loss, weight = total_loss(
                    self._objective, rows.targets, self._raw[name], rows.weights
                )
                scores[name] = -loss / weight
            else:
                model = self._model_so_far()
                model._known = rows.X, self._raw[name].T  # so it need not predict them again
                scores[name] = ask_scorer(model, rows)
        return scores

    def _model_so_far(self) -> Any:
        outline, model = self._outline, copy.copy(self._estimator)
        trees = self._trees or [Tree.of_zero(outline.task)] * self._objective.n_raws
        model._adopt(Learned(outline.schema, outline.classes, list(trees)), self._extras)
        return model

    def scores(self) -> State:
        training, validation = (np.array(each, np.float64) for each in self._scores.values())
        return {"train_score_": training, "validation_score_": validation}
