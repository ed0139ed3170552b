"""Saved models, and ways to forge their files."""

import io
import re
import warnings
import zipfile

import numpy as np
import pytest
from saved_models import examples, table
from support import estimators_of, saved

from fasttree import ModelFileError, export_text, load
from fasttree._saving.archive import join_members

EXAMPLES, TABLE = examples(), table(40)
FILES = {name: saved(model) for name, model in EXAMPLES.items()}


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def forged(members):
    """Return a file with a right checksum, as a forger would make it."""
    return join_members({name: content for name, content in members.items() if name != "sha256"})


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_member(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def refused(content, message):
    with pytest.raises(ModelFileError, match=message):
        load(io.BytesIO(content))


def use_forest(model):
    if hasattr(model, "bootstrap") and all(model._ensemble.samples):
        assert len(model.estimators_samples_) == len(model)
        if all(sample.rows is not None for sample in model._ensemble.samples):
            assert np.isfinite(model.predict_quantiles(TABLE, 0.5)).all()


def use_if_it_loads(content):
    try:
        model = load(io.BytesIO(content))
    except ModelFileError:
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a forged model may overflow, or lack a category
        assert len(model.feature_importances_) == model.n_features_in_
        for each in estimators_of(model):
            assert export_text(each, max_depth=None, show_weights=True)
            pruned = each.prune(0.01) if callable(each.prune) else each.simplify()
            assert pruned.get_n_leaves() <= each.get_n_leaves()
            rows = np.resize([np.nan, -1, 0, 1, 2, 70, np.inf], (50, model.n_features_in_))
            assert (each.tree_.children_left[each.tree_.apply(rows)] == -1).all()
        try:
            predicted = model.predict(TABLE, **({"offset": 0} if hasattr(model, "loss") else {}))
        except ValueError as error:  # the forged features may no longer match the table
            predicted = TABLE if re.search("column|feature", str(error), re.IGNORECASE) else None
        else:
            use_forest(model)
    assert len(predicted) == len(TABLE)


def json_slots(value):
    """Yield the container and the key of every item in a JSON value, at any depth."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from json_slots(value[key])
