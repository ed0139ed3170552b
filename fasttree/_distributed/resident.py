"""Exchanges that call the workers directly, since a task waits for the scheduler several times.

Each shard's state then stays on its worker and changes in place. Dask cannot recompute it, so the
caller keeps all the steps, and repeats them as tasks if a state is lost.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from fasttree._distributed.alignment import call_aligned
from fasttree._distributed.cluster import RemoteCluster, ResultRef
from fasttree._distributed.queries import PackedReplies, Query, merge_replies, run_queries
from fasttree._distributed.shard_state import ShardState, Step, apply_steps
from fasttree._distributed.shards import Shard


class ResidentShards:
    """The driver's handle on a `ResidentShard` for each shard."""

    def __init__(self, cluster: RemoteCluster, shards: Sequence[ResultRef]) -> None:
        self._cluster, self._n_steps = cluster, 0
        self._futures = cluster.run([cluster.task(ResidentShard, each) for each in shards], [])[0]
        cluster.wait(self._futures)

    def ask(self, steps: Sequence[Step], queries: Sequence[Query]) -> PackedReplies | None:
        """Return the merged replies, or None if a state is lost. `steps` are all of them so far."""
        keys = [future.key for future in self._futures]
        by_worker = self._cluster.call_workers(
            _ask_resident_shards, keys, self._n_steps, steps[self._n_steps :], queries
        )
        self._n_steps = len(steps)
        by_key = {key: replies for own in by_worker for key, replies in own.items()}
        return merge_replies(*by_key.values()) if len(by_key) == len(keys) else None


class ResidentShard:
    """A shard with its current state. It is a task's result, so Dask frees it with its future."""

    def __init__(self, shard: Shard) -> None:
        self._shard, self._state, self.n_steps = shard, ShardState({}, in_place=True), 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Become None if Dask spills or moves this, which it might do in the middle of a step."""
        return type(None), ()

    def ask(self, steps: Sequence[Step], queries: Sequence[Query]) -> PackedReplies:
        self._state = apply_steps(self._shard, self._state, steps)
        self.n_steps += len(steps)
        return run_queries(self._shard, self._state, queries)


async def _ask_resident_shards(
    keys: Sequence[Any],
    n_earlier_steps: int,
    steps: Sequence[Step],
    queries: Sequence[Query],
    dask_worker: Any,
) -> dict[Any, PackedReplies]:
    """Ask this worker's shards on its threads. One that Dask has made anew lacks earlier steps."""
    run = asyncio.get_running_loop().run_in_executor
    running = {
        key: run(dask_worker.executor, call_aligned, shard.ask, steps, queries)
        for key in keys
        if (shard := dask_worker.data.get(key)) and shard.n_steps == n_earlier_steps
    }
    return dict(zip(running, await asyncio.gather(*running.values()), strict=True))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Drop the line that a worker logs for each direct call, of which a fit makes thousands."""
    return record.args != (_ask_resident_shards.__name__,)


# On import, since a worker that holds no shard gets the calls too.
logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
