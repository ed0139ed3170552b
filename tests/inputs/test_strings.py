"""Dictionary encoding of strings, through Arrow's C interface."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import assert_identical

from fasttree import DecisionTreeClassifier
from fasttree._inputs.strings import encode_few

WORDS = {
    "letters": list("yn?A"),
    "a byte each on average": ["", "ab"],
    "up to a word": ["", "a", "a\0", "é", "1234567", "12345678"],
    "any length": ["x" * length + end for length in range(20) for end in ("", "y")],
    "alike at both ends": [f"the same start, {number}, and the same end" for number in range(9)],
    "empty": [""],
}


def columns_of(words):
    """The same words in each layout, as slices of longer arrays, whole and in chunks."""
    for dtype in pa.string(), pa.large_string(), pa.string_view():
        whole = pa.array(["cut", None, "off", *words, "too"], dtype)[3:-1]
        yield pa.chunked_array([whole])
        yield pa.chunked_array([whole[:5], whole[:0], whole[5:]])
    series = pl.Series(["cut", None, "off", *words])[3:]
    yield series
    yield pl.concat([series[:5], series[5:]], rechunk=False)


@pytest.mark.parametrize("nulls", [[], [None]])
@pytest.mark.parametrize("name", WORDS)
def test_each_row_gets_the_index_of_its_string(name, nulls):
    words = (WORDS[name] + nulls) * 11
    np.random.default_rng(0).shuffle(words)
    for column in columns_of(words):
        values, codes = encode_few(column)
        assert values == sorted(WORDS[name])
        assert [[*values, None][code] for code in codes] == words


@pytest.mark.parametrize("pattern", ["{}", "the same start, {:03}, and the same end"])
def test_many_strings_are_left_to_the_library(pattern):
    words = [pattern.format(number) for number in range(600)] * 2
    y = np.arange(len(words)) % 2
    expected = DecisionTreeClassifier(random_state=0, categorical_features=["x"])
    expected.fit(pd.DataFrame({"x": words}, dtype=object), y)
    for column in columns_of(words):
        assert encode_few(column) is None
        table = pl.DataFrame if isinstance(column, pl.Series) else pa.table
        model = DecisionTreeClassifier(random_state=0, categorical_features=["x"])
        assert_identical(model.fit(table({"x": column}), y), expected)


def test_offsets_that_leave_the_text_are_not_followed():
    offsets = pa.py_buffer(np.array([0, 2**30, 12], np.int32))
    array = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"x" * 12)])
    assert encode_few(pa.chunked_array([array])) is None
