"""`to_sklearn`. The layout of scikit-learn's nodes varies, so they are filled by field name."""

import re
from copy import copy, deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._estimators.exact_boosters import ExactBooster
from fasttree._estimators.hist_boosters import HistBooster
from fasttree._estimators.single import SingleTree
from fasttree._explain.wrappers import unwrapped
from fasttree._export.float32 import are_float32, are_short_decimals, narrowed_thresholds
from fasttree._export.formula import ExportError, Formula, check_splits_supported, to_formula
from fasttree._export.sklearn_categories import N_CODES, CategoryCodes
from fasttree._inputs.schema import Schema
from fasttree._model.decisions import Decision
from fasttree._model.tree import LEAF, Floats, Tree
from fasttree._optional import optional

_NOT_COPIED = {"categorical_features", "monotonic_cst", "interaction_cst", "ccp_alpha", "n_jobs"}

_HIST_LOSSES = {"log_loss", "squared_error", "absolute_error", "quantile", "poisson", "gamma"}
# A loss that scikit-learn lacks is replaced by one with the same link, which predicts the same.
_LOSS_OF_LINK = {
    "identity": "squared_error",
    "exp": "poisson",
    "logistic": "log_loss",
    "softmax": "log_loss",
}

_OLDEST, _OLDEST_WITH_CATEGORIES = (1, 9), (1, 10)
_BITSET_SPLIT = 1  # a value of `split_kind`


def to_sklearn(model: Any) -> Any:
    """Convert a model to the scikit-learn estimator of the same name, already fitted.

    scikit-learn's trees and forests round their input to float32. Their thresholds are chosen so
    that a value stays on its side if it prints the same as float32. That holds for every value of
    up to six significant digits, and for most of seven.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model of fasttree.

    Returns
    -------
    estimator : scikit-learn estimator
        A fitted estimator with the same trees. If the model has a decision rule, it is inside a
        `FixedThresholdClassifier`.

    Raises
    ------
    ExportError
        If the model is C4.5 or ID3, has surrogate or oblique splits, or has a feature of times.
        If it has categories, and is a booster with exact splits, tells apart over 254 categories
        of a feature, or scikit-learn is older than 1.10. Also if float32 cannot distinguish the
        training values beside a threshold, or no `FixedThresholdClassifier` decides exactly as the
        model's rule does.
    ImportError
        If scikit-learn 1.9 or later is not installed.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> fasttree.to_sklearn(tree).predict([[3], [7]]).tolist()
    ['small', 'large']
    """
    version = _checked_version()
    model = unwrapped(model)
    formula = to_formula(model)
    check_splits_supported(formula, "scikit-learn")
    schema = formula.schema
    _check_features(model, schema, version)
    codes = CategoryCodes(formula)
    if isinstance(model, SingleTree):
        converted = _tree(model, formula, formula.trees[0], formula.float64_columns(), codes)
    elif isinstance(model, ExactBooster):
        converted = _exact_booster(model, formula, codes)
    elif isinstance(model, HistBooster):
        converted = _hist_booster(model, formula, codes)
    else:
        converted = _unfitted(model, "sklearn.ensemble")
        pairs = zip(model.estimators_, formula.trees, strict=True)
        columns = formula.float64_columns()
        converted.estimators_ = [
            _tree(estimator, formula, tree, columns, codes) for estimator, tree in pairs
        ]
        converted.n_estimators, converted.estimator_ = len(formula.trees), converted.estimator
    if schema.categories:
        converted.categorical_features = codes.is_categorical.copy()
        converted.is_categorical_ = codes.is_categorical
        converted._preprocessor = codes.preprocessor(for_booster=isinstance(model, HistBooster))
    if schema.text_names is not None:
        converted.feature_names_in_ = model.feature_names_in_
    if formula.decision is None:
        return converted
    wrapper = optional("sklearn.model_selection", "scikit-learn").FixedThresholdClassifier(
        converted, **_threshold_parameters(model, formula, formula.decision)
    )
    wrapper.estimator_, wrapper.n_features_in_ = converted, schema.n_columns
    if schema.text_names is not None:
        wrapper.feature_names_in_ = converted.feature_names_in_
    return wrapper


def _threshold_parameters(model: Any, formula: Formula, decision: Decision) -> dict[str, Any]:
    """Return the parameters of a `FixedThresholdClassifier` that decides as the model does."""
    cutoff, reason = formula.cutoff, "scikit-learn has no classifier that takes a cost matrix"
    if isinstance(model, ExactBooster):
        reason = (
            "scikit-learn's GradientBoostingClassifier rounds its scores differently, so rows at "
            "the threshold could change their class"
        )
    elif cutoff is not None and cutoff.upper_class == 1:
        return {"threshold": cutoff.score, "response_method": "decision_function"}
    elif decision.threshold is not None:
        pos_label = None if decision.positive else formula.classes[0].tolist()[0]
        return {"threshold": decision.threshold, "pos_label": pos_label}
    raise ExportError(
        f"The model's decision rule cannot be converted: {reason}. Convert model.with_decision(), "
        "which has no rule, and apply the rule to its probabilities."
    )


def _check_features(model: Any, schema: Schema, version: tuple[int, ...]) -> None:
    """Raise if scikit-learn's estimator could not read one of the model's features."""
    for column, encoding in schema.encodings.items():
        if encoding.takes_numbers:
            continue
        if column not in schema.categories:
            reason = "dates or times, which scikit-learn's trees do not take"
        elif isinstance(model, ExactBooster):
            reason = f"categories, which scikit-learn's {type(model).__name__} does not take"
        elif version < _OLDEST_WITH_CATEGORIES:
            reason = "categories, which to_sklearn converts only for scikit-learn 1.10 or later"
        else:
            continue
        raise ExportError(
            f"Feature {schema.name(column)!r} holds {reason}. Encode the feature as numbers or "
            "drop it, and fit again."
        )


def _checked_version() -> tuple[int, ...]:
    version = optional("sklearn", "scikit-learn").__version__
    if (numbers := tuple(map(int, re.findall(r"\d+", version)[:2]))) < _OLDEST:
        raise ImportError(
            f"to_sklearn needs scikit-learn {'.'.join(map(str, _OLDEST))} or later, and this is "
            f"{version}. Run: pip install --upgrade scikit-learn"
        )
    return numbers


def _unfitted(model: Any, module: str) -> Any:
    """Make the estimator without trees. It gets the parameters that mean the same in both."""
    namespace = optional(module, "scikit-learn")
    names = (kind.__name__ for kind in type(model).__mro__)
    converted = getattr(
        namespace, next((n for n in names if hasattr(namespace, n)), "DecisionTreeClassifier")
    )()
    shared = converted.get_params(deep=False).keys() & model.get_params().keys() - _NOT_COPIED
    converted.set_params(**{name: getattr(model, name) for name in shared})
    for name in ("n_features_in_", "n_outputs_", "classes_", "n_classes_", "max_features_"):
        if name in vars(model):
            setattr(converted, name, deepcopy(getattr(model, name)))
    converted.is_categorical_ = converted._preprocessor = None
    return converted


def _tree(
    model: Any, formula: Formula, tree: Tree, float64_columns: set[int], codes: CategoryCodes
) -> Any:
    thresholds = narrowed_thresholds(tree, float64_columns)
    _require_float32(tree, thresholds[tree.splits], formula)
    converted = _unfitted(model, "sklearn.tree")
    # A fit on one row gives a `tree_` in the installed version's layout, whose state is replaced.
    stump = optional("sklearn.tree", "scikit-learn").DecisionTreeRegressor()
    kind, arguments, state = stump.fit(np.zeros((1, tree.n_features)), [0]).tree_.__reduce__()
    n_categories = [np.where(codes.is_categorical, N_CODES, each) for each in arguments[3:]]
    converted.tree_ = kind(tree.n_features, tree.n_classes, tree.n_outputs, *n_categories)
    is_categorical, bitsets = codes.left_bitsets(tree)
    fields: dict[str, Any] = {
        "left_child": tree.children_left,
        "right_child": tree.children_right,
        "feature": tree.feature,
        "threshold": np.where(is_categorical, np.nan, thresholds),
        "impurity": tree.impurity,
        "n_node_samples": tree.n_node_samples,
        "weighted_n_node_samples": tree.weighted_n_node_samples,
        "missing_go_to_left": tree.missing_go_to_left,
        "split_kind": np.where(is_categorical, _BITSET_SPLIT, tree.split_kind),
        "left_cat_bitset": bitsets,
    }
    nodes = _filled(state["nodes"].dtype, fields)
    shape = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    converted.tree_.__setstate__(state | shape | {"nodes": nodes, "values": tree.value.copy()})
    return converted


def _filled(dtype: Any, fields: dict[str, NDArray[Any]]) -> NDArray[Any]:
    nodes = np.zeros(len(fields["missing_go_to_left"]), dtype)
    for name in fields.keys() & set(dtype.names):
        nodes[name] = fields[name]
    return nodes


def _require_float32(tree: Tree, moved: Floats, formula: Formula) -> None:
    """Raise unless the training values beside each threshold stay on their sides as float32.

    A random cut may land next to a value by chance. With random cuts, a column is therefore refused
    only if most of its cuts fail.
    """
    thresholds, margins = tree.threshold[tree.splits], tree.margin[tree.splits]
    columns = tree.feature[tree.splits]
    neighbours = thresholds + np.outer([-1, 1], margins)
    with np.errstate(all="ignore"):
        below, above = narrowed = neighbours.astype(np.float32).astype(np.float64)
        holds = (below <= moved) & (moved < above) & np.isfinite(narrowed).all(axis=0)
        if formula.has_random_cuts or formula.is_edited:  # one neighbour is a training value
            holds |= are_float32(neighbours, np.abs(thresholds) + margins).any(axis=0) & (
                margins > 0
            )
        if formula.is_edited:  # and it may be at the threshold, which says nothing of the other
            holds |= (margins == 0) & (below <= moved) & np.isfinite(below)
            holds |= are_short_decimals(neighbours).any(axis=0)
    fails = ~holds & (thresholds < np.inf)
    if formula.has_random_cuts:
        fails &= (np.bincount(columns, fails) > np.bincount(columns) / 2)[columns]
    if len(failing := np.flatnonzero(fails)):
        name = formula.schema.name(columns[failing[0]].item())
        advice = "Subtract an offset from the feature or convert it to float32, and fit again."
        if formula.is_edited and margins[failing[0]] == 0:
            advice = "Give the split a threshold of at most six significant digits."
        raise ExportError(
            f"scikit-learn rounds its input to float32, which cannot distinguish the values of "
            f"feature {name!r} near {thresholds[failing[0]].item()!r}. {advice}"
        )


def _fitted_booster(model: Any, formula: Formula, **plain: Any) -> Any:
    """Fit a boosted model on a few rows with `plain` parameters, to create its private parts."""
    converted = _unfitted(model, "sklearn.ensemble")
    if isinstance(model, HistBooster) and model._loss_and_seed["loss"] not in _HIST_LOSSES:
        converted.loss = _LOSS_OF_LINK[formula.link]
    given, n_labels = converted.get_params(), len(formula.classes[0]) if formula.classes else 2
    if n_labels == 1:
        raise ExportError(
            "scikit-learn's boosted classifier needs at least two classes, but this model has one. "
            "Fit on rows of two or more classes."
        )
    plain |= {"warm_start": False, "verbose": 0}
    converted.set_params(**plain, **dict.fromkeys(given.keys() & {"class_weight", "random_state"}))
    converted.fit(np.zeros((n_labels, formula.schema.n_columns)), np.arange(n_labels) + 1)
    converted.set_params(**given)
    if formula.classes:
        converted.classes_ = formula.classes[0].copy()
    return converted


def _exact_booster(model: Any, formula: Formula, codes: CategoryCodes) -> Any:
    converted = _fitted_booster(
        model,
        formula,
        n_estimators=1,
        n_iter_no_change=None,
        subsample=1.0,
        init=None,
        criterion="deprecated",
    )
    columns, start = formula.float64_columns(), model._boosted.start
    regression = formula._replace(classes=[])
    trees = [
        _tree(each, regression, each.tree_.scratch(), columns, codes)
        for each in model.estimators_.flat
    ]
    converted.estimators_ = np.array(trees, object).reshape(model.estimators_.shape)
    converted.learning_rate, converted.n_estimators_ = (
        model._private_extras["rate"],
        model.n_estimators_,
    )
    converted.train_score_ = model.train_score_.copy()
    constant = model._objective.predict(start[np.newaxis].copy())
    if formula.classes:
        converted.init_.class_prior_ = constant[0]
    else:
        converted.init_.constant_ = constant[np.newaxis]
    return converted


def _hist_booster(model: Any, formula: Formula, codes: CategoryCodes) -> Any:
    converted = _fitted_booster(model, formula, max_iter=1, early_stopping=False)
    if formula.classes:
        converted._label_encoder.classes_ = converted.classes_
    # The booster's preprocessor moves the categorical features to the front.
    order = np.argsort(~codes.is_categorical, kind="stable")
    if formula.schema.categories:
        mapper = converted._bin_mapper
        converted._is_categorical_remapped = codes.is_categorical[order]
        mapper.is_categorical_ = converted._is_categorical_remapped.astype(np.uint8)
        for position in range(len(formula.schema.categories)):
            mapper.bin_thresholds_[position] = np.arange(N_CODES, dtype=np.float64)
    template, positions = converted._predictors[0][0], np.argsort(order)
    predictors = [
        _predictor(template, *pair, codes, positions)
        for pair in zip(formula.trees, formula.leaf_values, strict=True)
    ]
    n_trees_per_round = formula.n_trees_per_round
    converted._predictors = [
        predictors[index : index + n_trees_per_round]
        for index in range(0, len(predictors), n_trees_per_round)
    ]
    converted._baseline_prediction = formula.start[np.newaxis].copy()
    converted.train_score_, converted.validation_score_ = (
        model.train_score_,
        model.validation_score_,
    )
    return converted


def _predictor(
    template: Any,
    tree: Tree,
    leaf_values: Floats,
    codes: CategoryCodes,
    positions: NDArray[np.intp],
) -> Any:
    is_categorical, bitsets = codes.left_bitsets(tree)
    fields = {
        "value": leaf_values[tree.leaf_indices, 0] * (tree.right == LEAF),
        "count": tree.n_node_samples,
        "feature_idx": positions[np.maximum(tree.feature, 0)],
        "is_categorical": is_categorical,
        "bitset_idx": np.where(is_categorical, np.cumsum(is_categorical) - 1, 0),
        "num_threshold": tree.threshold,
        "missing_go_to_left": tree.missing_go_to_left,
        "left": np.maximum(tree.children_left, 0),
        "right": np.maximum(tree.children_right, 0),
        "depth": tree.depths,
        "is_leaf": tree.right == LEAF,
    }
    predictor = copy(template)
    predictor.nodes = _filled(template.nodes.dtype, fields)
    predictor.raw_left_cat_bitsets = predictor.binned_left_cat_bitsets = bitsets[is_categorical]
    return predictor
