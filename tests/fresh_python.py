"""Running code in a new interpreter, with the fasttree that is under test."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fasttree


def run_python(code):
    """Return what the code prints."""
    environment = os.environ | {"PYTHONPATH": str(Path(fasttree.__file__).parents[1])}
    with tempfile.TemporaryDirectory() as elsewhere:
        result = subprocess.run(
            [sys.executable, "-c", code],
            cwd=elsewhere,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr
    return result.stdout
