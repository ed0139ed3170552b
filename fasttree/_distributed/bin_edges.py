"""The edges of the bins, from a sample of each partition."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.growing import load_engine
from fasttree._model.tree import Floats

_SAMPLED_VALUES = 1 << 22
_SAMPLED_ROWS = 1 << 13, 1 << 17  # at least, and at most


class BinSample(NamedTuple):
    sample: Floats  # by column and row; NaN in a categorical column
    sample_weights: Floats  # the weight that each of its rows stands for
    distinct: list[Floats | None]  # by column: all its values, if each can have a bin
    max_bins: int


def _sample_size(n_columns: int) -> int:
    return int(np.clip(_SAMPLED_VALUES // n_columns, *_SAMPLED_ROWS))


def sample_partition(
    columns: Sequence[NDArray[Any] | None],
    rows: NDArray[np.intp],
    weights: Floats | None,
    max_bins: int,
    n_partitions: int,
) -> BinSample:
    """Sample the given `rows`, which are the partition's rows of nonzero weight."""
    size = min(len(rows), max(_sample_size(len(columns)) // n_partitions, _SAMPLED_ROWS[0] // 2))
    ends = np.arange(size + 1) * len(rows) // max(size, 1)
    sampled = rows[np.random.default_rng(0).integers(ends[:-1], ends[1:])]
    sample_weights = np.diff(ends) * (1.0 if weights is None else weights[sampled])
    sample = np.full((len(columns), size), np.nan)
    distinct = []
    for column, values in zip(columns, sample, strict=True):
        if column is not None:
            values[:] = column[sampled]
        few = _distinct_if_few(values[: 4 * max_bins], max_bins)
        distinct.append(
            few if few is None or column is None else _distinct_if_few(column[rows], max_bins)
        )
    return BinSample(sample, sample_weights, distinct, max_bins)


def _distinct_if_few(values: NDArray[Any], max_bins: int) -> Floats | None:
    distinct = np.unique(values.astype(np.float64, copy=False))
    distinct = distinct[~np.isnan(distinct)]
    return distinct if len(distinct) <= max_bins else None


def merge_samples(bin_samples: Sequence[BinSample]) -> BinSample:
    max_bins = bin_samples[0].max_bins
    sample = np.concatenate([each.sample for each in bin_samples], axis=1)
    sample_weights = np.concatenate([each.sample_weights for each in bin_samples])
    if len(sample_weights) > (size := _sample_size(len(sample))):
        totals = sample_weights.cumsum()
        drawn = totals.searchsorted((np.arange(size) + 0.5) * (totals[-1] / size))
        sample, sample_weights = sample[:, drawn], np.full(size, totals[-1] / size)
    distinct = [
        None
        if any(few is None for few in parts)
        else _distinct_if_few(np.concatenate(parts), max_bins)
        for parts in zip(*(each.distinct for each in bin_samples), strict=True)
    ]
    return BinSample(sample, sample_weights, distinct, max_bins)


def edges_of(bin_sample: BinSample) -> NDArray[np.uint64]:
    """Return a row for each column, as `Binner.code_by` takes them."""
    edges = []
    for values, few in zip(bin_sample.sample, bin_sample.distinct, strict=True):
        if few is None:
            order = values.argsort()
            values, sample_weights = values[order], bin_sample.sample_weights[order]
            if np.isnan(values[0]):  # the sample has only missing values, so use one bin
                values, sample_weights = np.zeros(1), np.ones(1)
        else:
            values, sample_weights = few, np.ones(len(few))
        edges.append(load_engine().cut_sample(values, sample_weights, bin_sample.max_bins))
    return np.array(edges)
