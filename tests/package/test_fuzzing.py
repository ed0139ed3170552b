"""A short run of each fuzzer's trial, and what the long runs have found."""

import io
import random
from decimal import Decimal

import numpy as np
import pytest
from forged_files import FILES, as_member, forged, members_of, refused
from fuzz import files, models, tables
from fuzz.draws import quietly
from fuzz.parameters import OPTIONS
from support import KINDS, param

from fasttree import DecisionTreeClassifier


@pytest.mark.parametrize("n_trials", [100, param(3000, long=True)])
@pytest.mark.parametrize("fuzzer", [files, tables, models], ids=lambda fuzzer: fuzzer.__name__)
def test_random_bytes_get_past_the_checks_but_not_always(fuzzer, n_trials):
    passed = [quietly(fuzzer.trial, random.Random(seed).randbytes(300)) for seed in range(n_trials)]
    assert 0.05 < np.mean(passed) < 0.95


def test_the_fuzzer_has_values_for_every_parameter():
    names = {name for kind in KINDS for name in kind().get_params()}
    assert names - OPTIONS.keys() == {"cost_matrix", "criterion", "forced_splits", "loss"}


def test_the_splits_of_a_multiway_node_must_list_the_same_categories():
    members = members_of(FILES["c45"])
    levels = np.load(io.BytesIO(members["trees/levels.npy"]))
    levels[14] = 0
    refused(forged(members | {"trees/levels.npy": as_member(levels)}), "different categories")


def test_the_classes_of_all_outputs_must_have_one_type():
    members = members_of(FILES["extra_classifier"])
    dates = np.array([0, 1], "M8[D]")
    refused(forged(members | {"classes/1.npy": as_member(dates)}), "labels of one type")


def test_a_signalling_nan_is_no_weight():
    with pytest.raises(ValueError, match="sample_weight is nan in row 1"):
        DecisionTreeClassifier().fit([[0], [1]], [0, 1], [1, Decimal("sNaN")])


def test_labels_in_units_of_time_that_cannot_be_compared():
    labels = np.array([np.datetime64(1, "as"), np.datetime64(0, "D")], object)
    with pytest.raises(ValueError, match="cannot be sorted"):
        DecisionTreeClassifier().fit([[0], [1]], labels)
