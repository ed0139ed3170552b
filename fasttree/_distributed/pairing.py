"""Whether the rows of `X`, `y` and the weights can be trusted to be in one order.

Dask reorders rows in two ways that its users do not see. A shuffle on disk orders them anew each
time that it runs, and `from_pandas` sorts them by their index. The graphs show which of those an
input has been through, unless it was persisted. Where the graphs cannot vouch for the order, the
index labels have to.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Alias, DataNode, Task
from dask.utils import key_split

from fasttree._inputs.matching import has_row_labels

_HASH_RANGE = 2**64
_TASKS = (Task, Alias, DataNode, tuple)  # all else in a graph is a result, or a future for one


def out_of_order() -> ValueError:
    return ValueError(
        "X, y and the weights may have their rows in different orders. from_pandas sorts rows by "
        "their index, and a shuffle, as in merge or set_index, orders them anew each time that it "
        "is computed or persisted. Keep them in one Dask frame and name the columns, as in "
        "fit(estimator, frame, 'target', sample_weight='weight')."
    )


class History(NamedTuple):
    """What may have changed the order of an input's rows."""

    is_from_frame: bool = False  # a Dask frame, or an array that was made from one
    shuffles: frozenset[Any] = frozenset()  # on disk
    persisted: frozenset[str] = frozenset()  # the results that it is made from, whose past is lost
    is_sorted: bool | None = False  # by `from_pandas`; None if it may have been


def history_of(source: Any) -> History:
    """Take a frame's expression, a Dask collection, or data in memory."""
    if hasattr(type(source), "walk"):
        return _history_of_expression(source)
    if not hasattr(source, "__dask_graph__"):
        return History()
    graph = dict(source.__dask_graph__())
    shuffles = frozenset(key for key in graph if key_split(key) == "zpartd")
    is_frame = hasattr(type(source), "map_partitions")
    history = _history_of_expression(source.expr) if is_frame else _history_of_array(graph)
    return history._replace(shuffles=shuffles)


def _history_of_expression(expression: Any) -> History:
    def steps(kind: str) -> list[Any]:
        return [step for step in expression.walk() if type(step).__name__ == kind]

    results = steps("FromGraph")
    is_sorted = any(
        step.sort and not step.operand("frame").index.is_monotonic_increasing
        for step in steps("FromPandas")
    )
    may_be_sorted = any(
        step.divisions[0] is not None and _has_own_labels(step._meta) for step in results
    )
    return History(
        is_from_frame=True,
        shuffles=frozenset(step._name for step in steps("DiskShuffle")),  # as keys are always new
        persisted=frozenset(key[0] for step in results for key in step.operand("keys")),
        is_sorted=is_sorted or (None if may_be_sorted else False),
    )


def _history_of_array(graph: dict[Any, Any]) -> History:
    """An array has no expression, but Dask names each task after its operation and a hash."""
    converted = {key for key in graph if type(key) is tuple and "values" in str(key[0]).split("-")}
    if not converted:
        return History()
    aliased = {task.target for task in graph.values() if isinstance(task, Alias)}
    results = [key for key in converted | aliased if not isinstance(graph.get(key), _TASKS)]
    may_be_sorted = results or any(
        key_split(key) == "frompandas" and _has_own_labels(getattr(task, "value", None))
        for key, task in graph.items()
    )
    persisted = frozenset(key[0] for key in results)
    return History(True, persisted=persisted, is_sorted=None if may_be_sorted else False)


def _has_own_labels(frame: Any) -> bool:
    """A frame that still has its default index was not sorted by it."""
    return has_row_labels(frame) and type(frame.index).__name__ != "RangeIndex"


def needs_labels(table: History, other: History, column: Any) -> bool:
    """Say whether only index labels can show that a column is in the order of `X`.

    Raise if not even they can.
    """
    if table.shuffles != other.shuffles:
        raise out_of_order()
    if table.is_from_frame and other.is_from_frame:
        if table.persisted and other.persisted and table.persisted != other.persisted:
            return True
        return {table.is_sorted, other.is_sorted} == {True, False}
    if {table.is_sorted, other.is_sorted} != {False}:
        return True
    # A column in memory with repeated labels may be a shuffled one that was computed.
    return bool(table.persisted) and has_row_labels(column) and not column.index.is_unique


def require_labels(X: Any, column: Any, has_divisions: bool) -> None:
    """Check that the labels of one partition identify its rows, and agree."""
    if not (has_row_labels(X) and has_row_labels(column)):
        raise out_of_order()
    # A merge numbers the rows of each partition, in whatever order they are.
    are_positions = not has_divisions and (
        X.index.dtype.kind in "iu" and np.array_equal(X.index, np.arange(len(X)))
    )
    if are_positions or not (X.index.is_unique and X.index.equals(column.index)):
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
