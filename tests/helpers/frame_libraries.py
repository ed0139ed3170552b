"""Running a test on the data frames of each library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fasttree import (
    DecisionTreeRegressor,
)

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
any_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES)


def fit(table, y=None, **parameters):
    """By default each row has a target of its own, so the tree separates all distinct values."""
    y = np.arange(len(table)) ** 2 if y is None else y
    return DecisionTreeRegressor(**parameters).fit(table, y)
