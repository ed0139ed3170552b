"""The rows that each tree of a forest was grown on."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree._core.train.sampling import WeightedSampler, draw_uniformly
from fasttree._model.arrays import Vector
from fasttree._model.tree import Floats

MAX_DRAWS = 2**28  # the limit on a bootstrap's size, unless the table has more rows


class SampleSource(NamedTuple):
    """What a forest keeps about the training rows of one `fit`. Warm starts add more sources."""

    n_rows: int
    checksum: int  # of the targets
    chances: Vector | None  # each row's relative probability of being drawn; None if all are equal
    targets: Floats | None  # by row and output, if they are kept

    def is_of(self, n_rows: int, checksum: int) -> bool:
        return (self.n_rows, self.checksum) == (n_rows, checksum)

    def equals(self, other: SampleSource) -> bool:
        return all(np.array_equal(*pair) for pair in zip(self, other, strict=True))  # type: ignore[arg-type]

    def drawer(self) -> Callable[[int, int], Floats]:
        """Return a function from a seed and a number of draws to how often each row is drawn."""
        if self.chances is None:
            return partial(draw_uniformly, n_rows=self.n_rows)
        return WeightedSampler(self.chances).draw


class TreeSample(NamedTuple):
    """The sample of one tree. A bootstrap is drawn again from its seed when it is needed."""

    source: SampleSource
    seed: int
    n_draws: int  # 0 without a bootstrap
    rows: Vector | None = None  # if targets are kept: the tree's training rows, grouped by leaf
    weights: Vector | None = None  # the weight of each item of `rows`


def checksum_of(targets: NDArray[Any]) -> int:
    """Return a checksum of the targets that is the same for any dtype and on any platform."""
    return zlib.crc32(np.ascontiguousarray(targets + 0.0, "<f8").data)


class BootstrapSampler:
    """Returns how often a tree's sample has each row. Each source's sampler is built once."""

    def __init__(self, samples: list[TreeSample]) -> None:
        sources = {id(sample.source): sample.source for sample in samples}
        self._drawers = {key: source.drawer() for key, source in sources.items()}

    def __call__(self, sample: TreeSample) -> Floats:
        if not sample.n_draws:
            return np.ones(sample.source.n_rows)
        return self._drawers[id(sample.source)](sample.seed, sample.n_draws)
