"""Prediction for a table of any size and kind."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree._core.threads import Team, thread_count
from fasttree._core.traversal import Router
from fasttree._inputs.tables import Blocks, float_rows

QUICK_ROWS = 32_768
"""A float matrix of up to this many rows is answered in one call, on the calling thread."""

_CONVERTED_VALUES = 1 << 18  # made float at a time, which stays in cache


def answer_table(
    router: Router, blocks: Blocks, answers: NDArray[Any] | None, n_jobs: int | None
) -> NDArray[Any]:
    """Return each row's entry in a table of answers by node; with None, its leaf's id."""
    n_rows = len(blocks[0])
    as_it_is = len(blocks) == 1 and blocks[0].dtype.kind == "f"
    step = QUICK_ROWS // 2 if as_it_is else max(_CONVERTED_VALUES // router.n_columns, 256)
    result = (
        np.empty(n_rows, np.intp)
        if answers is None
        else np.empty((n_rows, *answers.shape[1:]), answers.dtype)
    )

    def answer_rows(_member: int, start: int) -> None:
        rows = float_rows(blocks, start, start + step)
        part = router.answer(rows, answers, step)
        assert part is not None
        result[start : start + step] = part

    useful_threads = n_rows // QUICK_ROWS
    with Team(min(useful_threads, thread_count(n_jobs)) if useful_threads > 1 else 1) as team:
        team.map(answer_rows, range(0, n_rows, step))
    return result
