"""Running code in a new interpreter, with the fasttree that is under test."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fasttree


def run_python(code, *folders):
    """Return what the code prints. It can import the helpers, and modules in the given folders."""
    folders = [Path(fasttree.__file__).parents[1], Path(__file__).parent, *folders]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    with tempfile.TemporaryDirectory() as elsewhere:
        result = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", code],
            cwd=elsewhere,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_apart(function, *arguments):
    """Call a test module's function where a crash or a limit cannot reach the other tests."""
    module, name = function.__module__, function.__name__
    folder = Path(function.__code__.co_filename).parent
    return run_python(f"import {module}; {module}.{name}(*{arguments!r})", folder)
