"""Fuzz with atheris: `python tests/fuzz files|tables|models [options of libFuzzer]`."""

import importlib
import pkgutil
import sys
from functools import partial
from pathlib import Path

import atheris

tests = Path(__file__).parents[1]
sys.path[:1] = str(tests), str(tests / "helpers")
program, name, *options = sys.argv

with atheris.instrument_imports(include=["fasttree"]):
    import fasttree

    # These are otherwise imported on first use, which is too late.
    for module in pkgutil.walk_packages(fasttree.__path__, "fasttree."):
        if module.name.startswith(("fasttree._inputs.", "fasttree._saving.")):
            importlib.import_module(module.name)

from fuzz.draws import quietly  # noqa: E402

trial = importlib.import_module(f"fuzz.{name}").trial
atheris.Setup([program, "-len_control=0", "-max_len=400", *options], partial(quietly, trial))
atheris.Fuzz()
