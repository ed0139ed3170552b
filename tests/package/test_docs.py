"""The manual against the product: its examples run, its links lead somewhere, and it is whole."""

import inspect
import io
import re
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from fresh_python import run_python
from partitioned import forked_workers
from support import KINDS, small

import fasttree
import fasttree.dask
import fasttree.monitor

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    path: path.read_text("utf-8")
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md")
    for path in sorted(ROOT.glob(pattern))
}
API = ROOT / "docs" / "api.md"

EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
WRITTEN = {
    "tutorial": {"tree.png", "pruning.png", "regions.png", "tree.html", "penguins.fasttree"},
    "saving": {"sizes.fasttree"},
}
# A new interpreter is slow to import a page's libraries, so only .ci/long gives every page one.
ALWAYS_APART = {"README", "monitoring"}

PUBLIC = {
    name if module is fasttree else f"{module.__name__}.{name}": getattr(module, name)
    for module in (fasttree, fasttree.dask, fasttree.monitor)
    for name in module.__all__
}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]


def prose(page):
    return re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)


def quoted(text):
    """Return what stands in backticks."""
    return re.findall(r"`([^`]+)`", text)


def links(text):
    """Return the file and the heading of each link within the project."""
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text)


def pages_on(name):
    """Return the API page, and those that its first row on a name links to."""
    row = re.search(rf"^\| (`[^|]*)?`{name}[`(].*", PAGES[API], re.MULTILINE)
    assert row, f"api.md has no row for {name}"
    return [API, *(API.parent / file for file, _ in links(row[0]))]


def run(code):
    printed = io.StringIO()
    with redirect_stdout(printed), warnings.catch_warnings(action="ignore"), forked_workers():
        exec(code, {"__name__": "__main__"})
    return printed.getvalue()


def as_written(value):
    return str(value).replace("'", '"')


@pytest.mark.parametrize(
    ("page", "is_apart"),
    [
        pytest.param(page, is_apart, id=page.stem + "-apart" * is_apart, marks=marks)
        for page in PAGES
        if EXAMPLE.search(PAGES[page])
        for is_apart, marks in (
            [(True, [])] if page.stem in ALWAYS_APART else [(False, []), (True, pytest.mark.long)]
        )
    ],
)
def test_examples_run_in_order_and_print_what_is_shown(page, is_apart, tmp_path, monkeypatch):
    code, shown = map("".join, zip(*EXAMPLE.findall(PAGES[page]), strict=True))
    monkeypatch.chdir(tmp_path)
    printed = (
        run_python(f"import os; os.chdir({str(tmp_path)!r})\n{code}") if is_apart else run(code)
    )
    assert printed.strip() == shown.strip()
    assert {path.name for path in tmp_path.iterdir()} == WRITTEN.get(page.stem, set())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, heading in links(prose(page)):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert heading in anchors, file


def test_the_reference_names_every_public_class():
    classes = {name.rpartition(".")[2] for name in PUBLIC.keys() - FUNCTIONS}
    assert classes - set(quoted(prose(API))) == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_reference_has_a_functions_signature_and_leads_to_its_arguments(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters.values()])
    assert name + as_written(plain) in quoted(prose(API))
    spans = [span for page in pages_on(name)[1:] for span in quoted(prose(page))]
    explained = {span.partition("=")[0] for span in spans} | {"model", "X", "y"}
    assert parameters.keys() - explained == set()


@pytest.mark.parametrize("kind", KINDS)
def test_the_reference_leads_to_an_estimators_defaults_methods_and_attributes(kind):
    spans = {span for page in pages_on(kind.__name__) for span in quoted(prose(page))}
    defaults = kind().get_params()
    assert {as_written(f"{name}={value!r}") for name, value in defaults.items()} - spans == set()

    model = small(kind, bootstrap=True, oob_score=True, n_estimators=40)
    model.fit(np.arange(20.0)[:, np.newaxis], np.arange(20) % 2)
    names = {name for name in dir(model) if not name.startswith("_")}
    for name in dir(kind):
        if name in names and inspect.isfunction(method := getattr(kind, name)):
            names |= inspect.signature(method).parameters.keys() - {"self"}
    assert names - set(re.findall(r"\w+", " ".join(spans))) == set()
