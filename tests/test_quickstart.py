"""What a new user runs first."""

import re
from pathlib import Path

from fresh_python import run_python

ROOT = Path(__file__).parents[1]


def test_the_quickstart_prints_a_good_tree_without_scikit_learn():
    script = (ROOT / "examples" / "quickstart.py").read_text("utf-8")
    printed = run_python(f"import sys; sys.modules['sklearn'] = None\n{script}")
    assert printed.startswith("|--- flipper_length_mm <= ")
    assert set(re.findall(r"class: (\w+)", printed)) == {"Adelie", "Chinstrap", "Gentoo"}
    assert float(re.search(r"held-out penguins: ([\d.]+)%", printed)[1]) > 90


def test_the_readme_shows_what_its_example_prints():
    readme = (ROOT / "README.md").read_text("utf-8")
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.DOTALL).groups()
    assert run_python(code).strip() == shown.strip()


def test_the_tutorial_prints_what_it_shows_and_writes_its_files(tmp_path, monkeypatch):
    tutorial = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    code, shown = (
        "".join(re.findall(f"```{kind}\n(.*?)```", tutorial, re.DOTALL))
        for kind in ("python", "text")
    )
    monkeypatch.setenv("MPLBACKEND", "Agg")
    assert run_python(f"import os; os.chdir({str(tmp_path)!r})\n{code}").strip() == shown.strip()
    assert {path.suffix for path in tmp_path.iterdir()} == {".png", ".html", ".fasttree"}
