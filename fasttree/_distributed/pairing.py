"""Checks that the rows of `X`, `y` and the sample weights are in the same order.

Dask reorders rows in two ways that its users do not see. A shuffle on disk gives a new order each
time that it runs, and `from_pandas` sorts rows by their index. An input's task graph shows which of
the two it has been through, but persisting discards the graph. If the graphs do not prove that two
inputs are in the same order, their index labels must prove it.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Alias, DataNode, Task
from dask.utils import key_split

from fasttree._inputs.matching import has_row_labels

_HASH_RANGE = 2**64
_TASKS = (Task, Alias, DataNode, tuple)  # any other value in a graph is a result, or its future

# Dask names a result after the steps that were fused into its task, followed by a hash. This
# pattern matches a source and steps that keep its order. A chain of more than four steps is
# named "first-fused-last", which could hide a merge and does not match.
_IN_SOURCE_ORDER = re.compile(
    r"(read-csv|read_parquet-fused|(read|read_parquet|fromarray|fromdelayed)"
    r"(-(_to_string_dtype|assign|astype|dropna|fillna|getitem|reset_index|values))*)-[0-9a-f]{32}"
)


def out_of_order() -> ValueError:
    return ValueError(
        "X, y and sample_weight may have their rows in different orders. from_pandas sorts rows by "
        "their index, and a shuffle, as in merge or set_index, gives a new order each time that it "
        "runs. Persisting a frame or converting it to an array can hide whether that happened. "
        "Keep all three in one Dask frame and name the columns, as in "
        "fit(estimator, frame, 'target', sample_weight='weight')."
    )


class History(NamedTuple):
    """The steps that may have changed the order of an input's rows."""

    # The input's shuffles on disk.
    shuffles: frozenset[Any] = frozenset()
    # The names of the persisted results that the input is made from, if their order is unknown.
    persisted: frozenset[str] = frozenset()
    # For each of the input's calls of `from_pandas`, whether it reordered rows; None if unknown.
    sorts: frozenset[bool | None] = frozenset()


def history_of(source: Any) -> History:
    """`source` is a frame's expression, a Dask collection, or data in memory."""
    if hasattr(type(source), "walk"):
        return _history_of_expression(source)
    if not hasattr(source, "__dask_graph__"):
        return History()
    graph = dict(source.__dask_graph__())
    shuffles = frozenset(key for key in graph if key_split(key) == "zpartd")
    is_frame = hasattr(type(source), "map_partitions")
    history = _history_of_expression(source.expr) if is_frame else _history_of_graph(graph)
    return history._replace(shuffles=shuffles)


def _history_of_expression(expression: Any) -> History:
    shuffles, persisted, sorts = set(), set[str](), set[bool | None]()
    for step in expression.walk():
        match type(step).__name__:
            case "DiskShuffle":
                shuffles.add(step._name)  # its task keys differ in every graph, but not its name
            case "FromPandas" | "FromPandasDivisions":
                sorts.add(step.sort and not step.operand("frame").index.is_monotonic_increasing)
            case "FromGraph":  # a persisted frame, or one that was made from an array
                earlier = _history_of_graph(dict(step.operand("layer")), step.operand("keys"))
                persisted |= earlier.persisted
                sorts |= earlier.sorts
    return History(frozenset(shuffles), frozenset(persisted), frozenset(sorts))


def _history_of_graph(graph: dict[Any, Any], frame_keys: Iterable[Any] = ()) -> History:
    """Read a history from the names of tasks. `frame_keys` are known to be partitions of a frame.

    A graph holds the partitions of `from_pandas` after sorting. A frame that was reversed then
    looks like one that was in order, even in the type of its index.
    """
    keys = {key for key in graph if type(key) is tuple and "values" in str(key[0]).split("-")}
    if keys:  # an array that was made from a frame reads any persisted partitions through aliases
        keys |= {task.target for task in graph.values() if isinstance(task, Alias)}
    names = {key[0] for key in keys.union(frame_keys) if not isinstance(graph.get(key), _TASKS)}
    return History(
        persisted=frozenset(name for name in names if not _IN_SOURCE_ORDER.fullmatch(name)),
        sorts=frozenset(
            None
            for key, task in graph.items()
            if isinstance(task, DataNode) and key_split(key) in ("frompandas", "from_pd_divs")
        ),
    )


def needs_labels(table: History, column: History) -> bool:
    """Return whether the index labels must prove that a column is in the order of `X`.

    Raise if the two run different shuffles, whose orders could change after any check.
    """
    if table.shuffles != column.shuffles:
        raise out_of_order()
    if table.persisted != column.persisted:
        return True
    sorts = table.sorts | column.sorts
    if table.sorts and column.sorts:
        return None not in sorts and any(table.sorts) != any(column.sorts)
    return bool(sorts - {False})


def require_labels(X: Any, column: Any, has_divisions: bool) -> None:
    """Raise unless the index labels of a partition prove that a column is in the order of `X`."""
    if not (has_row_labels(X) and has_row_labels(column)):
        raise out_of_order()
    if X.index.is_(column.index):  # both were selected from one pandas frame
        return
    # `merge` and `reset_index` number the rows of each partition, whatever their order. A later
    # filter leaves gaps in the numbers.
    are_row_numbers = (
        not has_divisions and X.index.dtype.kind in "iu" and X.index.is_monotonic_increasing
    )
    if are_row_numbers or not (X.index.is_unique and X.index.equals(column.index)):
        raise out_of_order()


def compare_labels(inputs: Mapping[str, Any]) -> dict[str, int]:
    """Return, for each input of a partition whose labels are not those of the first, a checksum.

    It is the difference between the sums of their labels' hashes. If the checksums of all
    partitions add up to 0, the two have the same labels in different orders.
    """
    labelled = [(name, each.index) for name, each in inputs.items() if has_row_labels(each)]
    checksums = {}
    for name, index in labelled[1:]:
        if index.equals(first := labelled[0][1]):
            continue
        from pandas.util import hash_pandas_object  # type: ignore[import-untyped]

        ours, theirs = (hash_pandas_object(each).to_numpy() for each in (first, index))
        if not np.array_equal(ours, theirs):  # as labels of two dtypes may be
            checksums[name] = int((ours - theirs).sum())
    return checksums


def check_checksums(checksums: Mapping[str, int]) -> None:
    if any(total % _HASH_RANGE == 0 for total in checksums.values()):
        raise out_of_order()
