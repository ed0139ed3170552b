"""Everything public has a numpydoc docstring that matches its code, and the examples work."""

import doctest
import inspect
import re
from annotationlib import Format

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_python
from support import KINDS, small

import fasttree
import fasttree.dask
import fasttree.monitor
from fasttree._model.tree import Tree

TOP_LEVEL = {
    name if module is fasttree else f"{module.__name__}.{name}": getattr(module, name)
    for module in (fasttree, fasttree.dask, fasttree.monitor)
    for name in module.__all__
} | {"Tree": Tree}


def is_exception(value):
    return isinstance(value, type) and issubclass(value, BaseException)


def public_methods():
    """Return each public method once, under the name of the class that defines it."""
    classes = [value for value in TOP_LEVEL.values() if isinstance(value, type)]
    return {
        method.__qualname__: method
        for cls in classes
        if not is_exception(cls)
        for name, method in inspect.getmembers(cls)
        if not name.startswith("_") and (inspect.isfunction(method) or inspect.ismethod(method))
    }


PUBLIC = TOP_LEVEL | public_methods()
CALLABLES = [name for name, value in PUBLIC.items() if not is_exception(value)]
FUNCTIONS = [name for name in CALLABLES if not isinstance(PUBLIC[name], type)]


def docstring_of(value):
    """Return the object's own docstring. `inspect.getdoc` would accept an inherited one."""
    return inspect.cleandoc(value.__doc__ or "")


def sections_of(value):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", docstring_of(value), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries_of(value, section):
    """Return the name, type and description of each item. "a, b : int" is two items."""
    text = sections_of(value).get(section, "")
    entries = []
    for heading, description in re.findall(r"^(\S.*)((?:\n(?: .*|$))*)", text, re.MULTILINE):
        names, _, kind = heading.partition(" :")
        entries += [(name.strip("\\* "), kind, description.strip()) for name in names.split(",")]
    return entries


def signature_of(value):
    return inspect.signature(value, annotation_format=Format.STRING)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_opens_with_a_summary(name):
    assert docstring_of(PUBLIC[name]).partition("\n\n")[0].endswith(".")


@pytest.mark.parametrize("name", CALLABLES)
def test_the_parameters_are_those_of_the_signature(name):
    parameters = signature_of(PUBLIC[name]).parameters
    entries = entries_of(PUBLIC[name], "Parameters")
    assert [entry[0] for entry in entries] == [each for each in parameters if each != "self"]
    for parameter, kind, description in entries:
        is_variadic = str(parameters[parameter]).startswith("*")
        assert kind or is_variadic, f"{parameter} has no type"
        assert description, f"{parameter} has no description"


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_shows_its_defaults(kind):
    shown = {
        name: text.partition(", default=")[2] for name, text, _ in entries_of(kind, "Parameters")
    }
    defaults = kind().get_params()
    assert shown == {name: repr(value).replace("'", '"') for name, value in defaults.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_result_is_described(name):
    if signature_of(PUBLIC[name]).return_annotation not in ("None", "NoReturn", "Never"):
        sections = sections_of(PUBLIC[name])
        assert sections.get("Returns", sections.get("Yields", "")).strip()


@pytest.mark.parametrize("kind", KINDS)
def test_the_attributes_are_those_of_a_fitted_estimator(kind):
    """The parameters and the frame make the fit set every optional attribute."""
    options = {"bootstrap": True, "oob_score": True, "n_estimators": 40, "early_stopping": True}
    options["subsample"] = 0.5
    if hasattr(kind(), "cv"):
        options["ccp_alpha"] = options["shrinkage"] = "cv"
    model = small(kind, **options).fit(pd.DataFrame({"size": np.arange(20.0)}), np.arange(20) % 2)
    fitted = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    assert all(hasattr(model, name) for name in fitted)
    entries = entries_of(kind, "Attributes")
    assert sorted(name for name, _, _ in entries) == fitted
    assert all(map(all, entries))


@pytest.mark.parametrize("name", [name for name in TOP_LEVEL if name in CALLABLES])
def test_a_class_or_function_has_an_example(name):
    assert ">>> " in sections_of(PUBLIC[name]).get("Examples", "")


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>> " in docstring_of(PUBLIC[name])])
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    """An example starts with no names defined, so it has to import what it uses."""
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(docstring_of(PUBLIC[name]), {}, name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("kind", KINDS)
def test_no_placeholder_is_left(kind):
    assert not re.findall(r"\{\w+\}", kind.__doc__)


def test_fasttree_works_without_docstrings(monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")  # as `python -OO`
    printed = run_python(
        "from fasttree import RandomForestClassifier as Forest\n"
        "print(Forest.__doc__, Forest(2, bootstrap=False).fit([[0], [1]], [3, 4]).predict([[1]]))"
    )
    assert printed == "None [4]\n"
