"""Small seeded tables, on which rpart and J48 grew the trees in reference/.

The values come only from `random.Random(seed).random()` and integer arithmetic, so they are the
same on every platform and with every version of NumPy. After a change, run reference/generate.py.
"""

import functools
import hashlib
import json
import random
from typing import NamedTuple

import pandas as pd

NUMERIC = ("length", "width", "count", "noise")
CATEGORICAL = ("colour", "shade", "shape")


class Recipe(NamedTuple):
    seed: int
    n_classes: int  # 0 for regression
    features: tuple[str, ...] = NUMERIC + CATEGORICAL
    missing_percent: int = 0
    n_rows: int = 600


# fasttree and rpart differ in four ways. The seeds are chosen so that none affects a tested result.
# - They break ties between equal gains differently.
# - rpart's CP can be lower than the alpha at which the subtree is pruned. fasttree's is exact.
# - A surrogate's threshold is midway between neighbouring values. For rpart, those include the
#   values of rows that lack the split's feature. For fasttree, they do not.
# - rpart keeps a categorical surrogate only if it disagrees with the split on at least two rows.
#   fasttree keeps one only if it sends at least two rows to each side.
RECIPES = {
    "numeric_classes": Recipe(10, 2, NUMERIC),
    "categorical_classes": Recipe(2, 2, CATEGORICAL),
    "mixed_classes": Recipe(3, 3),
    "missing_classes": Recipe(17, 3, missing_percent=10),
    "numeric_values": Recipe(5, 0, NUMERIC),
    "mixed_values": Recipe(6, 0),
    "missing_values": Recipe(7, 0, missing_percent=10),
}


def _draw_row(recipe, below):
    """Return a row's features and then its target. `below(n)` draws an integer in [0, n)."""
    length, count, colour, shape = below(1000), below(8), below(6), below(3)
    # Width, shade and shape depend on other features, so they make surrogates. Width is reversed.
    width = 1000 - length + below(500)
    shade = colour // 2 if below(4) else below(4)
    shape = shape if below(2) else length // 334
    features = {
        "length": length / 100,
        "width": width / 100,
        "count": count,
        "noise": below(1000) / 100,
        "colour": ("red", "blue", "pink", "green", "white", "black")[colour],
        "shade": ("pale", "dark", "deep", "dull")[shade],
        "shape": ("round", "flat", "long")[shape],
    }
    score = length + (0, 150, 700, 550, 100, 850)[colour] + below(400) + below(400)
    score += 60 * count if shape == 1 else 300 * (count < 3)
    if recipe.n_classes:
        limits = (1400,) if recipe.n_classes == 2 else (1200, 1700)
        target = "abc"[sum(score > limit for limit in limits)]
    else:
        target = score / 100
    return [
        *(None if below(100) < recipe.missing_percent else features[f] for f in recipe.features),
        target,
    ]


@functools.cache
def rows_of(name):
    recipe = RECIPES[name]
    uniform = random.Random(recipe.seed).random
    return [_draw_row(recipe, lambda n: int(uniform() * n)) for _ in range(recipe.n_rows)]


def checksum(name):
    return hashlib.sha256(json.dumps(rows_of(name)).encode()).hexdigest()[:16]


def synthetic_table(name):
    """Return a frame whose last column is the target."""
    return pd.DataFrame(rows_of(name), columns=[*RECIPES[name].features, "target"])
