"""`export_rules`: a tree as one rule for each leaf."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._display.target_class import read_target_class
from fasttree._estimators.single import SingleTree
from fasttree._explain.arguments import check_optional_targets, single_tree, to_json_value
from fasttree._explain.conditions import Condition, ConditionWriter, Record
from fasttree._explain.leaf_statistics import observed_means, observed_rates
from fasttree._explain.rows import read_rows
from fasttree._explain.wrappers import unwrapped
from fasttree._model.tree import LEAF, Floats, Tree

Fields = dict[str, list[Any]]
"""Fields of the rules, each with an item for each leaf."""


def export_rules(
    model: SingleTree,
    X: Any = None,
    y: Any = None,
    target_class: Any = None,
    *,
    feature_names: Iterable[Any] | None = None,
) -> list[Record]:
    """Describe each leaf of a tree as a rule, and optionally measure the rules on some rows.

    Parameters
    ----------
    model : estimator
        A fitted single tree, such as a `DecisionTreeClassifier` or one of a forest's `estimators_`.
    X : table of shape (n_rows, n_features), default=None
        Training rows or new rows, on which to measure the rules.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The targets of `X`.
    target_class : label or list of labels, default=None
        The class that every rule reports on. By default, each rule reports on the class that it
        predicts. With several outputs, pass a list with one class for each output.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.

    Returns
    -------
    rules : list of dict
        One dict for each leaf, which `pandas.DataFrame` and `json.dumps` accept. Its keys are:

        - "leaf" and "prediction": the leaf's id, and what it predicts.
        - "rule" and "conditions": the rule as text, and as a list of exact conditions.
        - "support" and "weight": the number of training rows, and their total sample weight.
        - In classification, "target_class" and the "probability" that the leaf gives it.
        - With `monotonic_cst`, "unconstrained": the probability or value before it was clipped.
        - With `shrinkage`, "unshrunk": the probability or value that the leaf's rows alone give.
        - With `X`, "count": the number of rows that meet the rule.
        - With `y` in classification, "rate", "rate_low", "rate_high", "lift" and "recall".
        - With `y` in regression, "mean", "mean_low", "mean_high" and "lift".

        The keys that end in "_low" and "_high" bound a 95% interval. A value that cannot be
        computed is None. With several outputs, a value that depends on the output is a list.

    Raises
    ------
    TypeError
        If `model` is not a single tree.
    ValueError
        If `y` is passed without `X`, or `target_class` is not a class of the model.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> for rule in fasttree.export_rules(tree, feature_names=["width"]):
    ...     print(rule["rule"], rule["prediction"], rule["support"])
    width <= 5 small 2
    width > 5 large 1
    """
    model = unwrapped(model)
    tree = single_tree(model)
    check_optional_targets(X, y)
    writer = ConditionWriter(SplitFormatter(model, Style(), feature_names), tree.spreads_missing)
    targets = _target_classes(model, target_class)
    conditions = list(_conditions_by_leaf(tree, writer))
    fields: Fields = {
        "leaf": tree.leaves.tolist(),
        "rule": [" and ".join(each["text"] for each in path) or "always" for path in conditions],
        **_merge_outputs(
            [_prediction_fields(model, output, classes) for output, classes in enumerate(targets)]
        ),
        "support": [
            to_json_value(int(n) if n.is_integer() else n) for n in tree.n_rows[tree.leaves]
        ],
        "weight": tree.weighted_n_node_samples[tree.leaves].tolist(),
    }
    if X is not None:
        leaves = tree.leaf_indices[model.apply(X)]
        meets = _meets_leaf_rule(model, X, leaves)
        leaves = np.where(meets, leaves, tree.n_leaves)  # an extra index for rows with no rule
        counts = np.bincount(leaves, minlength=tree.n_leaves + 1)
        fields["count"] = counts[:-1].tolist()
    if y is not None:
        observed = [
            observed_means(leaves, counts, column)
            if classes is None
            else observed_rates(leaves, counts, column, classes)
            for column, classes in zip(
                model._read_known_targets(y, len(leaves)).T, targets, strict=True
            )
        ]
        fields |= _merge_outputs(
            [{key: _json_numbers(x[:-1]) for key, x in each.items()} for each in observed]
        )
    fields["conditions"] = conditions
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]


def _conditions_by_leaf(tree: Tree, writer: ConditionWriter) -> Iterator[list[Record]]:
    stack: list[tuple[int, dict[Any, tuple[Condition, Record]]]] = [(0, {})]
    while stack:
        node, path = stack.pop()
        if tree.right[node] == LEAF:
            yield [dict(record) for _, record in path.values()]
            continue
        tests, children = tree.tests_at(node), tree.branches(node)
        split = tests[0]
        key = split.terms or split.feature
        before = path[key][0] if key in path else Condition(split)
        after = before.by_branches(tree, node, tests)
        for child, condition in zip(children[::-1], after[::-1], strict=True):
            stack.append((child, path | {key: (condition, writer.record(condition))}))


def _meets_leaf_rule(model: SingleTree, X: Any, leaves: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Say which rows meet their leaf's rule. In C4.5, one whose category has no branch does not."""
    tree, meets = model.tree_, np.ones(len(leaves), bool)
    columns = np.unique(tree.arrays.test_feature).tolist() if tree.spreads_missing else []
    rows = read_rows(model, X) if columns else np.empty(0)
    for column in columns:
        wanted = np.full(tree.node_count, np.nan)
        for node in np.flatnonzero((tree.feature == column) & ~tree.is_joined).tolist():
            split = tree.tests_at(node)[0]
            for category, child in zip(split.categories, tree.branches(node), strict=True):
                wanted[child : tree.ends[child]] = category
        meets &= ~(np.abs(rows[:, column] - wanted[tree.leaves][leaves]) > 0)
    return meets


def _target_classes(model: SingleTree, target_class: Any) -> list[NDArray[np.intp] | None]:
    """Return the index of the class to report on, by output and leaf, or None in regression."""
    tree = model.tree_
    if (indices := read_target_class(model, target_class)) is None:
        return list(_leaf_classes(tree)) if tree.class_counts else [None] * tree.n_outputs
    return [np.full(tree.n_leaves, index) for index in indices]


def _leaf_classes(tree: Tree) -> NDArray[np.int64]:
    """Return the index of the predicted class, by output and leaf."""
    return tree.predicted_classes[tree.leaves].reshape(tree.n_leaves, -1).T


def _prediction_fields(model: SingleTree, output: int, classes: NDArray[np.intp] | None) -> Fields:
    tree = model.tree_
    reported = tree.leaves, output, 0 if classes is None else classes
    fields: Fields = {"prediction": tree.value[reported].tolist()}
    if classes is not None:
        labels = list(map(to_json_value, model._classes[output]))
        fields = {
            "prediction": [labels[index] for index in _leaf_classes(tree)[output]],
            "target_class": [labels[index] for index in classes],
            "probability": fields["prediction"],
        }
    if tree.task.directions is not None:
        fields["unconstrained"] = tree.summary.observed[reported].tolist()
    if tree.task.shrinkage:
        fields["unshrunk"] = tree.summary.observed[reported].tolist()
    return fields


def _json_numbers(numbers: Floats) -> list[float | None]:
    """Convert numbers to a list. JSON has no NaN or infinity, so these become None."""
    listed: list[float | None] = np.where(np.isfinite(numbers), numbers, None).tolist()  # type: ignore[call-overload]
    return listed


def _merge_outputs(outputs: list[Fields]) -> Fields:
    """Combine the fields of several outputs, so that each leaf has a list for each field."""
    if len(outputs) == 1:
        return outputs[0]
    return {
        key: list(map(list, zip(*(fields[key] for fields in outputs), strict=True)))
        for key in outputs[0]
    }
