"""The training samples of a forest's trees as plain values and arrays, and their validation."""

from typing import Any

import numpy as np

from fasttree._core.train.growing import MAX_ROWS
from fasttree._core.tree.packing import narrowed
from fasttree._model.samples import MAX_DRAWS, SampleSource, TreeSample
from fasttree._model.tree import Tree
from fasttree._saving.state import State, is_count, is_vector

_NO_SOURCE = -1  # marks a tree that the user added to the forest, which has no sample


def samples_state(samples: list[TreeSample | None]) -> State:
    sources = {id(sample.source): sample.source for sample in samples if sample}
    index_of = {key: index for index, key in enumerate(sources)}
    numbers = [
        (index_of[id(sample.source)], sample.seed, sample.n_draws) if sample else (_NO_SOURCE, 0, 0)
        for sample in samples
    ]
    state = {"sources": [each._asdict() for each in sources.values()], "draws": np.array(numbers)}
    if kept := [sample for sample in samples if sample and sample.rows is not None]:
        for name in ("rows", "weights"):
            state[name] = np.concatenate([getattr(sample, name) for sample in kept])
    return state


def samples_from(state: State, trees: list[Tree]) -> list[TreeSample | None]:
    sources = [SampleSource(**each) for each in state["sources"]]
    samples: list[TreeSample | None] = []
    end = 0
    for tree, (index, seed, n_draws) in zip(trees, state["draws"].tolist(), strict=True):
        kept = []
        if index != _NO_SOURCE and sources[index].targets is not None:
            start, end = end, end + int(tree.arrays.n_rows.sum())
            kept = [narrowed(state[name][start:end]) for name in ("rows", "weights")]
        samples.append(
            None if index == _NO_SOURCE else TreeSample(sources[index], seed, n_draws, *kept)
        )
    return samples


def are_valid_samples(state: State, trees: list[Tree]) -> bool:
    draws = state["draws"]
    return (
        all(_is_valid_source(SampleSource(**each), trees[0].n_outputs) for each in state["sources"])
        and draws.dtype.kind == "i"
        and (draws >= (_NO_SOURCE, 0, 0)).all()
        and (draws[:, 1] < 2**32).all()
        and ("rows" not in state or is_vector(state["rows"], "ui"))
        and all(map(_is_valid_sample, samples_from(state, trees), trees, strict=True))
    )


def _are_weights(weights: Any, count: int) -> bool:
    if not is_vector(weights, "uf") or len(weights) != count:
        return False
    with np.errstate(all="ignore"):
        return bool((weights >= 0).all() and 0 < weights.sum(dtype=np.float64) < np.inf)


def _is_valid_source(source: SampleSource, n_outputs: int) -> bool:
    targets = source.targets
    return (
        is_count(source.n_rows, MAX_ROWS)
        and type(source.checksum) is int
        and (source.chances is None or _are_weights(source.chances, source.n_rows))
        and (
            targets is None
            or (
                targets.dtype == np.float64
                and targets.shape == (source.n_rows, n_outputs)
                and bool(np.isfinite(targets).all())
            )
        )
    )


def _is_valid_sample(sample: TreeSample | None, tree: Tree) -> bool:
    if sample is None:
        return True
    n_rows, rows, weights = sample.source.n_rows, sample.rows, sample.weights
    return sample.n_draws <= max(MAX_DRAWS, n_rows) and (
        rows is None
        or weights is None
        or (
            len(rows) == tree.arrays.n_rows.sum()
            and 0 <= rows.min() <= rows.max() < n_rows
            and _are_weights(weights, len(rows))
            and weights.min() > 0
        )
    )
