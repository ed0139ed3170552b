"""The sizes that bound the memory of a fit. None changes the model, and the tests try them."""

from typing import NamedTuple


class Budget(NamedTuple):
    histogram_bytes: int = 32 << 20  # from one shard in one exchange
    kept_bytes: int = 128 << 20  # of histograms that the driver keeps to subtract from
    parcel_bytes: int = 16 << 20  # of the rows whose subtrees one task grows
    shard_bytes: int = 512 << 20
    forest_bytes: int = 128 << 20  # in one shard, for the trees that grow at once
    fan_in: int = 8  # results that one task merges


BUDGET = Budget()
