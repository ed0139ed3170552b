"""Classification and regression trees."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._core.growing import TrainingSet, grow_tree
from fasttree._estimators.base import Estimator, SetByFit
from fasttree._estimators.parameters import check_parameters, resolve_rules
from fasttree._estimators.progress import progress
from fasttree._estimators.scores import accuracy, r_squared
from fasttree._inputs.tables import Schema, read_table, read_training_table
from fasttree._inputs.targets import read_labels, read_values
from fasttree._inputs.weights import Weights, read_weights, weigh_classes
from fasttree._model.prediction import QUICK_ROWS, answer_table
from fasttree._model.tree import Nodes, Tests, Tree

Targets = NDArray[np.uint32] | NDArray[np.float64]


class DecisionTree(Estimator):
    """What the classifier and the regressor share."""

    _criteria: ClassVar[tuple[str, ...]]

    n_jobs: int | None
    verbose: int

    tree_: Tree = SetByFit()  # type: ignore[assignment]
    _schema: Schema
    n_features_in_: int
    n_outputs_: int
    max_features_: int

    def _read_targets(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[Targets, Weights | None, dict[str, Any]]:
        """Return the targets and weights for the core, and the attributes that they give."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_columns)
            Numbers of any dtype and layout. NaN is a missing value.
        y : array-like of shape (n_rows,)
            Class labels of any sortable type, or finite numbers.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 3 acts as three such rows, and a weight of 0 as none.
        check_input : bool
            Ignored, here and in the other methods: the checks are too quick to skip.
        """
        check_parameters(self, self._criteria)
        schema, blocks = read_training_table(X)
        n_rows = len(blocks[0])
        targets, weights, fitted = self._read_targets(
            y, read_weights(sample_weight, n_rows), n_rows
        )
        rules = resolve_rules(self, n_rows, schema.n_columns)
        n_classes = (fitted["n_classes_"],) if fitted else ()
        n_levels = np.zeros(schema.n_columns, np.int32)
        training = TrainingSet(blocks, n_levels, targets[:, np.newaxis], n_classes, weights)
        with progress(self.verbose, n_rows, "row") as advance:
            nodes, tests = grow_tree(training, rules, self.n_jobs, advance)
        tree = Tree(Nodes(**nodes), Tests(**tests), schema.n_columns, n_classes, rules.criterion)
        vars(self).update(  # one step, which neither a signal nor a thread can divide
            fitted,
            tree_=tree,
            _schema=schema,
            n_features_in_=schema.n_columns,
            n_outputs_=1,
            max_features_=rules.max_features,
        )
        return self

    def _answer(self, X: Any, tree: Tree, answers: NDArray[Any] | None) -> NDArray[Any]:
        """Return each row's entry in a table of answers by node; with None, its leaf's id."""
        quick = tree.router.answer(X, answers, QUICK_ROWS)
        if quick is not None:
            return quick
        blocks = read_table(X, self._schema, type(self).__name__)
        return answer_table(tree.router, blocks, answers, self.n_jobs)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Return the id of each row's leaf."""
        return self._answer(X, self.tree_, None)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a SciPy CSR matrix with a 1 for each node that a row passes through."""
        try:
            from scipy.sparse import csr_matrix
        except ImportError as error:
            raise ImportError("decision_path needs SciPy: pip install scipy") from error

        tree = self.tree_
        visited, starts = tree.paths(self._answer(X, tree, None))
        shape = (len(starts) - 1, tree.node_count)
        return csr_matrix((np.ones_like(visited), visited, starts), shape=shape)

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
        names = self._schema.text_names if self.__sklearn_is_fitted__() else None
        if names is None:
            raise AttributeError(
                "feature_names_in_ is set by fitting on a frame with named columns."
            )
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "tree_" in vars(self)


class DecisionTreeClassifier(DecisionTree):
    """An exact classification tree (CART).

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity to lower. The last two are the same.
    max_depth : int, optional
        The most splits on any path.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.
    max_features : int, float or {"sqrt", "log2"}, optional
        How many columns to draw at each node. If none can be cut, one that can is taken.
    random_state : int, RandomState or Generator, optional
        Seeds those draws, and the choice between columns that split equally well.
    max_leaf_nodes : int, optional
        Make the best splits first, and stop at this many leaves.
    min_impurity_decrease : float
        The least fall in impurity, times the node's share of the weight, for a split.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class. "balanced" gives all classes one total weight.
    n_jobs : int, optional
        Threads for `fit` and for large predictions. None uses every available core, up to
        ``OMP_NUM_THREADS``. It never changes a result.
    verbose : int
        Above 0, `fit` shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes_,)
        The labels, sorted.
    tree_ : Tree
        The nodes, as arrays.
    n_classes_, n_features_in_, n_outputs_, max_features_ : int
    """

    _estimator_type = "classifier"
    _criteria = ("gini", "entropy", "log_loss")

    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        *,
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: "int | np.random.RandomState | np.random.Generator | None" = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read_targets(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[Targets, Weights | None, dict[str, Any]]:
        classes, codes = read_labels(y, n_rows)
        weights = weigh_classes(self.class_weight, classes, codes, weights)
        return codes, weights, {"classes_": classes, "n_classes_": len(classes)}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Return the heaviest class in each row's leaf."""
        tree, classes = self.tree_, self.classes_
        places: NDArray[np.int64] = self._answer(X, tree, tree.majorities)
        return classes[places]

    def predict_proba(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the weighted share of each class in each row's leaf."""
        tree = self.tree_
        return self._answer(X, tree, tree.shares)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithm of `predict_proba`, which is -inf for an absent class."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        tree, classes = self.tree_, self.classes_
        return accuracy(y, classes, self._answer(X, tree, tree.majorities), sample_weight)


class DecisionTreeRegressor(DecisionTree):
    """An exact regression tree (CART).

    Parameters
    ----------
    criterion : {"squared_error"}
        The impurity to lower.

    The other parameters and the attributes are those of `DecisionTreeClassifier`, apart from
    the ones about classes.
    """

    _estimator_type = "regressor"
    _criteria = ("squared_error",)

    def __init__(
        self,
        *,
        criterion: Literal["squared_error"] = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | Literal["sqrt", "log2"] | None = None,
        random_state: "int | np.random.RandomState | np.random.Generator | None" = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read_targets(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[Targets, Weights | None, dict[str, Any]]:
        return read_values(y, n_rows), weights, {}

    def predict(self, X: Any, check_input: bool = True) -> NDArray[np.float64]:
        """Return the weighted mean of each row's leaf."""
        tree = self.tree_
        return self._answer(X, tree, tree.means)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R squared."""
        return r_squared(y, self.predict(X), sample_weight)
