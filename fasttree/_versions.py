"""A description of the installation, for bug reports."""

import platform
import sys
from importlib import metadata

from fasttree._core.threads import count_threads
from fasttree._core.train import growing
from fasttree._core.train.builds import instruction_sets

_LIBRARIES = (
    *("numpy", "narwhals", "joblib", "tqdm", "scipy", "pandas", "polars", "pyarrow"),
    *("scikit-learn", "dask", "onnx", "treelite", "matplotlib", "prometheus-client"),
)


def show_versions() -> None:
    """Print the versions, the engine in use and the default number of threads.

    The engine is the build of the training code for one instruction set. It is the fastest that
    the CPU can run, unless the environment variable `FASTTREE_ENGINE` names another. Optional
    libraries are listed if they are installed, and are not imported.

    Examples
    --------
    >>> import fasttree
    >>> fasttree.show_versions()  # doctest: +ELLIPSIS
    fasttree: ...
    engine: ...
    threads: ...
    """
    facts = {
        "fasttree": sys.modules["fasttree"].__version__,
        "engine": f"{growing.TUNING.instruction_set} (available: {', '.join(instruction_sets())})",
        "threads": count_threads(sys.maxsize, None),
        "python": platform.python_version(),
        "platform": platform.platform(),
    }
    for library in _LIBRARIES:
        for installed in metadata.distributions(name=library):
            facts.setdefault(library, installed.version)
    for name, value in facts.items():
        print(f"{name}: {value}")
