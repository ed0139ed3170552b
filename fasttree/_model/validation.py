"""Choosing the alpha of cost-complexity pruning by cross-validation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._model.losses import held_out_losses, training_losses
from fasttree._model.pruning import SubtreeSequence, split_alphas, sum_by_step
from fasttree._model.tree import Floats, Tree

Results = dict[str, NDArray[Any]]
"""Arrays with an item for each alpha, as in `cv_results_`."""

RESULT_NAMES = ("ccp_alpha", "n_leaves", "train_loss", "test_loss", "std_error")

_SAME_LOSS = 1e-12  # a difference below this fraction of the root's loss is rounding error


class FoldLosses(NamedTuple):
    """The held-out loss of one fold's tree, as a step function of alpha."""

    alphas: Floats  # sorted
    losses: Floats  # the loss of the full tree, and then the loss from each alpha on
    weight: float  # of the held-out rows


def score_fold(
    tree: Tree,
    leaves: NDArray[np.intp],
    targets: NDArray[Any],
    weights: Floats | None,
    cost: str,
    scoring: str,
) -> FoldLosses:
    """Score every subtree on the fold's path, given the leaves of its held-out rows."""
    by_split = split_alphas(tree, cost)
    order = by_split.argsort()
    steps = np.empty_like(order)
    steps[order] = np.arange(1, len(order) + 1)
    losses = held_out_losses(tree, leaves, targets, weights, scoring)
    totals = sum_by_step(tree, losses, steps, len(order) + 1)
    return FoldLosses(by_split[order], totals, len(leaves) if weights is None else weights.sum())


def score_path(path: SubtreeSequence, folds: list[FoldLosses], scoring: str) -> Results:
    """Return the size and the losses of each tree that `ccp_alpha` can give."""
    tree = path.tree
    results: Results = {
        "ccp_alpha": path.alphas,
        "n_leaves": path.n_leaves(),
        "train_loss": path.totals(losses := training_losses(tree, scoring)),
    }
    if results["n_leaves"][0] < tree.n_leaves:
        # An alpha of 0 keeps the splits that gain nothing, and any more removes them.
        unpruned = 0.0, tree.n_leaves, losses[tree.leaves].sum()
        results = {
            name: np.append(first, others)
            for first, (name, others) in zip(unpruned, results.items(), strict=True)
        }
        results["ccp_alpha"][1] = path.alphas[1] / 1024 if len(path.alphas) > 1 else 1.0

    # A tree stands for all alphas up to the next, and is scored at their geometric middle.
    roots = np.sqrt(results["ccp_alpha"])
    middles = np.append(roots[:-1] * roots[1:], np.inf)
    middles[middles == 0] = -1
    by_fold = np.array([t.losses[t.alphas.searchsorted(middles, "right")] for t in folds])
    weights = np.array([fold.weight for fold in folds], np.float64)
    return results | _pool(by_fold.reshape(-1, len(middles)), weights)


def _pool(by_fold: Floats, weights: Floats) -> Results:
    """Return the mean loss over the folds at each alpha, and its standard error.

    A hard fold is hard at every alpha, so the error is that of the difference from the best alpha.
    """
    n_folds = len(weights)
    shares = (weights / weights.sum())[:, np.newaxis]
    mean = (shares * by_fold).sum(axis=0)
    differences = by_fold - by_fold[:, [mean.argmin()]]
    spread = np.hypot.reduce(shares * (differences - (mean - mean.min())), axis=0, initial=0)
    error = np.asarray(spread * np.sqrt(n_folds / max(n_folds - 1, 1)))
    return {"test_loss": mean, "std_error": error}


def choose_alpha(results: Results, rule: str) -> float:
    """Return the alpha of the smallest tree that ties with the best, or is within its error."""
    losses = results["test_loss"]
    slack = _SAME_LOSS * losses[-1] + (results["std_error"] if rule == "1se" else 0)
    return float(results["ccp_alpha"][losses - losses.min() <= slack][-1])
