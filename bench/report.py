"""Printing results, as Markdown tables."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

import fasttree
from fasttree._core.train import growing


def print_setting(peers: Iterable[str]) -> None:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    cpu = names[0] if names else platform.processor() or platform.machine()
    engine = growing.TUNING.instruction_set
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", *peers))
    print(f"fasttree {fasttree.__version__} ({engine} engine), {versions}")
    print(
        f"Python {platform.python_version()} on {platform.system()}, {cpu}, {os.cpu_count()} cores"
    )


class Report:
    """One table, printed a row at a time, and the means of its ratios."""

    def __init__(self, title: str, headings: list[str]) -> None:
        self.widths = [34] + [max(len(heading), 8) for heading in headings[1:]]
        self.ratios: dict[str, list[float]] = {}
        print(f"\n## {title}\n")
        self.row(headings)
        self.row(["-" * width for width in self.widths])

    def row(self, cells: list[str]) -> None:
        first, *others = zip(cells, self.widths, strict=True)
        padded = [first[0].ljust(first[1]), *(cell.rjust(width) for cell, width in others)]
        print(f"| {' | '.join(padded)} |", flush=True)

    def ratio(self, name: str, value: float) -> str:
        self.ratios.setdefault(name, []).append(value)
        return f"{value:.2f}x" if value < 10 else f"{value:.1f}x"


def print_means(ratios: Mapping[str, list[float]]) -> None:
    print()
    for name, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"{name}: geometric mean {mean:.2f}x, from {min(values):.2f}x to {max(values):.2f}x")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:.0f}"
