"""C4.5 and ID3."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import TrainingSet, TreeParams
from fasttree._core.train.multiway import MultiwayParams, grow_multiway
from fasttree._estimators.classifier import TreeClassifier
from fasttree._estimators.parameters import MULTIWAY_CONSTRAINTS, CategoricalFeatures, OnUnseen
from fasttree._estimators.progress import progress
from fasttree._inputs.schema import Schema
from fasttree._model.arrays import pack
from fasttree._model.prediction import spread_table, take_rows
from fasttree._model.tree import Floats, Tree
from fasttree._saving.state import FittedState


class MultiwayClassifier(TreeClassifier):
    """A tree with a branch for each category. Missing values go down every branch."""

    _own_constraints: ClassVar[dict[str, Any]] = MULTIWAY_CONSTRAINTS
    _tree_criteria = ("entropy",)
    _multi_output = False
    _spreads_missing = True
    _extra_names = ()

    class_weight = monotonic_cst = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If that fails or is interrupted, the estimator stays as it was.

        `X` and `y` are as for `DecisionTreeClassifier`, but `X` is dense and `y` has one column.
        A weight of 3 acts as three rows. Weights that average under 1 are scaled to average 1.
        """
        fit_data = self._read_fit_data(X, y, sample_weight)
        training = _drop_zero_weights(fit_data.training)
        with progress(self.verbose, len(training.targets), "row") as advance:
            grown = grow_multiway(training, self._multiway_params(), self.n_jobs, advance)
        self._adopt(
            FittedState(fit_data.schema, fit_data.classes, [Tree(pack(grown), fit_data.task)]), {}
        )
        return self

    def _multiway_params(self) -> MultiwayParams:
        raise NotImplementedError

    def _resolve_params(self, n_rows: int, schema: Schema, directions: Any) -> TreeParams:
        return TreeParams("entropy", n_rows, 2, 1, 0.0, 0.0, schema.n_columns, None, seed=0)

    def _dense_reason(self) -> str | None:
        return type(self).__name__

    def _are_valid_extras(self, extras: dict[str, Any], fitted: FittedState) -> bool:
        return not extras and fitted.trees[0].n_outputs == 1

    def predict_proba(self, X: Any, check_input: bool = True) -> Floats:
        """Return the share of each class, as a mean over the leaves that each row reaches."""
        model = self._pinned()
        spreader = model.tree_.spreader
        quick = spreader.total(X, model._quick_rows)
        return (
            spread_table(spreader, model._read_table(X), model.n_jobs) if quick is None else quick
        )

    def predict_proba_one(self, row: Any) -> Floats:
        """Return one row's share of each class, in the order of `classes_`."""
        model = self._pinned()
        spreader = model.tree_.spreader
        found = model._one_row.ask(row, model.on_unseen, lambda one: spreader.total(one, 1))
        probabilities: Floats = found[0]
        return probabilities

    def predict_one(self, row: Any) -> Any:
        """Return the class of one row: a mapping by column name, or a sequence of values."""
        model = self._pinned()
        index = model.predict_proba_one(row).argmax()
        return model._one_row.labels[index]

    def _predict_indices(self, X: Any) -> NDArray[Any]:
        indices: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return indices


def _drop_zero_weights(training: TrainingSet) -> TrainingSet:
    """Remove the rows of weight 0, so that their values cannot become thresholds."""
    if training.weights is None or training.weights.all():
        return training
    rows = np.flatnonzero(training.weights)
    table: Any = training.table
    table = take_rows(table, rows)
    return training._replace(
        table=table, targets=training.targets[rows], weights=training.weights[rows]
    )


class C45Classifier(MultiwayClassifier):
    """Quinlan's C4.5, release 8.

    Parameters
    ----------
    confidence : float
        Above 0 and at most 0.5. Lower values expect more errors of small leaves, and prune more.
    min_samples_leaf : int
        The fewest rows that two of a node's branches must have. Weights count as rows.
    prune : bool
        Prune by expected errors. Subtrees that do not lower the training error go regardless.
    subtree_raising : bool
        Let pruning replace a node by its heaviest branch, and not only by a leaf.

    The other parameters and the attributes are those of `DecisionTreeClassifier`.
    """

    confidence: float
    min_samples_leaf: int
    prune: bool
    subtree_raising: bool

    def __init__(
        self,
        confidence: float = 0.25,
        min_samples_leaf: int = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        *,
        categorical_features: CategoricalFeatures = "from_dtype",
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _multiway_params(self) -> MultiwayParams:
        return MultiwayParams(
            is_id3=False,
            min_rows=float(min(self.min_samples_leaf, 2**1000)),
            prunes=bool(self.prune),
            raises=bool(self.subtree_raising),
            confidence=float(self.confidence),
        )


class ID3Classifier(MultiwayClassifier):
    """Quinlan's ID3: the split of highest information gain, down to pure leaves of any size.

    Numbers and missing values are handled too. The parameters and the attributes are those of
    `DecisionTreeClassifier`.
    """

    def __init__(
        self,
        *,
        categorical_features: CategoricalFeatures = "from_dtype",
        on_unseen: OnUnseen = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _multiway_params(self) -> MultiwayParams:
        return MultiwayParams(is_id3=True, min_rows=1)

    def prune(self, ccp_alpha: float) -> Self:
        """Return a new estimator without the nodes that gain no more than this for each leaf."""
        return self._pinned()._pruned(ccp_alpha)
