"""`export_rules`: a tree as one rule for each leaf."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._display.formatter import SplitFormatter, Style
from fasttree._estimators.single import SingleTree
from fasttree._explain.conditions import Condition, ConditionWriter, Record
from fasttree._explain.leaf_statistics import observed_means, observed_rates
from fasttree._explain.rows import read_rows
from fasttree._explain.subjects import (
    class_index,
    single_tree,
    to_json_value,
)
from fasttree._inputs.matching import check_row_order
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
    """Return a dict of plain values for each leaf, ready for a data frame or JSON.

    Each has the `leaf`, the `rule` as text, its `conditions` merged by column, the `prediction`,
    and its `support` in training rows. For classes, `probability` is what the leaf says of its
    `target_class`. Under monotonic constraints, `unconstrained` is that share, or the leaf's
    value, as the training rows have it.

    Parameters
    ----------
    X, y : optional
        Rows, from training or new. `X` adds each rule's `count` of them. `y` adds what is observed
        among those: the `rate` of the target class with its 95% interval, `lift` and `recall`; or
        in regression the `mean`, its interval and `lift`.
    target_class : optional
        The class that all rules report on. By default each takes the one that it predicts. With
        several outputs, a list.
    feature_names : sequence or dict, optional
        Other names for the columns, in the text.
    """
    tree = single_tree(model)
    if X is None and y is not None:
        raise ValueError("y needs X, the rows that it belongs to.")
    check_row_order(X=X, y=y)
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
        leaves = tree.leaf_places[model.apply(X)]
        meets = _meets_leaf_rule(model, X, leaves)
        leaves = np.where(meets, leaves, tree.n_leaves)  # one more place, for rows with no rule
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
        if tree.spreads_missing and split.left_categories:
            heaviest, saw_missing = tree.missing_branch(node), bool(tree.saw_missing[node])
            categories = zip(split.categories, children, strict=True)
            after = [
                before.by_category(category, n == heaviest, saw_missing)
                for category, n in categories
            ]
        else:
            after = [before.by_branch(tree, node, tests, side) for side in range(2)]
        for child, condition in zip(children[::-1], after[::-1], strict=True):
            stack.append((child, path | {key: (condition, writer.record(condition))}))


def _meets_leaf_rule(model: SingleTree, X: Any, leaves: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell the rows whose levels are those of their leaf. C4.5 may have no branch for one."""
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
    """By output and leaf: the class to report on. Regression has None."""
    tree = model.tree_
    if target_class is None:
        majorities = tree.value[tree.leaves].argmax(axis=2).T
        return list(majorities) if tree.class_counts else [None] * tree.n_outputs
    labels = target_class if tree.n_outputs > 1 else [target_class]
    if not isinstance(labels, list | tuple | np.ndarray) or len(labels) != tree.n_outputs:
        raise ValueError(f"target_class must have a class for each of {tree.n_outputs} outputs.")
    return [np.full(tree.n_leaves, class_index(model, x, n)) for n, x in enumerate(labels)]


def _prediction_fields(model: SingleTree, output: int, classes: NDArray[np.intp] | None) -> Fields:
    tree = model.tree_
    reported = tree.leaves, output, 0 if classes is None else classes
    fields: Fields = {"prediction": tree.value[reported].tolist()}
    if classes is not None:
        labels = list(map(to_json_value, model._classes[output]))
        fields = {
            "prediction": [labels[index] for index in tree.value[tree.leaves, output].argmax(1)],
            "target_class": [labels[index] for index in classes],
            "probability": fields["prediction"],
        }
    if tree.task.directions is not None:
        fields["unconstrained"] = tree.summary.observed[reported].tolist()
    return fields


def _json_numbers(numbers: Floats) -> list[float | None]:
    """JSON has no NaN, so what cannot be worked out is None."""
    listed: list[float | None] = np.where(np.isfinite(numbers), numbers, None).tolist()  # type: ignore[call-overload]
    return listed


def _merge_outputs(outputs: list[Fields]) -> Fields:
    if len(outputs) == 1:
        return outputs[0]
    return {
        key: list(map(list, zip(*(fields[key] for fields in outputs), strict=True)))
        for key in outputs[0]
    }
