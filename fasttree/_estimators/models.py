"""What all estimators share: reading the training data, and holding the fitted state."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.settings import TrainingSet, TreeParams
from fasttree._estimators.base import Estimator, SetByFit, warn_of_column_vector
from fasttree._estimators.decision_params import resolve_decision
from fasttree._estimators.parameters import (
    CategoricalFeatures,
    MonotonicCst,
    OnUnseen,
    check_parameters,
    without_views,
)
from fasttree._estimators.scores import label_indices, read_outputs
from fasttree._estimators.tree_params import resolve_directions, resolve_tree_params
from fasttree._inputs.errors import DataError
from fasttree._inputs.matching import check_row_order
from fasttree._inputs.schema import Schema
from fasttree._inputs.sparse import SparseRows, rows_from_columns
from fasttree._inputs.tables import (
    Blocks,
    learn_table,
    open_training_table,
    read_dense_table,
    read_table,
)
from fasttree._inputs.targets import label_list
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.decisions import Decision
from fasttree._model.one_row import RowPredictor
from fasttree._model.prediction import QUICK_ROWS
from fasttree._model.tree import Task
from fasttree._saving.errors import ModelFileError, check_version, version_state
from fasttree._saving.state import FittedState, from_state, to_state


class Targets(NamedTuple):
    """`y` and the sample weights, in the form that the core takes."""

    matrix: NDArray[np.uint32] | NDArray[np.float64]
    classes: list[NDArray[Any]]  # for each output; empty in regression
    weights: Weights | None


class FitSetup(NamedTuple):
    """Everything about a fit that is known before any tree grows, apart from the data."""

    schema: Schema
    classes: list[NDArray[Any]]
    params: TreeParams
    task: Task


class FitData(NamedTuple):
    """The arguments of `fit`, validated and encoded."""

    schema: Schema
    classes: list[NDArray[Any]]
    training: TrainingSet
    params: TreeParams
    task: Task

    @property
    def setup(self) -> FitSetup:
        return FitSetup(self.schema, self.classes, self.params, self.task)

    def rows(self) -> Blocks | SparseRows:
        """Return the table in the form that prediction takes."""
        numbers = self.training.table
        return numbers if isinstance(numbers, list) else rows_from_columns(numbers)


class Model(Estimator):
    """The base of all estimators.

    A fitted model consists of a `FittedState` (schema, classes and trees) and *extras*, the fitted
    values that cannot be computed from that state. Files and pickles store both. All other fitted
    attributes are *derived* from them, after a fit and after loading.
    """

    # The snapshot refers to `vars(self)`. Stored there, it would form a reference cycle, and a
    # model's memory would wait for the garbage collector.
    __slots__ = ("_snapshot",)

    _criteria: ClassVar[tuple[str, ...]]  # the valid values of the criterion or loss
    _criterion_name: ClassVar[str] = "criterion"  # the parameter that takes one of `_criteria`
    _tree_criteria: ClassVar[tuple[str, ...]] = ()  # the trees' criteria, if not `_criteria`
    _max_trees: ClassVar[int]  # `load` rejects a file with more trees
    _multi_output: ClassVar[bool] = True  # whether `y` may have several columns
    _spreads_missing: ClassVar[bool] = False  # whether a missing value goes down every branch
    _own_constraints: ClassVar[dict[str, Any]] = {}  # added to or replacing `_CONSTRAINTS`
    _extra_names: ClassVar[tuple[str, ...]]
    _derived_names: ClassVar[tuple[str, ...]] = (
        *("n_features_in_", "n_outputs_", "classes_", "n_classes_"),
        *("_schema", "_one_row", "_quick_rows", "_decision"),
    )

    criterion: str
    monotonic_cst: MonotonicCst
    categorical_features: CategoricalFeatures
    on_unseen: OnUnseen
    n_jobs: int | None
    verbose: int

    n_features_in_: int
    n_outputs_: int
    _schema: Schema = SetByFit()  # type: ignore[assignment]
    _one_row: RowPredictor
    _decision: Decision | None
    # A float matrix of up to this many rows is predicted without `read_table`. The value is 0 if
    # such a matrix needs encoding, or a warning about its missing feature names.
    _quick_rows: int
    _snapshot: Self | None  # see `_pinned`

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        model._snapshot = None
        return model

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        raise NotImplementedError

    def _read_fit_data(self, X: Any, y: Any, sample_weight: Any) -> FitData:
        check_parameters(self)
        table = open_training_table(X)
        check_row_order(X=X, y=y, sample_weight=sample_weight)
        n_rows = table.shape[0]
        targets, classes, weights = self._read_targets(
            y, read_weights(sample_weight, n_rows), n_rows
        )
        dense_reason = self._dense_reason()
        dense = dense_reason is not None
        schema, numbers = learn_table(table, self.categorical_features, weights, dense)
        if (
            self._is_warm
            and (isinstance(numbers, list) or schema.names not in (None, self._schema.names))
            and self._schema.covers(schema)
        ):
            schema = self._schema  # new trees must use the earlier trees' category codes
            numbers = read_dense_table(X, schema, type(self).__name__)
        _, _, params, task = self._setup(schema, classes, targets.shape[1], n_rows)
        if not isinstance(numbers, list) and dense_reason:
            raise DataError(
                f"X is sparse, but {dense_reason} needs a dense table. Pass X.toarray(). To keep "
                "X sparse, use a decision tree or a forest with the default splitter."
            )
        if (
            not self._multi_output
            and len(getattr(y, "shape", None) or np.asarray(y, object).shape) == 2
        ):
            warn_of_column_vector()
        training = TrainingSet(
            numbers, schema.count_categories(), targets, task.class_counts, weights
        )
        return FitData(schema, classes, training, params, task)

    def _setup(
        self, schema: Schema, classes: list[NDArray[Any]], n_outputs: int, n_rows: int
    ) -> FitSetup:
        if n_outputs > 1 and not self._multi_output:
            raise ValueError(
                f"y should be a 1d array, but it has {n_outputs} columns. {type(self).__name__} "
                "predicts only one output. Fit a separate model for each column of y."
            )
        counts = tuple(map(len, classes))
        directions = resolve_directions(self.monotonic_cst, schema, n_outputs, counts)
        params = self._resolve_params(n_rows, schema, directions)
        decision = resolve_decision(self, counts)
        task = Task(schema.n_columns, n_outputs, counts, params.criterion, directions, decision)
        return FitSetup(schema, classes, params, task)

    @property
    def _is_warm(self) -> bool:
        return bool(getattr(self, "warm_start", False)) and self.__sklearn_is_fitted__()

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        return resolve_tree_params(self, n_rows, schema, directions)

    def _dense_reason(self) -> str | None:
        """Name the setting or estimator that needs dense training data, or return None."""
        return "splitter='oblique'" if getattr(self, "splitter", None) == "oblique" else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._dense_reason() is None
        tags.target_tags.multi_output = self._multi_output
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = self._multi_output
        return tags

    def _read_table(self, X: Any, used: list[int] | None = None) -> Blocks | SparseRows:
        """Encode X. Given the `used` columns of some trees, the result serves only those trees."""
        return read_table(X, self._schema, type(self).__name__, self.on_unseen, used)

    def _used_columns(self) -> list[int]:
        """Return the positions of the features that predictions depend on."""
        raise NotImplementedError

    def _read_known_targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        """Read a `y` that is passed after `fit`, as a matrix with a column for each output.

        For a classifier, the matrix holds indices into the classes, and -1 for an unknown label.
        """
        if classes := self._classes:
            return label_indices(y, classes, n_rows)
        return read_outputs(y, self.n_outputs_, n_rows)

    def _values_of(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Predict encoded rows, in the layout of `Tree.value`: (n_rows, n_outputs, n_classes)."""
        raise NotImplementedError

    @property
    def _classes(self) -> list[NDArray[Any]]:
        """The class labels of each output. The list is empty in regression."""
        if "classes_" not in vars(self):
            return []
        classes = vars(self)["classes_"]
        return list(map(np.asarray, [classes] if self.n_outputs_ == 1 else classes))

    def _fitted_state(self) -> FittedState:
        raise NotImplementedError

    def _extras(self) -> dict[str, Any]:
        return self._extras_in(vars(self))

    def _extras_in(self, state: dict[str, Any]) -> dict[str, Any]:
        return {name: state[name] for name in self._extra_names if name in state}

    def _are_valid_extras(self, extras: dict[str, Any], fitted: FittedState) -> bool:
        """Return whether the extras in an untrusted file could have come from `fit`."""
        raise NotImplementedError

    def _derived_attributes(self, fitted: FittedState) -> dict[str, Any]:
        """Return the fitted attributes that can be computed from the fitted state."""
        schema, classes, trees = fitted
        attributes = {
            "n_features_in_": schema.n_columns,
            "n_outputs_": trees[0].n_outputs,
            "_schema": schema,
            "_decision": trees[0].task.decision,
            "_one_row": RowPredictor(schema, label_list(classes[0]) if len(classes) == 1 else None),
            "_quick_rows": QUICK_ROWS if schema.takes_numbers and not schema.text_names else 0,
        }
        if len(classes) == 1:
            attributes |= {"classes_": classes[0], "n_classes_": len(classes[0])}
        elif classes:
            attributes |= {"classes_": classes, "n_classes_": trees[0].n_classes}
        return attributes

    def _set_fitted_state(self, fitted: FittedState, extras: dict[str, Any]) -> None:
        """Make this estimator the fitted model that the state and the extras describe."""
        self._set_fitted(self._derived_attributes(fitted) | extras)

    def _set_fitted(self, attributes: dict[str, Any]) -> None:
        """Replace the attributes of any earlier fit, in one step."""
        state = dict(vars(self))
        for name in (*self._extra_names, "_sample"):  # a forest's trees have `_sample`
            state.pop(name, None)
        self._replace_vars(state | attributes)

    def _replace_vars(self, state: dict[str, Any]) -> None:
        """Replace `vars(self)`. Calls that hold the old snapshot keep the old attributes."""
        snapshot: Any = object.__new__(type(self))
        snapshot._snapshot, snapshot.__dict__ = None, state
        self._snapshot, self.__dict__ = snapshot, state

    def _pinned(self) -> Self:
        """Return a snapshot of the current fit, which a refit on another thread cannot change.

        The snapshot shares `vars(self)` until the next fit, so it sees attributes that users set.
        Methods that must be fast on one row write `self._snapshot or self`, to save this call.
        """
        return self if self._snapshot is None else self._snapshot

    def __getstate__(self) -> dict[str, Any]:
        model = self._pinned()
        state = dict(vars(model))
        state |= {name: without_views(state[name]) for name in self._defaults() if name in state}
        if not model.__sklearn_is_fitted__():
            return version_state() | {"parameters": state}
        fitted_names = {*self._derived_names, *self._extra_names, "_sample"}
        return {
            **version_state(),
            "parameters": {
                name: value for name, value in state.items() if name not in fitted_names
            },
            "attributes": model._extras(),
            **to_state(model._fitted_state()),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            check_version(state)
        except ModelFileError as error:
            raise ModelFileError(f"Cannot unpickle this model: {error}.") from None
        self._replace_vars(vars(self) | self._defaults() | state["parameters"])
        if "trees" in state:
            self._set_fitted_state(from_state(state), state["attributes"])

    def __copy__(self) -> Any:
        other = object.__new__(type(self))
        other._replace_vars(dict(vars(self)))
        return other

    def _repr_html_(self) -> str | None:
        """Show a fitted model in a notebook."""
        from fasttree._display.notebook import notebook_view

        return notebook_view(self) if self.__sklearn_is_fitted__() else None

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        raise NotImplementedError

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The feature names, if `X` had column names and all were strings."""
        names = self._schema.text_names
        if names is None:
            raise AttributeError(
                "This model has no feature_names_in_. That attribute is set only if fit is given "
                "a data frame whose column names are all strings."
            )
        return np.array(names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """A mask of the categorical features, ordered or not. None if there are none."""
        mask = np.array([categories is not None for categories in self.categories_])
        return mask if mask.any() else None

    @property
    def categories_(self) -> list[list[Any] | None]:
        """Each feature's categories in the order of their codes, or None if not categorical."""
        schema = self._schema
        categories = {position: list(each.values) for position, each in schema.categories.items()}
        return [categories.get(position) for position in range(schema.n_columns)]
