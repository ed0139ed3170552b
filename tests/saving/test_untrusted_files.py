"""Any file gives either a clear error, or a model on which everything works."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from forged_files import (
    EXAMPLES,
    FILES,
    as_member,
    forged,
    json_slots,
    members_of,
    refused,
    use_if_it_loads,
    zipped,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import saved

from fasttree import ModelFileError, load

many_examples = settings(max_examples=5 * settings().max_examples)
any_file = st.sampled_from(list(FILES)).map(FILES.get)


@given(any_file, st.data())
def test_a_file_of_another_length_is_refused(content, data):
    refused(content[: data.draw(st.integers(0, len(content) - 1))], "Cannot load")
    refused(content + data.draw(st.binary(min_size=1)), "something added")


@many_examples
@given(any_file, st.data())
def test_a_changed_byte_never_changes_the_model(content, data):
    changed = bytearray(content)
    changed[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        model = load(io.BytesIO(changed))
    except ModelFileError:
        return
    assert saved(model) == content  # the byte was one such as a date in the ZIP's directory


@many_examples
@given(any_file, st.data())
def test_forged_arrays(content, data):
    members = members_of(content)
    name = data.draw(st.sampled_from([name for name in members if name.endswith(".npy")]))
    array = np.load(io.BytesIO(members[name]))
    assume(array.size)
    index = data.draw(st.integers(0, array.size - 1))
    change = data.draw(st.sampled_from(["set", "set", "set", "swap", "drop", "retype"]))
    with np.errstate(all="ignore"):
        if change == "set":
            extremes = st.sampled_from([np.nan, np.inf, -np.inf, 1e308, 5e-324, 2.0**31 - 1])
            value = data.draw(st.integers(-2, 17) | extremes)
            array.flat[index] = np.array(value).astype(array.dtype)
        elif change == "swap":
            array.flat[[index, index // 2]] = array.flat[[index // 2, index]]
        elif change == "drop":
            array = np.delete(array, index)
        elif array.dtype.kind != "U":
            array = array.astype(data.draw(st.sampled_from(["u1", "i4", "i8", "f4", "?", "U3"])))
    use_if_it_loads(forged(members | {name: as_member(array)}))


@many_examples
@given(any_file, st.data())
def test_forged_headers(content, data):
    members = members_of(content)
    header = json.loads(members["model.json"])
    slots = list(json_slots(header))
    holder, key = slots[data.draw(st.integers(0, len(slots) - 1))]
    odd = [None, True, -1, 0, 1, 3, 2**40, 0.5, "", "date", "poisson", [], [[]], [0, 0], {}]
    if (choice := data.draw(st.integers(0, len(odd)))) < len(odd):
        holder[key] = odd[choice]
    else:
        del holder[key]
    use_if_it_loads(forged(members | {"model.json": json.dumps(header).encode()}))


MEMBERS = members_of(FILES["classifier"])


def with_header(**changes):
    return MEMBERS | {
        "model.json": json.dumps(json.loads(MEMBERS["model.json"]) | changes).encode()
    }


def with_kinds(content):
    return forged(MEMBERS | {"trees/kinds.npy": content})


KINDS = MEMBERS["trees/kinds.npy"]
BAD_FILES = {
    "empty": (b"", "is empty"),
    "a pickle": (pickle.dumps(EXAMPLES["classifier"]), "not written by fasttree"),
    "another archive": (zipped({"a.txt": b"a"}), "not written by fasttree"),
    "newer": (
        zipped(with_header(format=2, trees={"$": "new"})),
        "by 'fasttree [^p]*newer format version 2.*version that wrote it",
    ),
    "edited": (zipped(with_header(n_columns=7)), "checksum"),
    "a bomb": (zipped({"model.json": bytes(10**7)}, zipfile.ZIP_DEFLATED), "compression"),
    "nested": (forged({"model.json": b"[" * 10**6}), "damaged"),
    "endless": (with_kinds(as_member(np.ones(23, np.uint8))), "not a tree"),
    "huge array": (with_kinds(KINDS.replace(b"(23,)", b"(99999999999999,)")), "not of the size"),
    "objects": (with_kinds(as_member(np.array([print]))), "of a type"),
    "huge schema": (forged(with_header(n_columns=10**12)), "number of columns"),
    "code": (forged(with_header(names={"$": "builtins.exit", "value": []})), "damaged"),
    "a class": (forged(with_header(estimator="os.system")), "estimator is unknown"),
    "a method": (forged(with_header(parameters={"predict": 1})), "parameters"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(name):
    refused(*BAD_FILES[name])


def test_a_pickle_of_a_newer_format_is_refused():
    model = EXAMPLES["classifier"]
    with pytest.raises(ModelFileError, match="newer format"):
        type(model)().__setstate__(model.__getstate__() | {"format": 2})


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("classifier", {"decision_threshold": 0.2}),
        ("regressor", {"decision_threshold": 0.2}),
        ("boosted_threshold", {"decision_threshold": 1.5}),
        ("boosted_threshold", {"cost_matrix": [[0, 1], [1, 0]]}),
        ("classifier_costs", {"cost_matrix": None}),
    ],
)
def test_a_decision_rule_must_fit_the_classes(name, rule):
    members = members_of(FILES[name])
    header = json.dumps(json.loads(members["model.json"]) | rule).encode()
    refused(forged(members | {"model.json": header}), "decision rule")


@pytest.mark.parametrize(
    ("name", "strength"),
    [("classifier", -1.0), ("classifier", "cv"), ("c45", 1.0), ("forest_classifier", 1.0)],
)
def test_impossible_shrinkage_is_refused(name, strength):
    members = members_of(FILES[name])
    header = json.loads(members["model.json"]) | {"shrinkage": strength}
    refused(forged(members | {"model.json": json.dumps(header).encode()}), "its shrinkage")
