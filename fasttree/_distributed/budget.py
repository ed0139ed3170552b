"""The sizes that bound the memory of a fit. None of them changes the model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Budget(NamedTuple):
    histogram_bytes: int = 32 << 20  # from one shard in one exchange
    cached_bytes: int = 128 << 20  # of histograms that the driver keeps to subtract from
    subtree_bytes: int = 16 << 20  # of the rows whose subtrees one task grows
    shard_bytes: int = 512 << 20
    forest_bytes: int = 128 << 20  # in one shard, for the trees that grow at once
    fan_in: int = 8  # results that one task merges


BUDGET = Budget()


def balanced_batches(sizes: Sequence[int], max_size: float, multiple: int) -> list[list[int]]:
    """Divide items evenly into batches of about `max_size` or less, and return their indices.

    The number of batches is a multiple of `multiple`, if there are enough items.
    """
    n_batches = min(len(sizes), multiple * math.ceil(max(sum(sizes), 1) / max_size / multiple))
    filled: list[list[int]] = [[] for _ in range(n_batches)]
    totals = np.zeros(n_batches)
    for item in np.argsort(sizes, kind="stable")[::-1].tolist():
        filled[lightest := int(totals.argmin())].append(item)
        totals[lightest] += max(sizes[item], 1)
    return [sorted(batch) for batch in filled]


def balance_workers(
    holdings: Sequence[tuple[int, list[int]]], sizes: Sequence[int]
) -> list[tuple[int, list[int]]]:
    """Move items off the busiest worker while that helps, since every exchange waits for it.

    `holdings` and the result have each worker's number of threads and the indices of its items.
    """
    threads = np.array([n_threads for n_threads, _ in holdings])
    assigned = [list(items) for _, items in holdings]
    loads = np.array([sum(sizes[item] for item in items) for items in assigned])
    while True:
        busiest, idlest = np.argmax(loads / threads), np.argmin(loads / threads)
        size = sizes[assigned[busiest][-1]]
        if (loads[idlest] + size) / threads[idlest] >= loads[busiest] / threads[busiest]:
            return list(zip(threads.tolist(), assigned, strict=True))
        assigned[idlest].append(assigned[busiest].pop())
        loads[[busiest, idlest]] += -size, size
