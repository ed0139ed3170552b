"""An earlier commit of fasttree, as a peer."""

import io
import shutil
import subprocess
import sys
import tarfile
from importlib import import_module
from pathlib import Path

from fasttree._core.train import growing

CHECKOUT = Path(__file__).parents[1]


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT)


def import_commit(revision: str) -> str:
    """Import a commit's package under a name of its own, on today's engine, and return the name.

    Both versions can then be timed in one process. The build is kept in `build/commits`.
    """
    name = f"fasttree_{_git('rev-parse', '--short=7', revision).decode().strip()}"
    folder = CHECKOUT / "build" / "commits" / name
    if not (folder / "built").exists():
        _build(revision, name, folder)
    sys.path.append(str(folder))
    import_module(name)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(f"{name}.") and module_name.endswith(".growing"):
            tuning = vars(module)["TUNING"]
            vars(module)["TUNING"] = tuning._replace(instruction_set=growing.TUNING.instruction_set)
    return name


def _build(revision: str, name: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(_git("archive", revision, "fasttree", "setup.py"))) as tar:
        tar.extractall(folder, filter="data")
    for path in folder.rglob("*.p[xy]*"):
        path.write_bytes(path.read_bytes().replace(b"fasttree", name.encode()))
    (folder / "fasttree").rename(folder / name)
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
    (folder / "built").touch()
