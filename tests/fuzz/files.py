"""`load` on a real model's file, edited and then given a right checksum."""

import io
import json
from contextlib import suppress

import numpy as np
from forged_files import (
    FILES,
    TABLE,
    as_member,
    forged,
    json_slots,
    members_of,
    use_if_it_loads,
)
from fuzz.draws import refusals
from fuzz.edits import Data, edited
from support import saved

import fasttree as ft
from fasttree._saving.literals import _CODECS

MEMBERS = [members_of(content) for content in FILES.values()]
WORDS = ["", "date", "duration", "poisson", "gini", "quantile", "2020-01-01", "UTC", "O", "1e999"]
WORDS += ["custom", "huber", "tweedie", "exponential", "zero", "cv", "lookahead"]


def literal(draws, depth=0):
    kind = draws.below(7 if depth < 2 else 4)
    if kind < 4:
        return [draws.number, draws.text, lambda: draws.one_of([None, True, *WORDS])][kind % 3]()
    parts = [literal(draws, depth + 1) for _ in range(draws.below(4))]
    return parts if kind == 4 else {"$": draws.one_of(list(_CODECS)), "value": parts}


def edit_header(draws, members):
    header = json.loads(members["model.json"])
    slots = list(json_slots(header))
    holder, key = draws.one_of(slots)
    edit = draws.below(4)
    if edit == 0:
        del holder[key]
    elif edit == 1:
        other, other_key = draws.one_of(slots)
        holder[key] = json.loads(json.dumps(other[other_key]))
    else:
        holder[key] = literal(draws)
    members["model.json"] = json.dumps(header).encode()


def edit_array(draws, members):
    name = draws.one_of([name for name in members if name.endswith(".npy")])
    array = np.load(io.BytesIO(members[name]))
    if not array.size:
        return
    index, other, edit = draws.below(array.size), draws.below(array.size), draws.below(8)
    with suppress(ValueError, TypeError, OverflowError):  # not every dtype takes every edit
        if edit < 2:
            array.flat[index] = np.array(draws.number()).astype(array.dtype)
        elif edit < 4:
            array.reshape(-1).view(np.uint8)[index * array.itemsize] ^= 1 << other % 8
        elif edit == 4:
            array.flat[[index, other]] = array.flat[[other, index]]
        elif edit == 5:
            array = np.resize(array, draws.one_of([index, array.size + 1, (1, array.size)]))
        else:
            array = array.astype(draws.one_of(["u1", "u2", "i4", "u8", "f2", "f4", "f8", "M8[D]"]))
    members[name] = as_member(array)


def trial(draws):
    """The file is refused, or gives a model that works. Return whether it loaded."""
    members = dict(draws.one_of(MEMBERS))
    for _ in range(1 + draws.below(3)):
        draws.one_of([edit_array, edit_header])(draws, members)
    content = bytearray(forged(members))
    if draws.below(16) == 15:  # the ZIP's directory is at the end
        content[-1 - draws.below(min(len(content), 2000))] = draws.below(256)
    try:
        model = ft.load(io.BytesIO(content))
    except ft.ModelFileError:
        return False
    assert getattr(model, "best_iteration_", 1) >= 1
    use_if_it_loads(content)
    with suppress(ValueError):  # its columns may no longer be the table's
        model.predict_one(TABLE.iloc[0].to_dict())
        str(ft.explain(model, TABLE[:2]))
        ft.shap_values(model, TABLE[:2])
    labels = [each[:5] for each in model._classes] or [[1.0, 2.0, 5.0]] * model.n_outputs_
    y = np.column_stack([np.resize(each, len(TABLE)) for each in labels])
    with refusals():
        use_if_it_loads(saved(edited(draws, model, Data(TABLE, y))))
    return True
