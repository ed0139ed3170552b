"""Classification trees."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.scores import accuracy
from fasttree._estimators.trees import (
    CategoricalFeatures,
    DecisionTree,
    MaxFeatures,
    Missing,
    MonotonicCst,
    OnUnseen,
    Seed,
    Splitter,
    Targets,
)
from fasttree._inputs.targets import read_labels
from fasttree._inputs.weights import Weights, weigh_classes

Criterion = Literal["gini", "entropy", "log_loss"]
ClassWeight = Mapping[Any, float] | Sequence[Mapping[Any, float]] | Literal["balanced"] | None


class DecisionTreeClassifier(DecisionTree):
    """An exact classification tree (CART).

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity to lower. The last two are the same.
    splitter : {"best", "random"}
        Try every cut of each column, or one random cut of each.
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
    class_weight : dict, list of dicts or "balanced", optional
        Multiplies the weights of each class. "balanced" gives all classes one total weight.
        Several outputs take a dict each.
    ccp_alpha : float
        Prune each subtree that lowers the impurity by no more than this for each added leaf.
    monotonic_cst : array-like or dict by column name, optional
        1 or -1 for a column makes the probability of ``classes_[1]`` never fall, or never rise,
        as that column rises.
    categorical_features : "from_dtype", names, indices, a mask or None
        The columns to split by sets of levels. By default, those of text or a categorical dtype.
    missing : {"learn", "surrogate"}
        Learn a side for missing values at each split, or route them by other columns.
    max_surrogates : int
        The most surrogate splits to keep at a node.
    on_unseen : {"warn", "ignore", "error"}
        What a category that `fit` did not see brings about. The first two treat it as missing.
    n_jobs : int, optional
        Threads for `fit` and for large predictions. None uses every available core, up to
        ``OMP_NUM_THREADS``. It never changes a result.
    verbose : int
        Above 0, `fit` shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes_,)
        The labels, sorted. With several outputs, a list of such arrays.
    tree_ : Tree
        The nodes, as arrays.
    n_classes_ : int
        With several outputs, an array.
    n_features_in_, n_outputs_, max_features_ : int
    """

    _estimator_type = "classifier"
    _criteria = get_args(Criterion)

    class_weight: ClassWeight

    classes_: Any
    n_classes_: Any

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def _read_targets(self, y: Any, weights: Weights | None, n_rows: int) -> Targets:
        classes, codes = read_labels(y, n_rows)
        weights = weigh_classes(self.class_weight, classes, codes, weights)
        counts = tuple(map(len, classes))
        attributes = {
            "classes_": classes[0] if len(classes) == 1 else classes,
            "n_classes_": counts[0] if len(classes) == 1 else np.array(counts, np.intp),
        }
        return Targets(codes, counts, weights, attributes)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Return the heaviest class in each row's leaf, in a column for each of several outputs."""
        tree = self.tree_
        places = self._answer(X, tree, tree.majorities)
        labels: NDArray[Any] = self.classes_[places] if places.ndim == 1 else self._named(places)
        return labels

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the weighted share of each class in each row's leaf.

        That is an array of shape (n_rows, n_classes), or with several outputs a list of them.
        """
        tree = self.tree_
        shares = self._answer(X, tree, tree.shares)
        return shares if self.n_outputs_ == 1 else self._by_output(shares)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`, which is -inf for an absent class."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else list(map(np.log, shares))

    def predict_one(self, row: Any) -> Any:
        """Return the class of one row: a mapping by column name, or a sequence of values."""
        tree = self.tree_
        answer = self._one_row.predict(row, self.on_unseen, tree)
        return answer if self.n_outputs_ == 1 else self._named(answer[np.newaxis])[0]

    def predict_proba_one(self, row: Any) -> Any:
        """Return one row's share of each class, in the order of `classes_`."""
        tree = self.tree_
        shares = self._one_row.shares(row, self.on_unseen, tree)
        return shares if self.n_outputs_ == 1 else self._by_output(shares)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A row is right if all its outputs are."""
        tree = self.tree_
        classes = [self.classes_] if self.n_outputs_ == 1 else self.classes_
        return accuracy(y, classes, self._answer(X, tree, tree.majorities), sample_weight)

    def _named(self, places: NDArray[np.int64]) -> NDArray[Any]:
        outputs = zip(self.classes_, places.T, strict=True)
        return np.column_stack([classes[column] for classes, column in outputs])

    def _by_output(self, shares: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        padded = np.split(shares, self.n_outputs_, axis=-1)
        return [each[..., :count] for each, count in zip(padded, self.n_classes_, strict=True)]


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default tries random cuts of a few columns."""

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        splitter: Splitter = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
