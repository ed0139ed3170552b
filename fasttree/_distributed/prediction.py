"""Lazy prediction, one partition at a time."""

import copy
from typing import Any

import numpy as np

from fasttree._distributed.pairing import history_of
from fasttree._distributed.partitions import as_row_partitioned, delayed_once, is_frame
from fasttree._estimators.boosters import BaseBooster
from fasttree._inputs.matching import are_named
from fasttree._inputs.schema import Schema


def predict_lazily(model: Any, method: str, X: Any, dtype: Any, columns: list[Any] | None) -> Any:
    X, model = as_row_partitioned(X), copy.copy(model)  # a later refit must not change the result
    if isinstance(model, BaseBooster) and model._loss_and_seed["has_offset"]:
        raise ValueError(
            f"fasttree.dask.{method} takes no offset, but this model was fitted with one. Call the "
            f"model's own {method} on each partition and its offset, with map_partitions."
        )
    if history_of(X).shuffles:
        raise ValueError(
            "X runs a local shuffle, as after merge or set_index, which gives a new order of rows "
            "each time. The predictions would not line up with the columns of X. Call X.persist() "
            "first, or pass shuffle_method='tasks' to the operation that shuffles."
        )
    names, owner = list(X.columns) if is_frame(X) else None, type(model).__name__
    model._schema.locate(names, X.shape[1], owner)
    model._schema.warn_if_unnamed(names, owner)
    if not are_named(names):  # the caller has been warned, and the workers need not be
        model._schema = Schema(model.n_features_in_, None, model._schema.encodings)
    model.n_jobs = model.n_jobs or 1  # Dask's threads share the partitions
    shared = delayed_once(model)
    meta = _predict_partition(X._meta, model, method, dtype, columns)
    if is_frame(X):
        return X.map_partitions(_predict_partition, shared, method, dtype, columns, meta=meta)
    if columns is None:
        return X.map_blocks(
            _predict_partition, shared, method, dtype, columns, meta=meta, drop_axis=1
        )
    chunks = X.chunks[0], (len(columns),)
    return X.map_blocks(
        _predict_partition, shared, method, dtype, columns, meta=meta, chunks=chunks
    )


def _predict_partition(
    X: Any, model: Any, method: str, dtype: Any, columns: list[Any] | None
) -> Any:
    shape = (0,) if columns is None else (0, len(columns))
    predictions = getattr(model, method)(X) if X.shape[0] else np.empty(shape, dtype)
    if not hasattr(X, "index"):
        return predictions
    is_text = all(isinstance(label, str) for each in model._classes for label in each)
    dtype = "string" if is_text and dtype.kind in "OU" else dtype  # Parquet can write this dtype
    if columns is None:
        return X._constructor_sliced(predictions, X.index, dtype, "prediction")
    return X._constructor(predictions, X.index, columns, dtype)
