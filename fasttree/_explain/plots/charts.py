"""`plot_pruning` and `plot_importances`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fasttree._display.colours import FAINT, INK, PALETTE
from fasttree._display.naming import name_columns
from fasttree._display.numerals import format_count, format_percent, shorten
from fasttree._display.tree_properties import is_weighted
from fasttree._estimators.models import Model
from fasttree._estimators.single import SingleTree
from fasttree._explain.arguments import (
    check_at_least,
    check_both_or_neither,
    fitted_model,
    single_tree,
)
from fasttree._explain.plots.canvas import axes_or_new, plain_text_style
from fasttree._explain.rows import read_rows
from fasttree._explain.wrappers import unwrapped
from fasttree._model.decisions import choose_classes, prediction_errors
from fasttree._model.pruning import SubtreeSequence, pruning_path
from fasttree._model.validation import HeldOut, held_out_curve, training_curve

_LOSSES = {
    "brier": "Brier loss",
    "error": "error rate",
    "log_loss": "log loss",
    "roc_auc": "1 - ROC AUC",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "half the Poisson deviance",
}
_MARKED_POINTS = 40
_LONGEST_NAME = 40


def plot_pruning(model: SingleTree, X: Any = None, y: Any = None, *, ax: Any = None) -> Any:
    """Plot the loss against the number of leaves, as a tree is pruned.

    After a fit with ``ccp_alpha="cv"``, the plot shows the training loss and the cross-validated
    loss of every candidate, and marks the chosen one. For any other tree, it shows the training
    loss of the tree's own subtrees.

    Parameters
    ----------
    model : estimator
        A fitted single tree, such as a `DecisionTreeClassifier` or one of a forest's `estimators_`.
    X : table of shape (n_rows, n_features), default=None
        Held-out rows. With `y`, they add a curve of their loss.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The targets of `X`.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. By default, the current axes if they are empty, or else a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `model` is not a single tree.
    ValueError
        If only one of `X` and `y` is passed.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit([[1], [2], [8]], ["small", "small", "large"])
    >>> fasttree.plot_pruning(tree).get_ylabel()
    'error rate'
    """
    model = unwrapped(model)
    tree = single_tree(model)
    check_both_or_neither(X=X, y=y)
    results = getattr(model, "cv_results_", None)
    scoring = tree.criterion
    if tree.class_counts:
        scoring = "error" if results is None else getattr(model, "cv_scoring", "brier")
    path = pruning_path(tree, model._pruning_cost)
    curves = {"training": (path.n_leaves(), training_curve(path, scoring))}
    if results is not None:
        curves["training"] = results["n_leaves"], results["train_loss"]
        curves["cross-validated"] = results["n_leaves"], results["test_loss"]
    if X is not None:
        curves["held out"] = _held_out_curve(model, path, X, y, scoring)

    ax = axes_or_new(ax, 7, 4.5)
    for (name, (sizes, losses)), colour, dash in zip(curves.items(), PALETTE, ("--", "-", "-.")):  # noqa: B905
        marker = "o" if len(sizes) <= _MARKED_POINTS else ""
        ax.plot(sizes, losses, dash, color=colour, marker=marker, markersize=3.5, label=name)
    chosen = format_count(tree.n_leaves, "leaf", "leaves")
    if results is not None:
        band = (results["test_loss"] + sign * results["std_error"] for sign in (-1, 1))
        label = "one standard error"
        ax.fill_between(results["n_leaves"], *band, color=PALETTE[1], alpha=0.25, lw=0, label=label)
        chosen += f", at alpha {model.ccp_alpha_:.3g}"
    label = f"{'this tree' if results is None else 'chosen'}: {chosen}"
    ax.axvline(tree.n_leaves, color=INK, linewidth=1, linestyle=":", label=label)
    is_wide = ax.get_window_extent().width > 4.5 * ax.figure.dpi
    loss = "mean cost" if scoring == "error" and model._decision else _LOSSES[scoring]
    ax.set(xscale="log", xlabel="leaves", ylabel=loss + ", by weight" * is_weighted(tree))
    max_leaves = max(sizes.max() for sizes, _ in curves.values())
    steps = (1, 2, 5) if is_wide and max_leaves < 2000 else (1,)
    ticks = [
        step * 10**power for power in range(10) for step in steps if step * 10**power <= max_leaves
    ]
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.grid(color=FAINT, alpha=0.2)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=1 + is_wide, frameon=False)
    return ax


def _held_out_curve(model: SingleTree, path: SubtreeSequence, X: Any, y: Any, scoring: str) -> Any:
    """Return the number of leaves and the loss of each subtree, with the class weights of `fit`."""
    tree, leaves = model.tree_, model.apply(X)
    targets, weights = model._read_held_out(y, None, len(leaves))
    if not tree.spreads_missing:
        return path.n_leaves(), held_out_curve(path, HeldOut(leaves, targets, weights), scoring)
    # In C4.5 a row may reach several leaves, so a sample of the subtrees is scored by predicting.
    rows = read_rows(model, X)
    steps = np.unique(len(path.alphas) - np.geomspace(1, len(path.alphas), _MARKED_POINTS).round())
    subtrees = [path.subtree(alpha) for alpha in path.alphas[steps.astype(int)]]
    decision, labels = model._decision, targets[:, 0]
    predicted = (choose_classes(each.predict(rows), decision) for each in subtrees)
    errors = [prediction_errors(labels, each, decision).mean() for each in predicted]
    return np.array([each.n_leaves for each in subtrees]), errors


def plot_importances(
    model: Model,
    importances: Any = None,
    *,
    max_columns: int = 20,
    feature_names: Iterable[Any] | None = None,
    ax: Any = None,
) -> Any:
    """Draw a bar for each of the most important features.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model of fasttree.
    importances : array-like of shape (n_features,), dict or Series, default=None
        A number for each feature, in order or by name, such as the result of `oob_importances`.
        By default, the model's `feature_importances_`.
    max_columns : int, default=20
        The maximum number of bars.
    feature_names : sequence or dict, default=None
        Names to show for the features: one for each, or a dict from the model's names to yours.
        By default, the names seen in `fit`, or "feature_0" and so on.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. By default, the current axes if they are empty, or else a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `importances` does not have a finite number for each feature.

    Examples
    --------
    >>> import fasttree
    >>> X, y = [[1, 0], [2, 1], [8, 0], [9, 1]], ["small", "small", "large", "large"]
    >>> tree = fasttree.DecisionTreeClassifier().fit(X, y)
    >>> ax = fasttree.plot_importances(tree, feature_names=["width", "height"])
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['width']
    """
    model = unwrapped(model)
    names = name_columns(feature_names, fitted_model(model))
    check_at_least(max_columns=(max_columns, 1))
    given: Any = model.feature_importances_ if importances is None else importances
    if hasattr(given, "keys") and list(given.keys()) != list(range(len(names))):  # by name
        fitted = [model._schema.name(column) for column in range(len(names))]
        given = [given.get(key, given.get(name)) for key, name in zip(fitted, names, strict=True)]
    amounts = np.asarray(given, np.float64)
    if amounts.shape != (len(names),) or not np.isfinite(amounts).all():
        raise ValueError(
            f"importances must have a finite number for each of the model's {len(names)} features."
        )
    order = np.argsort(-amounts, kind="stable")
    shown = order[amounts[order] != 0][:max_columns] if amounts.any() else order[:max_columns]

    def formatted(amount: float) -> str:
        return format_percent(amount, 1) if importances is None else f"{amount:.3g}"

    ax = axes_or_new(ax, 7, 1.3 + 0.28 * len(shown))
    bars = ax.barh(range(len(shown)), amounts[shown], color=PALETTE[0], height=0.7)
    ax.bar_label(bars, list(map(formatted, amounts[shown])), padding=3)
    labels = [shorten(names[column], _LONGEST_NAME) for column in shown]
    ax.set_yticks(range(len(shown)), labels, **plain_text_style())
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.margins(x=0.13)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    ax.set_title("Share of the gain" if importances is None else "Importance", loc="left")
    if len(others := np.setdiff1d(order, shown)):
        total = f"{formatted(amounts[others].sum())} in all" if amounts[others].any() else "unused"
        ax.set_xlabel(f"{format_count(len(others), 'other feature')}: {total}", loc="left")
    return ax
