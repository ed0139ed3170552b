"""What classification and regression trees share."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import TrainingSet, grow_tree
from fasttree._estimators.base import Estimator, SetByFit
from fasttree._estimators.parameters import check_parameters, resolve_directions, resolve_rules
from fasttree._estimators.progress import progress
from fasttree._inputs.schema import Schema
from fasttree._inputs.tables import learn_table, open_training_table, read_table
from fasttree._inputs.targets import label_list
from fasttree._inputs.weights import Weights, read_weights
from fasttree._model.one_row import RowPredictor
from fasttree._model.prediction import QUICK_ROWS, answer_table
from fasttree._model.pruning import prune, pruning_path
from fasttree._model.tree import Nodes, Tests, Tree

Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"  # a slow import
Splitter = Literal["best", "random"]
MaxFeatures = float | Literal["sqrt", "log2"] | None
MonotonicCst = Iterable[int] | Mapping[Any, int] | None
CategoricalFeatures = Literal["from_dtype"] | Iterable[Hashable] | None
Missing = Literal["learn", "surrogate"]
OnUnseen = Literal["warn", "ignore", "error"]


class Targets(NamedTuple):
    """`y` and the weights as the core takes them, and the fitted attributes that they give."""

    matrix: NDArray[np.uint32] | NDArray[np.float64]
    n_classes: tuple[int, ...]
    weights: Weights | None
    attributes: dict[str, Any]


class PruningPath(dict[str, NDArray[np.float64]]):
    """Two arrays, to be read by key or as attributes."""

    @property
    def ccp_alphas(self) -> NDArray[np.float64]:
        return self["ccp_alphas"]

    @property
    def impurities(self) -> NDArray[np.float64]:
        return self["impurities"]


class DecisionTree(Estimator):
    """Fitting, and the methods that do not depend on the kind of target."""

    _criteria: ClassVar[tuple[str, ...]]

    criterion: str
    splitter: Splitter
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: MaxFeatures
    random_state: Seed
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: MonotonicCst
    categorical_features: CategoricalFeatures
    missing: Missing
    max_surrogates: int
    on_unseen: OnUnseen
    n_jobs: int | None
    verbose: int

    tree_: Tree = SetByFit()  # type: ignore[assignment]
    n_features_in_: int
    n_outputs_: int
    max_features_: int
    _schema: Schema
    _one_row: RowPredictor
    _directions: NDArray[np.int8] | None
    _quick_rows: int  # 0 if even a float matrix has to be encoded

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store the `locals()` of an `__init__`."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_rows, n_columns)
            Numbers, booleans, text, categories, dates and durations. None, NaN, NaT and null
            are missing values.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Class labels of any sortable type, or finite numbers.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 3 acts as three such rows, and a weight of 0 as none.
        check_input : bool
            Ignored, here and in the other methods: the checks are too quick to skip.
        """
        check_parameters(self, self._criteria)
        table = open_training_table(X)
        n_rows, n_columns = table.shape
        weights = read_weights(sample_weight, n_rows)
        targets, n_classes, weights, attributes = self._read_targets(y, weights, n_rows)
        schema, numbers = learn_table(table, self.categorical_features, weights)
        directions = resolve_directions(self.monotonic_cst, schema, targets.shape[1], n_classes)
        rules = resolve_rules(self, n_rows, n_columns, directions)
        training = TrainingSet(numbers, schema.count_levels(), targets, n_classes, weights)
        with progress(self.verbose, n_rows, "row") as advance:
            nodes, tests = grow_tree(training, rules, self.n_jobs, advance)
        tree = Tree(Nodes(**nodes), Tests(**tests), n_columns, n_classes, rules.criterion)
        labels = label_list(attributes["classes_"]) if len(n_classes) == 1 else None
        vars(self).update(  # one step, which neither a signal nor a thread can divide
            attributes,
            tree_=prune(tree, float(self.ccp_alpha)) if self.ccp_alpha else tree,
            n_features_in_=n_columns,
            n_outputs_=targets.shape[1],
            max_features_=rules.max_features,
            _schema=schema,
            _one_row=RowPredictor(schema, labels),
            _directions=directions,
            _quick_rows=QUICK_ROWS if schema.takes_numbers else 0,
        )
        return self

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> PruningPath:
        """Return the `ccp_alphas` at which the tree for this data shrinks, and its `impurities`.

        The estimator itself is neither fitted nor changed.
        """
        unpruned = copy.copy(self)
        unpruned.ccp_alpha = 0.0
        unpruned.random_state = copy.deepcopy(self.random_state)
        alphas, impurities = pruning_path(unpruned.fit(X, y, sample_weight).tree_)
        return PruningPath(ccp_alphas=alphas, impurities=impurities)

    def _answer(self, X: Any, tree: Tree, answers: NDArray[Any] | None) -> NDArray[Any]:
        """Return each row's entry in a table of answers by node; with None, its leaf's id."""
        quick = tree.router.answer(X, answers, self._quick_rows)
        if quick is not None:
            return quick
        numbers = read_table(X, self._schema, type(self).__name__, self.on_unseen)
        return answer_table(tree.router, numbers, answers, self.n_jobs)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Return the id of each row's leaf."""
        return self._answer(X, self.tree_, None)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a SciPy CSR matrix with a 1 for each node that a row passes through."""
        tree = self.tree_
        return tree.path_matrix(self._answer(X, tree, None))

    def get_depth(self) -> int:
        """Return the number of splits on the longest path."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity; zeros if there is none."""
        return self.tree_.compute_feature_importances()

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns, if `X` had names and all were strings."""
        names = self._fitted_schema.text_names
        if names is None:
            raise AttributeError(
                "feature_names_in_ is set by fitting on a frame with named columns."
            )
        return np.array(names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Whether each column is categorical, ordered or not; None if none is."""
        mask = np.array([levels is not None for levels in self.categories_])
        return mask if mask.any() else None

    @property
    def categories_(self) -> list[list[Any] | None]:
        """Each column's levels in the order of their codes, or None if it has none."""
        schema = self._fitted_schema
        levels = {position: list(each.levels) for position, each in schema.categories.items()}
        return [levels.get(position) for position in range(schema.n_columns)]

    @property
    def _fitted_schema(self) -> Schema:
        _ = self.tree_  # raises before `fit`
        return self._schema

    def __sklearn_is_fitted__(self) -> bool:
        return "tree_" in vars(self)
