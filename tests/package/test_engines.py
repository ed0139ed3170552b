"""Choosing the engine, and finding out which is in use."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from support import INSTRUCTION_SETS

import fasttree
from fasttree._core.simd.cpu import supported_sets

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


@pytest.mark.skipif(
    "MSC" in sys.version and INSTRUCTION_SETS == ["portable"], reason="built by MSVC"
)
def test_the_instruction_sets_are_those_that_numpy_finds():
    has = {name for name in __cpu_features__ if __cpu_features__[name]}
    assert ("avx2" in supported_sets()) == ({"AVX2", "FMA3"} <= has)
    if sys.platform != "darwin":  # which turns the AVX-512 registers on only at their first use
        assert ("avx512" in supported_sets()) == ({"AVX512VL", "AVX512VPOPCNTDQ"} <= has)
