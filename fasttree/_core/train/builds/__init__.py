"""The engine, compiled once for each instruction set from the C that Cython makes of it."""

from importlib.util import find_spec

from fasttree._core.simd.cpu import supported_sets


def instruction_sets() -> list[str]:
    """Return the names of the builds that are installed and that this CPU runs, fastest first."""
    return [name for name in supported_sets() if find_spec(f"{__name__}.{name}")]
