"""Prediction for a table of any size and kind."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team, thread_count
from fasttree._core.traversal import Router
from fasttree._inputs.sparse import SparseRows
from fasttree._inputs.tables import Blocks

QUICK_ROWS = 32_768
"""A float matrix of up to this many rows is answered in one call, on the calling thread."""

_CONVERTED_VALUES = 1 << 18  # made float at a time, which stays in cache


def answer_table(
    router: Router, table: Blocks | SparseRows, answers: NDArray[Any] | None, n_jobs: int | None
) -> NDArray[Any]:
    """Return each row's entry in a table of answers by node; with None, its leaf's id."""
    n_rows = len(table.indptr) - 1 if isinstance(table, SparseRows) else len(table[0])
    as_it_is = isinstance(table, SparseRows) or _is_float_matrix(table)
    step = QUICK_ROWS // 2 if as_it_is else _rows_in_cache(router)

    def answer_from(start: int) -> NDArray[Any]:
        if isinstance(table, SparseRows):
            return router.answer_sparse(*table.part(start, start + step), answers)
        part = router.answer(_float_rows(table, start, start + step), answers, step)
        assert part is not None
        return part

    if n_rows <= step:
        return answer_from(0)
    result = (
        np.empty(n_rows, np.intp)
        if answers is None
        else np.empty((n_rows, *answers.shape[1:]), answers.dtype)
    )

    def fill_from(_member: int, start: int) -> None:
        result[start : start + step] = answer_from(start)

    useful_threads = n_rows // QUICK_ROWS
    with Team(min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1) as team:
        team.map(fill_from, range(0, n_rows, step))
    return result


def leaves_of(
    router: Router, table: Blocks | SparseRows, rows: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Return the leaves of some rows, on the calling thread."""
    leaves = np.empty(len(rows), np.intp)
    step = QUICK_ROWS if isinstance(table, SparseRows) else _rows_in_cache(router)
    for start in range(0, len(rows), step):
        part = take_rows(table, rows[start : start + step])
        leaves[start : start + step] = answer_table(router, part, None, n_jobs=1)
    return leaves


def take_rows(table: Blocks | SparseRows, rows: NDArray[np.intp]) -> Blocks | SparseRows:
    if isinstance(table, SparseRows):
        return table.take(rows)
    # `take` is the quicker, but would first copy the whole of a block with other strides.
    return [block.take(rows, 0) if block.flags.c_contiguous else block[rows] for block in table]


def _rows_in_cache(router: Router) -> int:
    return max(_CONVERTED_VALUES // router.n_columns, 256)


def _is_float_matrix(blocks: Blocks) -> bool:
    return len(blocks) == 1 and blocks[0].dtype.kind == "f"


def _float_rows(blocks: Blocks, start: int, end: int) -> NDArray[np.floating[Any]]:
    """Return some rows of a table as one float matrix; a view if it already is one."""
    if _is_float_matrix(blocks):
        return blocks[0][start:end]
    if len(blocks) == 1:
        return blocks[0][start:end].astype(np.float64)
    return np.concatenate([block[start:end].T for block in blocks], dtype=np.float64).T
