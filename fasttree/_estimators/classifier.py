"""Classification trees."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.parameters import (
    Alpha,
    CategoricalFeatures,
    CvRule,
    Folds,
    MaxFeatures,
    Missing,
    MonotonicCst,
    OnUnseen,
    Seed,
    Splitter,
)
from fasttree._estimators.single import SingleTree
from fasttree._estimators.tasks import ClassCriterion, Classifier, ClassWeight, labels_at
from fasttree._estimators.trees import DecisionTree
from fasttree._inputs.weights import Weights, weigh_classes
from fasttree._model.pruning import simplify

Cost = Literal["impurity", "error"]
CvScoring = Literal["brier", "error"]


class TreeClassifier(Classifier, SingleTree):
    """The methods that all single classification trees share: CART, C4.5 and ID3."""

    def _read_held_out(
        self, y: Any, weights: Weights | None, n_rows: int
    ) -> tuple[NDArray[Any], Weights | None]:
        indices = self._read_known_targets(y, n_rows)
        is_known = (indices >= 0).all(axis=1)  # an unknown class is wrong in every subtree
        if not is_known.any():
            raise ValueError(
                "No row of y has a class that fit saw, so there is nothing to prune by. Pass y "
                "with the labels that are in classes_."
            )
        if self.class_weight is not None:
            known = np.where(is_known, 1.0 if weights is None else weights, 0.0)
            weights = weigh_classes(self.class_weight, self._classes, np.maximum(indices, 0), known)
        return np.where(indices < 0, self.tree_.max_n_classes, indices), weights

    def simplify(self) -> Self:
        """Return a new estimator in which each subtree that predicts one class is a leaf.

        Probabilities become those of the merged leaves. `predict` gives the same classes, unless
        C4.5 or ID3 spreads a row over several leaves.
        """
        model = self._pinned()
        return model._with_tree(simplify(model.tree_))

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Return the heaviest class in each row's leaf, in a column for each of several outputs."""
        model = self._snapshot or self  # `_pinned()`, inlined for speed on one row
        indices = model._predict_indices(X)
        return labels_at(model.classes_, indices)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the weighted share of each class in each row's leaf.

        That is an array of shape (n_rows, n_classes), or with several outputs a list of them.
        """
        model = self._snapshot or self
        tree = model.tree_
        probabilities = model._answer(X, tree, tree.shares)
        return probabilities if model.n_outputs_ == 1 else model._by_output(probabilities)

    def predict_one(self, row: Any) -> Any:
        """Return the class of one row: a mapping by column name, or a sequence of values."""
        model = self._snapshot or self
        tree = model.tree_
        answer = model._one_row.predict(row, model.on_unseen, tree)
        return answer if model.n_outputs_ == 1 else labels_at(model.classes_, answer[np.newaxis])[0]

    def predict_proba_one(self, row: Any) -> Any:
        """Return one row's share of each class, in the order of `classes_`."""
        model = self._snapshot or self
        tree = model.tree_
        probabilities = model._one_row.shares(row, model.on_unseen, tree)
        return probabilities if model.n_outputs_ == 1 else model._by_output(probabilities)

    def _predict_indices(self, X: Any) -> NDArray[np.int64]:
        tree = self.tree_
        return self._answer(X, tree, tree.majorities)


class DecisionTreeClassifier(TreeClassifier, DecisionTree):
    """An exact classification tree (CART).

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity to lower. The last two are the same.
    splitter : {"best", "random", "oblique"}
        Try every cut of each column; one random cut of each; or also weighted sums of columns.
    max_depth : int, optional
        The most splits on any path.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.
    max_features : int, float or {"sqrt", "log2"}, optional
        How many columns to draw at each node. If all are constant, one more is drawn.
    random_state : int, RandomState or Generator, optional
        Seeds those draws, and the choice between columns that split equally well.
    max_leaf_nodes : int, optional
        Make the best splits first, and stop at this many leaves.
    min_impurity_decrease : float
        The least fall in impurity, times the node's share of the weight, for a split.
    class_weight : dict, list of dicts or "balanced", optional
        Multiplies the weights of each class. "balanced" gives all classes one total weight.
        Several outputs take a dict each.
    ccp_alpha : float or "cv"
        Prune each subtree that lowers the cost by no more than this for each added leaf.
        "cv" chooses it by cross-validation.
    ccp_cost : {"impurity", "error"}
        That cost. "error" is the share of the weight that is misclassified.
    cv : int, splitter or list of pairs
        A number of shuffled folds, stratified by class; a scikit-learn splitter; or the
        training and the held-out rows of each fold.
    cv_rule : {"1se", "min"}
        Take the smallest tree within a standard error of the best, or the best.
    cv_scoring : {"brier", "error"}
        The loss on held-out rows: the squared error of the probabilities, or misclassification.
    monotonic_cst : array-like or dict by column name, optional
        1 or -1 for a column makes the probability of ``classes_[1]`` never fall, or never rise,
        as that column rises.
    categorical_features : "from_dtype", names, indices, a mask or None
        The columns to split by sets of levels. By default, those of text or a categorical dtype.
    max_bins : int, optional
        From 2 to 255: first put each column into so many quantile bins, and cut only between them.
    missing : {"learn", "surrogate"}
        Learn a side for missing values at each split, or route them by other columns.
    max_surrogates : int
        The most surrogate splits to keep at a node.
    on_unseen : {"warn", "ignore", "error"}
        What a category that `fit` did not see brings about. The first two treat it as missing,
        or as rare in a column whose rare categories were pooled.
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
    ccp_alpha_ : float
        The alpha that the tree is pruned at.
    cv_results_ : dict of arrays
        After ``ccp_alpha="cv"``: each candidate's "ccp_alpha", "n_leaves", "train_loss",
        "test_loss", and the "std_error" of its difference to the best.
    """

    ccp_cost: Cost
    cv_scoring: CvScoring

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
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
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        max_bins: int | None = None,
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        ccp_cost: Cost = "impurity",
        cv: Folds = 5,
        cv_rule: CvRule = "1se",
        cv_scoring: CvScoring = "brier",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default tries random cuts of a few columns."""

    def __init__(
        self,
        *,
        criterion: ClassCriterion = "gini",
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
        ccp_alpha: Alpha = 0.0,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        max_bins: int | None = None,
        missing: Missing = "learn",
        max_surrogates: int = 5,
        on_unseen: OnUnseen = "warn",
        ccp_cost: Cost = "impurity",
        cv: Folds = 5,
        cv_rule: CvRule = "1se",
        cv_scoring: CvScoring = "brier",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())
