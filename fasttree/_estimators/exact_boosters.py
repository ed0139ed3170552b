"""What the classifier and regressor with exact splits share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np

from fasttree._core.train import growing
from fasttree._core.train.settings import TreeParams
from fasttree._estimators.boosters import BaseBooster, FitOptions, check_callback, count_scores
from fasttree._estimators.eval_sets import rows_of
from fasttree._estimators.models import FitData
from fasttree._estimators.regressor import DecisionTreeRegressor
from fasttree._estimators.stopping import EarlyStopper
from fasttree._estimators.tree_params import resolve_tree_params
from fasttree._inputs.errors import warn
from fasttree._inputs.offsets import read_offset
from fasttree._inputs.schema import Schema
from fasttree._model.boosted import gain_shares, with_leaf_values
from fasttree._model.exact_rounds import ExactRounds
from fasttree._model.objectives import Objective
from fasttree._model.rounds import BoostedRows, BoostingParams, Rounds
from fasttree._model.tree import Floats, Tree
from fasttree._saving.parameters import plain_parameter
from fasttree._saving.state import FittedState, State, is_count, is_vector

Init = Any | Literal["zero"] | None
Monitor = Callable[[int, Any, dict[str, Any]], object]

_TREE_LIMITS = (
    *("max_depth", "max_leaf_nodes", "max_features", "min_samples_split", "min_samples_leaf"),
    *("min_weight_fraction_leaf", "min_impurity_decrease", "ccp_alpha"),
)
_BY_ROUND = ("train_score_", "oob_scores_", "oob_improvement_")


class ExactBooster(BaseBooster):
    _rounds_name = "n_estimators"
    _averages_quantiles = False
    _extra_names = (*_BY_ROUND, "max_features_", "init_")
    # Each leaf's mean negative gradient, the learning rate, the limits of the trees, and the scores
    # of early stopping.
    _private_names = ("leaf_gradients", "rate", "limits", "validation_score_", "first_scored")

    # Shared code reads these, which are parameters only of other estimators.
    _splitter, max_bins, monotonic_cst, class_weight = "best", None, None, None

    criterion: str
    init: Init
    n_iter_no_change: int | None
    ccp_alpha: float

    init_: Init
    oob_scores_: Floats

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Add trees round by round, until `n_estimators` or early stopping ends the training.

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
        monitor : callable, default=None
            Called after each round as ``monitor(index, model, {})``, with the round's index from
            0 and a fitted model of the rounds so far. A true result stops training.

        Returns
        -------
        self
            The fitted estimator.
        """

        def call_monitor(stopper: EarlyStopper, rounds: ExactRounds) -> object:
            model = stopper.model_so_far(self._records(stopper, rounds, stopper.trees))
            return monitor and monitor(stopper.n_rounds - 1, model, {})

        check_callback("monitor", monitor)
        if isinstance(self.criterion, str) and self.criterion != "deprecated":
            warn(
                "The parameter `criterion` is deprecated, as it is in scikit-learn. It has no "
                "effect, so leave it out.",
                FutureWarning,
            )
        options = FitOptions(after_round=None if monitor is None else call_monitor)
        self._fit(X, y, sample_weight, options)
        return self

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        return resolve_tree_params(self, n_rows, schema, None)._replace(criterion="squared_error")

    def _loss_parameters(self) -> State:
        return {}

    def _stops_early(self, n_rows: int, has_validation: bool) -> bool:
        return self.n_iter_no_change is not None

    def _fit_start(
        self, X: Any, fit_data: FitData, objective: Objective, offset: Floats | None
    ) -> tuple[Floats | None, Floats, State]:
        init = self.init_ if self._is_warm else self.init
        extras = {"init_": init, "max_features_": fit_data.params.max_features}
        if init is None:
            return *super()._fit_start(X, fit_data, objective, None)[:2], extras
        if isinstance(init, str):
            return None, np.zeros(objective.n_raws), extras
        if not self._is_warm:
            init = extras["init_"] = _fit_init(init, X, fit_data)
        n_rows = len(fit_data.training.targets)
        return _raw_of_init(init, X, objective, n_rows), np.zeros(objective.n_raws), extras

    @property
    def _has_init_estimator(self) -> bool:
        return self.init_ is not None and not isinstance(self.init_, str)

    def _with_offset(self, raw: Floats, X: Any, offset: Any) -> Floats:
        if self._has_init_estimator:
            if X is None:
                self._report_omitted_offset("The prediction of one row is")
            raw += _raw_of_init(self.init_, X, self._objective, len(raw)).T
        return super()._with_offset(raw, X, offset)

    def _report_omitted_offset(self, result: str) -> None:
        if self._has_init_estimator:
            raise ValueError(
                f"{result} made from the trees alone, but this model adds them to the predictions "
                "of the estimator in init. Use predict and pickle, or fit again with init=None."
            )

    @contextmanager
    def _open_rounds(
        self, fit_data: FitData, boosting: BoostingParams, rows: BoostedRows, table: Any
    ) -> Iterator[Rounds]:
        # Late rounds fit little more than noise, where the bounded search would sort for each tree.
        tuning = growing.TUNING._replace(coarse_bins=growing.TUNING.coarse_bins or 0)
        training = fit_data.training._replace(n_classes=())
        params, n_raws = fit_data.params, len(rows.raw)
        n_trees = 2 * n_raws  # the encoding only asks whether more than one tree shares it
        encoded = growing.open_encoded_table(training, params, tuning, n_trees, n_raws, self.n_jobs)
        with encoded as (team, grow):
            yield ExactRounds(boosting, rows, table, team, grow, params, float(self.ccp_alpha))

    def _records(self, stopper: EarlyStopper, rounds: Any, kept: list[Tree]) -> State:
        earlier = self._extras() if self._is_warm else {}
        drawn, left_out, before = np.reshape(rounds.scores, (-1, 3)).T
        added = {"train_score_": drawn}
        if self.subsample < 1:
            previous = earlier.get("oob_scores_", before[:1])[-1:]
            falls = -np.diff(left_out, prepend=previous) if len(drawn) else drawn
            added |= {"oob_scores_": left_out, "oob_improvement_": falls}
        # Rounds without a subsample have out-of-bag scores of 0.
        zeros = np.zeros(stopper.n_rounds - len(drawn)), np.zeros(len(drawn))
        records: State = {
            name: np.append(earlier.get(name, zeros[0]), added.get(name, zeros[1]))
            for name in _BY_ROUND
            if name in earlier or name in added
        }
        gradients = np.concatenate([earlier.get("leaf_gradients", []), *rounds.leaf_gradients])
        limits, current = earlier.get("limits") or [[0, self._limits()]], self._limits()
        if limits[-1][1] != current:
            limits = [*limits, [stopper.n_rounds - len(drawn), current]]
        records |= {
            "limits": limits,
            "leaf_gradients": gradients,
            "rate": float(self.learning_rate) or earlier.get("rate", 0.0),
            "validation_score_": np.array(stopper.scores["validation"], np.float64),
            "first_scored": stopper.first_scored,
        }
        return self._truncated_extras(stopper.extras | records, kept)

    def _truncated_extras(self, extras: State, kept: list[Tree]) -> State:
        n_rounds, n_leaves = len(kept) // len(extras["start"]), sum(tree.n_leaves for tree in kept)
        cut = {name: extras[name][:n_rounds] for name in _BY_ROUND if name in extras}
        cut["validation_score_"] = extras["validation_score_"][: count_scores(extras, kept)]
        cut["limits"] = [each for each in extras.get("limits", []) if each[0] < n_rounds]
        return extras | cut | {"leaf_gradients": extras["leaf_gradients"][:n_leaves]}

    def _limits(self) -> State:
        return {name: plain_parameter(name, getattr(self, name)) for name in _TREE_LIMITS}

    def _member(self, index: int) -> DecisionTreeRegressor:
        """As in scikit-learn, the values are those before the learning rate."""
        tree, extras = self._boosted.trees[index], self._private_extras
        member = self._member_of(with_leaf_values(tree, tree.leaf_values() / (extras["rate"] or 1)))
        number = index // self.n_trees_per_iteration_
        so_far = [limits for first, limits in extras.get("limits", []) if first <= number]
        return member.set_params(**so_far[-1] if so_far else self._limits())

    def __len__(self) -> int:
        return self.n_estimators_

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that the model kept. Early stopping keeps those up to the best."""
        return self._boosted.n_rounds

    @property
    def oob_score_(self) -> float:
        """The last item of `oob_scores_`."""
        return float(self.oob_scores_[-1])

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the total decrease in the squared error of the gradients."""
        model = self._pinned()
        trees = model._boosted.trees
        ends = np.cumsum([tree.n_leaves for tree in trees])
        gradients = np.split(model._private_extras["leaf_gradients"], ends[:-1])
        return gain_shares(list(map(with_leaf_values, trees, gradients, strict=True)))

    def _are_valid_extras(self, extras: State, fitted: FittedState) -> bool:
        sizes = dict.fromkeys(
            _BY_ROUND if extras.keys() & _BY_ROUND[1:] else _BY_ROUND[:1],
            len(fitted.trees) // len(extras["start"]),
        ) | {"leaf_gradients": sum(tree.n_leaves for tree in fitted.trees)}
        return (
            super()._are_valid_extras(extras, fitted)
            and all(
                is_vector(extras[name], "f") and len(extras[name]) == sizes[name] for name in sizes
            )
            and bool(np.isfinite(extras["leaf_gradients"]).all())
            and is_count(extras["max_features_"], fitted.schema.n_columns)
            and type(limits := extras.get("limits", [])) is list
            and all(map(_are_limits, limits))
            and extras["init_"] in (None, "zero")
            and type(extras["rate"]) is float
            and 0 <= extras["rate"] < np.inf
        )


def _are_limits(item: Any) -> bool:
    """Return whether this is a round's number, and the limits of the trees from that round on."""
    match item:
        case [int(), dict(limits)] if limits.keys() == set(_TREE_LIMITS):
            return all(isinstance(each, int | float | str | None) for each in limits.values())
    return False


def _fit_init(init: Any, X: Any, fit_data: FitData) -> Any:
    """Fit a copy of the estimator to the training rows. As in scikit-learn, `y` is encoded."""
    from sklearn.base import clone

    init, y, weights = (
        clone(init, safe=False),
        fit_data.training.targets[:, 0],
        fit_data.training.weights,
    )
    if weights is None:
        init.fit(X, y.copy())
        return init
    # Rows that are merely held out are left out, since the estimator may take no weights.
    rows = np.flatnonzero(weights)
    if (weights[rows] == 1).all() and (not fit_data.classes or np.isin(y, y[rows]).all()):
        init.fit(rows_of(X, rows), y[rows])
        return init
    try:
        init.fit(X, y.copy(), sample_weight=weights.copy())
    except (TypeError, ValueError) as error:
        if "sample_weight" not in str(error):
            raise
        raise ValueError(
            f"The initial estimator {type(init).__name__} does not support sample weights. Leave "
            "out sample_weight, or choose another estimator as init."
        ) from error
    return init


def _raw_of_init(init: Any, X: Any, objective: Objective, n_rows: int) -> Floats:
    """Return an estimator's predictions as raw predictions, with a row for each tree of a round."""
    if not objective.is_logarithmic:
        raw = init.predict(X)
    else:
        tiny = np.finfo(np.float64).eps
        logarithms = np.log(np.clip(init.predict_proba(X), tiny, 1 - tiny, dtype=np.float64))
        raw = logarithms - logarithms.mean(axis=1, keepdims=True)
        if objective.link == "logistic":
            raw = np.diff(logarithms) / objective.link_factor
    return np.asarray(read_offset(raw, n_rows, objective.n_raws, "The prediction of init"))
