"""Choosing the engine, and finding out which is in use."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import INSTRUCTION_SETS

import fasttree

SCRIPT = """
import sys, fasttree
fasttree.show_versions()
fasttree.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
print([name.split(".")[-1] for name in sys.modules if name.split(".")[-1] in sys.argv[1:]])
"""


def run_with(engine):
    settings = os.environ | {"FASTTREE_ENGINE": engine, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", SCRIPT, *INSTRUCTION_SETS, "pandas", "sklearn"]
    return subprocess.run(command, env=settings, capture_output=True, text=True)


@pytest.mark.parametrize("engine", ["", INSTRUCTION_SETS[-1]])
def test_the_variable_chooses_the_engine(engine):
    lines, expected = run_with(engine).stdout.splitlines(), engine or INSTRUCTION_SETS[0]
    assert lines[:3] == [
        f"fasttree: {fasttree.__version__}",
        f"engine: {expected} (available: {', '.join(INSTRUCTION_SETS)})",
        "threads: 1",
    ]
    assert f"numpy: {np.__version__}" in lines
    assert lines[-1] == repr([expected])


def test_an_engine_that_is_not_there_is_an_error_that_lists_those_that_are():
    message = run_with("avx1024").stderr.splitlines()[-1]
    assert message.startswith("ValueError: FASTTREE_ENGINE is 'avx1024'")
    assert ", ".join(INSTRUCTION_SETS) in message
