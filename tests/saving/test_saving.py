"""A saved model comes back whole, and a failed save loses nothing."""

import datetime as dt
import enum
import errno
import gzip
import io
import json
import os
import pickle
import stat
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import FOLDER, answers, examples, offset_for, table
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from support import CRITERIA, assert_identical, estimator, mixed_table, printed, saved, trees_of

import fasttree
from fasttree import DecisionTreeClassifier, NotFittedError, load, save

EXAMPLES = examples()

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


def reloaded(model):
    return load(io.BytesIO(saved(model)))


def sent(model):
    """As Dask does it, which leaves each array wherever it lies in the message."""
    buffers = []
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(b"\0" + each.raw()))[1:] for each in buffers]
    twin = pickle.loads(pickled, buffers=shifted)
    assert all(array.flags.aligned for tree in trees_of(twin) for array in tree.arrays)
    return twin


@pytest.mark.parametrize("duplicate", [reloaded, sent, lambda it: pickle.loads(pickle.dumps(it))])
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_model_comes_back_whole(name, duplicate):
    model = EXAMPLES[name]
    twin = duplicate(model)
    assert type(twin) is type(model)
    assert twin.get_params() == model.get_params()
    assert vars(twin).keys() == vars(model).keys()
    assert_identical(twin, model)
    found = answers(twin)
    for key, array in answers(model).items():
        assert_array_equal(found[key], array, strict=True)
    assert printed(twin) == printed(model) != []
    expected = model.predict(table(), **offset_for(model))[3]
    assert_array_equal(twin.predict_one(table().iloc[3], **offset_for(model)), expected)
    assert saved(twin) == saved(model)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.fasttree")), ids=lambda path: path.stem)
@pytest.mark.parametrize("suffix", [".fasttree", ".pickle"])
def test_files_and_pickles_from_earlier_versions_open(path, suffix):
    content = path.with_suffix(suffix).read_bytes()
    found = answers(pickle.loads(content) if suffix == ".pickle" else load(path))
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if found[key].dtype.kind == "f":
            assert_allclose(found[key], expected, rtol=1e-12)
        else:
            assert found[key].tolist() == expected


@pytest.mark.parametrize("suffix", ["fasttree", "pickle"])
def test_dates_that_an_earlier_version_took_as_categories_stay_so(suffix):
    """It was fitted on 40 days of 12 rows and one of 1, with the day of the month as the target."""
    path = FOLDER / "text" / f"dates.{suffix}"
    model = load(path) if suffix == "fasttree" else pickle.loads(path.read_bytes())
    days = pd.DataFrame({"day": ["2024-01-05", "2024-02-03", "2024-02-10", "2031-01-01"]})
    assert model.predict(days).tolist() == [5, 3, 10, 10]


def test_every_estimator_has_such_a_file():
    public = (getattr(fasttree, name) for name in fasttree.__all__)
    assert {type(load(path)) for path in FOLDER.glob("*.fasttree")} == {
        kind for kind in public if hasattr(kind, "fit")
    }


DAYS = pd.date_range("2020-03-28", periods=2, freq="2D")
NEW_YORK, OSLO = ZoneInfo("America/New_York"), ZoneInfo("Europe/Oslo")
VALUES = {
    "text": ['naïve "\n\ud800', "$"],
    "bytes": [b"\xff", b"a"],
    "booleans": [False, True],
    "huge": [2**70, 2**70 + 1],
    "decimals": [Decimal(1), Decimal(2)],
    "fractions": [Fraction(1), Fraction(2)],
    "tuples": [(1, "a"), (2, "b")],
    "uuids": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "dates": [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
    "clocks": [dt.time(1), dt.time(2, 0, 0, 5)],
    "durations": [dt.timedelta(-1), dt.timedelta(microseconds=1)],
    "datetimes": list(DAYS.tz_localize(OSLO).to_pydatetime()),
    "skipped hour": [dt.datetime(2021, 3, 14, hour, 30, tzinfo=NEW_YORK) for hour in (2, 4)],
    "zoned clocks": [dt.time(hour, tzinfo=NEW_YORK) for hour in (2, 4)],
    "timestamps": list(DAYS.tz_localize(OSLO) + pd.Timedelta(1)),
    "timedeltas": [pd.Timedelta(-1), pd.Timedelta(days=3)],
    "periods": list(DAYS.to_period("D")),
    "intervals": list(pd.cut([1, 9], [-np.inf, 5, np.inf])),
}


@pytest.mark.parametrize("kind", VALUES)
def test_labels_categories_and_names_keep_their_types(kind):
    values = np.fromiter(VALUES[kind], object)
    X = pd.DataFrame({0: pd.Series(values, dtype=object), 1: [0, 0]})
    X.columns = pd.Index(values, dtype=object, tupleize_cols=False)
    model = DecisionTreeClassifier(categorical_features=[0], class_weight={values[0]: 2})
    twin = reloaded(model.fit(X, values))
    assert repr(twin.predict(X.iloc[:, ::-1]).tolist()) == repr(VALUES[kind])
    assert repr(twin.categories_) == repr(model.categories_)
    assert twin.class_weight == model.class_weight


class PytzOslo(dt.tzinfo):
    """A zone as pytz makes it: one offset, with the name in `zone`."""

    zone = "Europe/Oslo"

    def __init__(self, hours):
        self.offset = dt.timedelta(hours=hours)

    def utcoffset(self, _):
        return self.offset


def reloaded_labels(labels):
    model = DecisionTreeClassifier().fit(np.eye(2), np.fromiter(labels, object))
    return reloaded(model).classes_.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        [dt.datetime(2020, month, 1, tzinfo=PytzOslo(hours)) for month, hours in ((1, 1), (7, 2))],
        list(DAYS.tz_localize("Europe/Oslo")),  # pandas 2 uses pytz here
        list(DAYS.tz_localize("Europe/Oslo").to_pydatetime()),
    ],
)
def test_a_pytz_zone_keeps_its_name(labels):
    loaded = reloaded_labels(labels)
    assert loaded == labels
    assert [label.tzinfo for label in loaded] == [OSLO, OSLO]


def test_pytz_times_in_a_repeated_hour_stay_distinct():
    labels = [dt.datetime(2020, 10, 25, 2, 30, tzinfo=PytzOslo(hours)) for hours in (2, 1)]
    assert reloaded_labels(labels) == labels


@pytest.mark.parametrize(
    "dtype", ["?", "i1", ">i4", "u8", "f2", "f4", "U5", "S3", "T", "O", "M8[D]", "m8[ns]"]
)
def test_labels_keep_their_dtype(dtype):
    y = np.array([1, 0]).astype(dtype)
    predicted = reloaded(DecisionTreeClassifier().fit(np.eye(2), y)).predict(np.eye(2))
    assert_array_equal(predicted, y)
    assert (predicted.dtype.kind, predicted.itemsize) == (y.dtype.kind, y.itemsize)


@pytest.mark.parametrize(
    "parameters",
    [
        {"categorical_features": table().columns[1:4], "max_depth": np.int64(3)},
        {"categorical_features": {"tree", "grade"}, "min_samples_leaf": np.float32(0.25)},
        {"categorical_features": (table().nunique() < 20)[::-1]},
        {"categorical_features": np.array([2, 3]), "class_weight": {np.True_: np.float64(3)}},
        {"criterion": np.str_("entropy"), "min_samples_leaf": np.float32(0.1)},
        {"monotonic_cst": pd.Series({"count": 1, "size": -1})},
        {"monotonic_cst": pd.Series([1, -1, 0, 0, 0, 0])},
    ],
)
def test_a_loaded_model_fits_again_as_the_original_did(parameters):
    X, y = table(), np.arange(120) % 7 < 3
    model = DecisionTreeClassifier(**parameters).fit(X, y)
    assert_identical(clone(reloaded(model)).fit(X, y), model)


def test_folds_and_generators_are_not_saved():
    X, y = mixed_table("gini", 200)
    model = DecisionTreeClassifier(
        ccp_alpha="cv", cv=TimeSeriesSplit(3), random_state=np.random.default_rng(0)
    )
    twin = reloaded(reloaded(model.fit(X, y)))
    assert twin.random_state is None
    assert pd.DataFrame(twin.cv_results_).equals(pd.DataFrame(model.cv_results_))
    with pytest.raises(ValueError, match=r"TimeSeriesSplit.*set_params\(cv="):
        twin.fit(X, y)


def test_the_file_is_json_and_arrays_that_numpy_opens():
    with np.load(io.BytesIO(saved(EXAMPLES["classifier"])), allow_pickle=False) as members:
        assert json.loads(members["model.json"])["format"] == 1
        assert len(members["trees/kinds"]) == EXAMPLES["classifier"].tree_.node_count


@pytest.mark.parametrize("min_samples_leaf", [1, 8])
@pytest.mark.parametrize(
    ("criterion", "n_classes"), [*((each, 2) for each in CRITERIA), ("gini", 50)]
)
def test_a_file_is_under_half_of_scikit_learns_pickle(criterion, n_classes, min_samples_leaf):
    X, y = mixed_table(criterion, 8000, n_classes=n_classes)
    weights = np.random.default_rng(0).exponential(size=8000)
    model = estimator(criterion, min_samples_leaf=min_samples_leaf).fit(X, y, weights)
    peer = getattr(sklearn.tree, type(model).__name__)().fit(X[:, :1], y)
    assert model.tree_.node_count >= 1000
    theirs = len(pickle.dumps(peer)) * model.tree_.node_count / peer.tree_.node_count
    assert max(len(saved(model)), len(pickle.dumps(model))) < theirs / 2


def test_many_outputs_stay_under_half_too():
    X = np.random.default_rng(0).normal(size=(5000, 20))
    ours, theirs = (
        module.DecisionTreeRegressor(min_samples_leaf=5).fit(X[:, :3], X)
        for module in (fasttree, sklearn.tree)
    )
    assert len(saved(ours)) < len(pickle.dumps(theirs)) / 2


def test_surrogates_under_tiny_weights():
    X, y = np.c_[[0, 1, 2, 3, 4, 5], [0, 1, 3, 2, 4, 5]], [0, 0, 0, 1, 1, 1]
    model = reloaded(DecisionTreeClassifier(missing="surrogate").fit(X, y, [1e-300] * 6))
    assert model.tree_.tests_at(0)[1].agreement == pytest.approx(5 / 6)


def test_open_files_need_not_seek(tmp_path):
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        save(EXAMPLES["regressor"], file)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_identical(load(file), EXAMPLES["regressor"])
    for wrong in (None, saved(EXAMPLES["regressor"]), io.StringIO()):
        with pytest.raises(TypeError, match="binary mode"):
            load(wrong)


def test_a_model_that_would_not_load_is_not_written(tmp_path):
    model = DecisionTreeClassifier().fit(np.eye(2), [0, 1])
    model.classes_ = np.array([7, 7])
    with pytest.raises(ValueError, match=r"cannot be saved.*classes"):
        save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


class Colour(enum.Enum):
    RED, BLUE = 1, 2


class Subclass(DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (DecisionTreeClassifier(), NotFittedError, "not fitted"),
        (Subclass().fit([[0]], [0]), TypeError, "for a subclass use pickle"),
        (DecisionTreeClassifier().fit([[0]], [0]).set_params(cv=0), ValueError, "'cv'"),
        (
            DecisionTreeClassifier(categorical_features=[0]).fit(
                [[each] for each in Colour], [0, 1]
            ),
            TypeError,
            "Colour.*only pickle",
        ),
    ],
)
def test_what_cannot_be_saved_is_refused_and_can_be_pickled(tmp_path, model, error, message):
    with pytest.raises(error, match=message):
        save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert vars(pickle.loads(pickle.dumps(model))).keys() == vars(model).keys()


@posix_only
@pytest.mark.parametrize(
    ("mishap", "n_files"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 1),
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", 2),
    ],
    ids=["full disk", "killed"],
)
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, mishap, n_files):
    save(EXAMPLES["classifier"], path := tmp_path / "model")
    script = (
        "import os, resource, sys, fasttree\n"
        "model = fasttree.DecisionTreeRegressor().fit([[x] for x in range(999)], range(999))\n"
        f"{mishap}\nfasttree.save(model, sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-B", "-c", script, path], capture_output=True)
    assert run.returncode == -9 or b"File too large" in run.stderr
    assert path.read_bytes() == saved(EXAMPLES["classifier"])
    assert len(list(tmp_path.iterdir())) == n_files


@posix_only
def test_saving_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "private").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    save(EXAMPLES["regressor"], str(link))
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert zipfile.is_zipfile(path)


@posix_only
def test_root_keeps_the_owner_and_group_of_a_file(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    (path := tmp_path / "theirs").touch(0o640)
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    save(EXAMPLES["regressor"], path)
    found = path.stat()
    assert (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) == (1234, 5678, 0o640)
    assert found.st_mtime > 0


class SmallDisk(io.RawIOBase):
    """Takes at most 100 bytes at a time, as an unbuffered file may."""

    def __init__(self, room):
        self.room, self.content = room, b""

    def writable(self):
        return True

    def write(self, content):
        if len(self.content) == self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.content += (part := bytes(content[: min(100, self.room - len(self.content))]))
        return len(part)


def test_an_open_file_gets_the_whole_model_or_save_raises():
    model = EXAMPLES["regressor"]
    save(model, disk := SmallDisk(10**6))
    assert disk.content == saved(model)
    with pytest.raises(OSError, match="No space"):
        save(model, SmallDisk(250))
    buffered = io.BufferedWriter(disk := SmallDisk(250), 10**6)
    with pytest.raises(OSError, match="No space"):
        save(model, buffered)
    disk.room = 10**6  # so that it can be closed


def test_a_pickle_of_a_newer_format_names_its_writer():
    state = EXAMPLES["classifier"].__getstate__() | {"format": 2, "written_by": "fasttree 9.1"}
    with pytest.raises(fasttree.ModelFileError, match=r"written by 'fasttree 9\.1'"):
        DecisionTreeClassifier().__setstate__(state)


def test_errors_name_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.+model'$"):
        save(EXAMPLES["regressor"], tmp_path / "nowhere" / "model")
    with pytest.raises(ValueError, match="not a regular file"):
        save(EXAMPLES["regressor"], tmp_path)
