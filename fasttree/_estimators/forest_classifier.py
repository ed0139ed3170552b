"""Classification forests."""

from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.classifier import DecisionTreeClassifier, ExtraTreeClassifier
from fasttree._estimators.forests import Forest, OobScore
from fasttree._estimators.models import FitData
from fasttree._estimators.parameters import (
    FOREST_CLASS_WEIGHT,
    CategoricalFeatures,
    MaxFeatures,
    MonotonicCst,
    OnUnseen,
    Seed,
    Splitter,
)
from fasttree._estimators.tasks import ClassCriterion, Classifier, ClassWeight, labels_at
from fasttree._inputs.weights import Weights
from fasttree._model.bagged import heaviest
from fasttree._model.tree import Floats

ForestClassWeight = ClassWeight | Literal["balanced_subsample"]


class ForestClassifier(Classifier, Forest):
    _own_constraints: ClassVar[dict[str, Any]] = Forest._own_constraints | {
        "class_weight": FOREST_CLASS_WEIGHT
    }
    _oob_name = "oob_decision_function_"
    _extra_names = ("oob_score_", _oob_name)

    oob_decision_function_: Floats

    def _class_weight(self) -> Any:
        if self.class_weight != "balanced_subsample":
            return self.class_weight
        return None if self.bootstrap else "balanced"

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the highest mean share, in a column for each of several outputs."""
        model = self._pinned()
        indices = model._predict_indices(X)
        return labels_at(model.classes_, indices)

    def predict_proba(self, X: Any) -> Any:
        """Return the mean of the trees' shares of each class; for several outputs, a list."""
        model = self._pinned()
        probabilities = model._mean(X)
        return probabilities if model.n_outputs_ == 1 else model._by_output(probabilities)

    def predict_one(self, row: Any) -> Any:
        """Return the class of one row: a mapping by column name, or a sequence of values."""
        model = self._pinned()
        indices = heaviest(model._mean_of_one(row), model.n_outputs_)
        if model.n_outputs_ == 1:
            return model._one_row.labels[indices[0]]
        return labels_at(model.classes_, indices)[0]

    def predict_proba_one(self, row: Any) -> Any:
        """Return one row's share of each class, in the order of `classes_`."""
        model = self._pinned()
        probabilities = model._mean_of_one(row)[0]
        return probabilities if model.n_outputs_ == 1 else model._by_output(probabilities)

    def _predict_indices(self, X: Any) -> NDArray[np.intp]:
        ensemble = self._current_ensemble()
        if (quick := self._quick_mean(ensemble, X)) is not None:
            return heaviest(quick, self.n_outputs_)
        return ensemble.heaviest_classes(self._read_table(X), self.n_jobs)

    def _compare_out_of_bag(self, means: Floats, fit_data: FitData) -> tuple[Floats, Any, Any]:
        codes: Any = fit_data.training.targets
        classes: Any = fit_data.classes
        indices, shaped = heaviest(means, len(classes)), means
        if len(classes) == 1:
            classes, codes = classes[0], codes[:, 0]
        else:
            shaped = means.reshape(len(means), len(classes), -1).transpose(0, 2, 1).copy()
        return shaped, labels_at(classes, codes), labels_at(classes, indices)

    def _default_score(self, y: Any, predicted: Any, weights: Weights | None) -> float:
        return float(np.average((y == predicted).reshape(len(y), -1).all(axis=1), weights=weights))


class RandomForestClassifier(ForestClassifier):
    """Classification trees, each grown on a bootstrap and trying a few columns at each node.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Grow each tree on rows drawn with replacement, with chances in proportion to their weights.
    max_samples : int or float, optional
        How many to draw. A float is a share of the total weight, and None is the number of rows.
    oob_score : bool or callable
        Score each training row by the trees that did not draw it: by accuracy, or by a function
        of the true and the predicted labels.
    warm_start : bool
        Keep the fitted trees, and add more up to `n_estimators`.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", optional
        Multiplies the weights of each class. The last balances each tree's own bootstrap.
    random_state : int, RandomState or Generator, optional
        Seeds all draws. None gives another forest each time.

    The other parameters are those of `DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        Fitted trees, which take the forest's columns and predict its labels.
    oob_score_ : float
    oob_decision_function_ : ndarray of shape (n_rows, n_classes) or (n_rows, n_classes, n_outputs)
        With `oob_score`. A row that every tree drew has NaN.
    """

    _member = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: OobScore = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ForestClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        splitter: Splitter = "best",
        max_bins: int | None = None,
        on_unseen: OnUnseen = "warn",
    ) -> None:
        self._store_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """As `RandomForestClassifier`, but with one random cut of each column, and no bootstrap."""

    _member = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: ClassCriterion = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: OobScore = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ForestClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        max_bins: int | None = None,
        on_unseen: OnUnseen = "warn",
    ) -> None:
        self._store_parameters(locals())
