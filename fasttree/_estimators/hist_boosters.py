"""What the histogram-based classifier and regressor share."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np

from fasttree._core.train.boosting import NewtonParams, open_boosting_context
from fasttree._core.train.settings import TreeParams
from fasttree._estimators.boosters import (
    AfterRound,
    BaseBooster,
    FitOptions,
    check_callback,
    count_scores,
)
from fasttree._estimators.eval_sets import ValidationArguments
from fasttree._estimators.models import FitData
from fasttree._estimators.stopping import EarlyStopper, first_best
from fasttree._estimators.tree_params import resolve_max_leaves
from fasttree._inputs.feature_parameters import read_interactions
from fasttree._inputs.schema import Schema
from fasttree._model.boosted import gain_shares
from fasttree._model.newton_rounds import NewtonRounds
from fasttree._model.objectives import Objective, Targets
from fasttree._model.rounds import BoostedRows, BoostingParams, Rounds
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState, State, is_vector

InteractionCst = Literal["pairwise", "no_interactions"] | Iterable[Iterable[Any]] | None
EarlyStopping = bool | Literal["auto"]
Scoring = str | Callable[..., float] | None
Callback = Callable[[int, float | None], object]

_AUTO_STOPPING_ROWS = 10_000  # early_stopping="auto" is on for more rows than this
_MIN_HESSIAN = 1e-3  # the default least hessian of a leaf, in units of the mean sample weight
# The largest leaf value under a logarithmic link. Newton steps for a rare class would overshoot.
_MAX_LOG_STEP = 2.0
_SCORES = ("train_score_", "validation_score_")


class HistBooster(BaseBooster):
    _rounds_name = "max_iter"
    _averages_quantiles = True
    _extra_names = ("do_early_stopping_", *_SCORES)
    _private_names = ("first_scored",)

    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    min_hessian_leaf: float | None
    l1_regularization: float
    l2_regularization: float
    max_features: float
    max_bins: int
    interaction_cst: InteractionCst
    early_stopping: EarlyStopping
    scoring: Scoring

    do_early_stopping_: bool
    train_score_: Floats
    validation_score_: Floats

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset: Any = None,
        offset_val: Any = None,
        groups: Any = None,
        callback: Callback | None = None,
    ) -> Self:
        """Add trees round by round, until `max_iter` or early stopping ends the training.

        If `fit` fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_features)
            The training rows. Features may be numbers, booleans, text, categories, dates or
            durations. None, NaN, NaT and null are missing values.
        y : array-like of shape (n_rows,)
            Class labels of one sortable type for a classifier, or finite numbers for a regressor.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.
        X_val : table of shape (n_val_rows, n_features), default=None
            Validation rows, which are scored after each round, even without early stopping. If
            they are given, no training rows are held out.
        y_val : array-like of shape (n_val_rows,), default=None
            The targets of `X_val`. Pass both or neither.
        sample_weight_val : array-like of shape (n_val_rows,), default=None
            The weight of each row of `X_val`. None gives all rows the same weight.
        offset : array-like of shape (n_rows,) or (n_rows, n_classes), default=None
            A raw score to start each row from, such as the logarithm of its exposure. Three or
            more classes need a column each. Every prediction then needs an offset too.
        offset_val : array-like of shape (n_val_rows,) or (n_val_rows, n_classes), default=None
            The offset of each row of `X_val`.
        groups : array-like of shape (n_rows,), default=None
            Each row's group, such as its customer. Early stopping holds out only whole groups.
        callback : callable, default=None
            Called after each round as ``callback(n_rounds, score)``, with the number of rounds so
            far and the validation score, or None if there is none. A true result stops training.

        Returns
        -------
        self
            The fitted estimator.
        """
        validation = ValidationArguments(X_val, y_val, sample_weight_val, offset_val)
        self._fit(
            X, y, sample_weight, FitOptions(validation, offset, groups, after_round(callback))
        )
        return self

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        return TreeParams(
            criterion="newton",
            max_depth=min(int(self.max_depth or n_rows), n_rows),
            min_samples_split=2,
            min_samples_leaf=min(int(self.min_samples_leaf), n_rows),
            min_weight_fraction_leaf=0.0,
            min_impurity_decrease=0.0,
            max_features=math.ceil(float(self.max_features) * schema.n_columns),
            max_leaf_nodes=resolve_max_leaves(self.max_leaf_nodes, n_rows),
            seed=0,
            monotonic=directions,
            max_bins=int(self.max_bins),
        )

    def _loss_parameters(self) -> State:
        if self.loss == "custom":
            raise ValueError(
                "This model was loaded from a file, which does not hold its loss function. To fit "
                "it again, first call set_params(loss=...)."
            )
        return {}

    def _stops_early(self, n_rows: int, has_validation: bool) -> bool:
        is_auto = isinstance(self.early_stopping, str)
        if callable(self.loss) and self._scores_by_loss:
            if has_validation or (self.early_stopping and not is_auto):
                raise ValueError(
                    "A loss function gives only derivatives, so it cannot score the validation "
                    "rows. Set scoring to a scorer or a scorer's name."
                )
            return False
        if is_auto:
            return has_validation or n_rows > _AUTO_STOPPING_ROWS
        return bool(self.early_stopping)

    def _newton_params(
        self, objective: Objective, y: Targets, weights: Floats | None, mean_weight: float
    ) -> NewtonParams:
        min_hessian = self.min_hessian_leaf
        if min_hessian is None:
            min_hessian = _MIN_HESSIAN * mean_weight * objective.hessian_unit(y, weights)
        max_step = _MAX_LOG_STEP / self.learning_rate if objective.is_logarithmic else math.inf
        penalties = self.l1_regularization, self.l2_regularization
        return NewtonParams(*map(float, (*penalties, max_step, min_hessian)))

    @contextmanager
    def _open_rounds(
        self, fit_data: FitData, boosting: BoostingParams, rows: BoostedRows, table: Any
    ) -> Iterator[Rounds]:
        y, weights, raw = rows
        mean_weight = 1.0 if weights is None else float(weights.sum() / np.count_nonzero(weights))
        steps = self._newton_params(boosting.objective, y, weights, mean_weight)
        interactions = read_interactions(self.interaction_cst, fit_data.schema)
        with open_boosting_context(
            fit_data.training, fit_data.params, steps, interactions, len(raw), self.n_jobs
        ) as context:
            yield NewtonRounds(boosting, rows, table, context, steps)

    def _records(self, stopper: EarlyStopper, rounds: Any, kept: list[Tree]) -> State:
        scores = (np.array(each, np.float64) for each in stopper.scores.values())
        records = {"do_early_stopping_": stopper.stops, "first_scored": stopper.first_scored}
        return records | dict(zip(_SCORES, scores, strict=True))

    def _truncated_extras(self, extras: State, kept: list[Tree]) -> State:
        return extras | {name: extras[name][: count_scores(extras, kept)] for name in _SCORES}

    @property
    def n_iter_(self) -> int:
        """The number of rounds that the model kept. Early stopping keeps those up to the best."""
        return self._boosted.n_rounds

    @property
    def best_iteration_(self) -> int:
        """The number of rounds at the best validation score, or `n_iter_` if there is none."""
        model = self._pinned()
        n_rounds, first = model.n_iter_, model._extras()["first_scored"]
        scores = model.validation_score_
        if model.do_early_stopping_ or not 0 < n_rounds - first < len(scores):
            return n_rounds
        return int(first + first_best(scores[: n_rounds - first + 1], int(first == 0)))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the total gain of all splits."""
        return gain_shares(self._boosted.trees)

    def _are_valid_extras(self, extras: State, fitted: FittedState) -> bool:
        return (
            super()._are_valid_extras(extras, fitted)
            and type(extras["do_early_stopping_"]) is bool
            and is_vector(extras["train_score_"], "f")
        )


def after_round(callback: Callback | None) -> AfterRound | None:
    check_callback("callback", callback)
    if callback is None:
        return None
    return lambda stopper, _rounds: callback(stopper.n_rounds, stopper.validation_score)
