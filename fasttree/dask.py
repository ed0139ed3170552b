"""Training and prediction on Dask's arrays and data frames. docs/dask.md is the guide."""

from functools import partial
from typing import Any

import numpy as np

from fasttree._distributed.boosters import fit_booster
from fasttree._distributed.cart import fit_tree
from fasttree._distributed.cluster import open_cluster
from fasttree._distributed.dataset import Dataset
from fasttree._distributed.forests import fit_forest
from fasttree._distributed.partitions import LengthMismatchError, open_partitions
from fasttree._distributed.prediction import predict_lazily
from fasttree._estimators.boosters import BaseBooster
from fasttree._estimators.forests import Forest
from fasttree._estimators.models import Model
from fasttree._estimators.parameters import check_parameters
from fasttree._estimators.trees import DecisionTree
from fasttree._explain.subjects import fitted_model

__all__ = ["fit", "predict", "predict_proba"]


_REFUSED = {
    "criterion": ["absolute_error"],
    "loss": ["absolute_error", "quantile"],
    "missing": ["surrogate"],
    "splitter": ["oblique"],
    "ccp_alpha": ["cv"],
}


def fit[Fitted: Model](
    estimator: Fitted, X: Any, y: Any, sample_weight: Any = None, client: Any = None
) -> Fitted:
    """Fit a tree, forest or booster on binned partitions, and return it.

    If that fails or is interrupted, the estimator stays as it was.

    Parameters
    ----------
    X : Dask array or data frame
        It is read a partition at a time: twice, or three times to learn where it is cut.
    y, sample_weight : column names, Dask collections, or arrays in memory
        A name takes that column of the data frame `X`, which is then no feature. That is always
        safe, and `y` may be a list of names. Otherwise rows pair up with those of `X` by position,
        and inputs that Dask may have put in different orders are refused.
    client : distributed.Client, optional
        By default the current one; if there is none, Dask's local scheduler does the work.
    """
    _check(estimator)
    partitions = partial(open_partitions, X, y, sample_weight, client)
    with open_cluster(client) as cluster:
        try:
            dataset = Dataset(estimator, partitions(assume_same_lengths=True), cluster)
        except LengthMismatchError:
            dataset = Dataset(estimator, partitions(assume_same_lengths=False), cluster)
        if isinstance(estimator, BaseBooster):
            fit_booster(estimator, dataset)
        elif isinstance(estimator, Forest):
            fit_forest(estimator, dataset)
        elif isinstance(estimator, DecisionTree):
            fit_tree(estimator, dataset)
    return estimator


def _check(estimator: Any) -> None:
    if not isinstance(estimator, DecisionTree | Forest | BaseBooster):
        raise TypeError(
            "fasttree.dask.fit takes fasttree's decision trees, forests and boosters, not "
            f"{type(estimator).__name__}."
        )
    check_parameters(estimator)
    for name, value in estimator.get_params().items():
        if _is_refused(name, value):
            raise ValueError(
                f"fasttree.dask.fit does not support {name}={value!r}, which needs all rows in "
                "one place. Leave it out, or fit on a sample in memory."
            )
    if isinstance(estimator, Forest):
        estimator._check_bootstrap()


def _is_refused(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return value in _REFUSED.get(name, ())
    return name in ("oob_score", "keep_targets") and bool(value)


def predict(model: Any, X: Any) -> Any:
    """Return the predictions, lazily: an array for an array, and a series for a data frame.

    Several outputs give a column each.
    """
    model = fitted_model(model)
    classes = model._classes
    dtype = np.concatenate([each[:1] for each in classes]).dtype if classes else np.dtype(float)
    columns = list(range(model.n_outputs_)) if model.n_outputs_ > 1 else None
    return predict_lazily(model, "predict", X, dtype, columns)


def predict_proba(model: Any, X: Any) -> Any:
    """Return the probabilities of a classifier of one output, lazily, with a column a class."""
    model = fitted_model(model)
    classes = model._classes
    if len(classes) != 1:
        raise TypeError("predict_proba takes a classifier of one output.")
    return predict_lazily(model, "predict_proba", X, np.dtype(float), list(classes[0]))
