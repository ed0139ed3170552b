"""What a new user runs first."""

import re
from pathlib import Path

from fresh_python import run_python

ROOT = Path(__file__).parents[2]


def test_the_quickstart_prints_a_good_tree_without_scikit_learn():
    script = (ROOT / "examples" / "quickstart.py").read_text("utf-8")
    printed = run_python(f"import sys; sys.modules['sklearn'] = None\n{script}")
    assert printed.startswith("|--- flipper_length_mm <= ")
    assert set(re.findall(r"class: (\w+)", printed)) == {"Adelie", "Chinstrap", "Gentoo"}
    assert float(re.search(r"held-out penguins: ([\d.]+)%", printed)[1]) > 90
