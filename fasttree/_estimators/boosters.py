"""What boosted classifiers and regressors share."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import TreeParams
from fasttree._estimators.base import SetByFit
from fasttree._estimators.compatibility import check_warm_start
from fasttree._estimators.eval_sets import ValidationArguments, choose_validation
from fasttree._estimators.models import FitData, FitSetup, Model
from fasttree._estimators.parameters import BOOSTING_CONSTRAINTS, MAX_TREES, Seed
from fasttree._estimators.progress import progress
from fasttree._estimators.stopping import EarlyStopper
from fasttree._estimators.tree_params import count_leaves, draw_seed
from fasttree._inputs.feature_parameters import read_interactions
from fasttree._inputs.schema import Schema
from fasttree._inputs.weights import Weights
from fasttree._model.boosted import BoostedTrees, starting_raw
from fasttree._model.objectives import Objective, objective_named
from fasttree._model.rounds import BoostingParams, open_rounds
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState, State, is_vector, shared_state

InteractionCst = Literal["pairwise", "no_interactions"] | Iterable[Iterable[Any]] | None
EarlyStopping = bool | Literal["auto"]
Scoring = str | Callable[..., float] | None

_AUTO_STOPPING_ROWS = 10_000  # early_stopping="auto" is on for more rows than this
# The gap between the seeds of two rounds. It leaves room for a seed for each class's tree.
_SEED_STEP = 0x9E3779B1


class BaseBooster(Model):
    """Fitting, and the methods that do not depend on the kind of target."""

    _max_trees = MAX_TREES
    _own_constraints: ClassVar[dict[str, Any]] = BOOSTING_CONSTRAINTS
    _multi_output = False
    _criterion_name = "loss"
    _tree_criteria = ("squared_error",)
    _extra_names = ("do_early_stopping_", "train_score_", "validation_score_")
    _derived_names = (*Model._derived_names, "_boosted", "_objective", "_loss_and_seed")

    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    interaction_cst: InteractionCst
    warm_start: bool
    early_stopping: EarlyStopping
    scoring: Scoring
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    random_state: Seed

    do_early_stopping_: bool
    train_score_: Floats
    validation_score_: Floats
    _boosted: BoostedTrees = SetByFit()  # type: ignore[assignment]
    _objective: Objective
    _loss_and_seed: State  # the "loss", "quantile" and "seed" of the fitted trees
    _cached_raw: tuple[object, Floats] | None = None  # a scorer's X, and its raw predictions

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add trees round by round, until `max_iter` or early stopping ends the training.

        If `fit` fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_features)
            The training rows. Features may be numbers, booleans, text, categories, dates or
            durations. None, NaN, NaT and null are missing values. `X` must be dense.
        y : array-like of shape (n_rows,)
            Class labels of one sortable type for a classifier, or finite numbers for a regressor.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row. None gives all rows the same weight.
        X_val : data frame or array-like of shape (n_val_rows, n_features), default=None
            Validation rows for early stopping. If they are given, no training rows are held out.
        y_val : array-like of shape (n_val_rows,), default=None
            The targets of `X_val`. Pass both or neither.
        sample_weight_val : array-like of shape (n_val_rows,), default=None
            The weight of each row of `X_val`. None gives all rows the same weight.

        Returns
        -------
        self
            The fitted estimator.
        """
        fit_data = self._read_fit_data(X, y, sample_weight)
        setup, loss_and_seed, boosting = self._prepare(fit_data.setup)
        fit_data, objective = fit_data._replace(task=setup.task), boosting.objective
        given = ValidationArguments(X_val, y_val, sample_weight_val)
        stops = self._stops_early(len(fit_data.training.targets), given)
        fit_data, eval_sets = choose_validation(
            self, fit_data, X, given, loss_and_seed["seed"], stops
        )

        training = fit_data.training
        if self._is_warm:
            trees, start = list(self._boosted.trees), self._boosted.start
            raw = self._boosted.raw_by_class(fit_data.rows(), self.n_jobs)
        else:
            trees, start = [], objective.start(training.targets[:, 0], training.weights)
            raw = starting_raw(start, len(training.targets))
        extras = loss_and_seed | {"start": start, "do_early_stopping_": stops}
        stopper = EarlyStopper(self, setup, eval_sets, objective, extras, trees)
        with open_rounds(training, setup.params, setup.task, boosting, raw, self.n_jobs) as rounds:
            self._boost(setup, rounds, stopper, extras, trees)
        return self

    def _prepare(self, setup: FitSetup) -> tuple[FitSetup, State, BoostingParams]:
        """Return the setup of the trees, the loss and seed, and the boosting parameters.

        The trees are regression trees, whatever the loss.
        """
        task = setup.task._replace(class_counts=(), criterion="squared_error")
        loss_and_seed = self._choose_loss_and_seed(setup := setup._replace(task=task))
        boosting = BoostingParams(
            _objective_of(loss_and_seed, setup.classes),
            float(self.learning_rate),
            float(self.l2_regularization),
            read_interactions(self.interaction_cst, setup.schema),
        )
        return setup, loss_and_seed, boosting

    def _boost(
        self, setup: FitSetup, rounds: Any, stopper: EarlyStopper, extras: State, trees: list[Tree]
    ) -> None:
        """Add rounds until early stopping or `max_iter`, and store the rounds to keep."""
        first, end = len(trees) // len(extras["start"]), int(self.max_iter)
        with progress(self.verbose, end - first, "round") as advance:
            stopper.begin(rounds)
            for number in range(first, end):
                trees += (added := rounds.add_round(extras["seed"] + number * _SEED_STEP))
                is_done = stopper.should_stop(rounds, added)
                advance(1, stopper.note)
                if is_done:
                    break
        fitted = FittedState(setup.schema, setup.classes, stopper.best_trees())
        self._set_fitted_state(fitted, extras | stopper.scores())

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        return TreeParams(
            criterion="newton",
            max_depth=min(int(self.max_depth or n_rows), n_rows),
            min_samples_split=2,
            min_samples_leaf=min(int(self.min_samples_leaf), n_rows),
            min_weight_fraction_leaf=0.0,
            min_impurity_decrease=0.0,
            max_features=math.ceil(float(self.max_features) * schema.n_columns),
            max_leaf_nodes=count_leaves(self.max_leaf_nodes, n_rows),
            seed=0,
            monotonic=directions,
            max_bins=int(self.max_bins),
        )

    def _choose_loss_and_seed(self, setup: FitSetup) -> State:
        """Return the loss, quantile and seed of this fit, and check that a warm start is valid.

        A warm start keeps the earlier seed, so that it holds out the same validation rows.
        """
        quantile = getattr(self, "quantile", None) if self.loss == "quantile" else None
        if self.loss == "quantile" and quantile is None:
            raise ValueError(
                "loss='quantile' needs a quantile to predict, but quantile is None. Pass a "
                "number from 0 to 1, such as quantile=0.9."
            )
        loss_and_seed = {
            "loss": str(self.loss),
            "quantile": None if quantile is None else float(quantile),
        }
        n_trees_per_round = _objective_of(loss_and_seed, setup.classes).n_raws
        if int(self.max_iter) * n_trees_per_round > MAX_TREES:
            raise ValueError(
                f"max_iter={self.max_iter} asks for too many trees. Each round adds "
                f"{n_trees_per_round} tree(s), and a model can hold {MAX_TREES:,}. Lower "
                "max_iter."
            )
        if not self._is_warm:
            return loss_and_seed | {
                "seed": draw_seed(self.random_state, is_random=self.max_features < 1)
            }
        before = shared_state(self._schema, self._classes, self._boosted.trees[0].task)
        after = shared_state(setup.schema, setup.classes, setup.task)
        check_warm_start(before | self._loss_and_seed, after | loss_and_seed)
        if self.max_iter < self.n_iter_:
            raise ValueError(
                f"With warm_start=True, max_iter must be at least the {self.n_iter_} rounds that "
                f"the model already has, but it is {self.max_iter}. Raise max_iter, or set "
                "warm_start=False to fit a new model."
            )
        return self._loss_and_seed

    def _stops_early(self, n_rows: int, given: ValidationArguments) -> bool:
        is_given = given.X is not None
        if is_given != (given.y is not None) or (given.weights is not None and not is_given):
            raise ValueError(
                "The validation set is incomplete. Pass both X_val and y_val, or neither. Pass "
                "sample_weight_val only together with both."
            )
        if isinstance(self.early_stopping, str):
            return is_given or n_rows > _AUTO_STOPPING_ROWS
        if is_given and not self.early_stopping:
            raise ValueError(
                "X_val is used only for early stopping, but early_stopping is False. Set "
                "early_stopping=True, or leave out X_val and y_val."
            )
        return bool(self.early_stopping)

    def _read_validation(
        self, y: Any, weights: Weights | None, n_rows: int, fit_data: FitData
    ) -> tuple[NDArray[Any], Weights | None]:
        """Return `y_val`, encoded like the training targets, and the validation weights."""
        raise NotImplementedError

    def _raw(self, X: Any) -> Floats:
        """Return the raw predictions, with a column for each tree of a round."""
        if self._cached_raw is not None and X is self._cached_raw[0]:
            return self._cached_raw[1].copy()
        boosted = self._boosted
        if type(X) is np.ndarray and X.ndim == 2 and len(X) <= boosted.quick_rows:
            quick = boosted.predictor.total(X, self._quick_rows)
            if quick is not None:
                return quick
        return boosted.total(self._read_table(X), self.n_jobs)

    def _raw_of_one(self, row: Any) -> Floats:
        predictor = self._boosted.predictor
        raw: Floats = self._one_row.ask(row, self.on_unseen, lambda rows: predictor.total(rows, 1))
        return raw

    def _values_of(self, rows: Floats) -> Floats:
        raw = self._boosted.total([rows], self.n_jobs)
        return self._objective.predict(raw).reshape(len(rows), 1, -1)

    def _stages(self, X: Any) -> Iterator[Floats]:
        return self._boosted.stages(self._read_table(X), self.n_jobs)

    @property
    def n_iter_(self) -> int:
        """The number of rounds that the model kept. Early stopping keeps those up to the best."""
        return self._boosted.n_rounds

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in each round."""
        return len(self._boosted.start)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the total gain of all splits."""
        return self._boosted.feature_importances()

    def _fitted_state(self) -> FittedState:
        return FittedState(self._schema, self._classes, self._boosted.trees)

    def _extras(self) -> State:
        return super()._extras() | self._loss_and_seed | {"start": self._boosted.start}

    def _are_valid_extras(self, extras: State, fitted: FittedState) -> bool:
        start = extras["start"]
        return (
            extras.keys() == {*self._extra_names, "loss", "quantile", "seed", "start"}
            and extras["loss"] in self._criteria
            and type(extras["seed"]) is int
            and extras["seed"] >= 0
            and type(extras["do_early_stopping_"]) is bool
            and all(is_vector(extras[name], "f") for name in (*self._extra_names[1:], "start"))
            and len(start) == _objective_of(extras, fitted.classes).n_raws
            and bool(np.isfinite(start).all())
            and len(fitted.trees) % len(start) == 0
            and fitted.trees[0].n_outputs == 1
            and not any(tree.has_surrogates or tree.is_oblique for tree in fitted.trees)
        )

    def _set_fitted_state(self, fitted: FittedState, extras: State) -> None:
        loss_and_seed = {name: extras[name] for name in ("loss", "quantile", "seed")}
        self._set_fitted(
            self._derived_attributes(fitted)
            | self._extras_in(extras)
            | {
                "_boosted": BoostedTrees(fitted.trees, extras["start"].astype(np.float64)),
                "_objective": _objective_of(loss_and_seed, fitted.classes),
                "_loss_and_seed": loss_and_seed,
            }
        )


def _objective_of(loss_and_seed: State, classes: list[NDArray[Any]]) -> Objective:
    return objective_named(
        loss_and_seed["loss"], loss_and_seed["quantile"], len(classes[0]) if classes else 0
    )
