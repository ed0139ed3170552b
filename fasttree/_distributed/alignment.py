"""Realigning arrays from another process, since the engine's kernels need aligned memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def call_aligned(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(aligned, arguments))


def aligned(value: Any) -> Any:
    """Copy the arrays within a value that are not aligned."""
    kind = type(value)
    if kind is np.ndarray:
        return value if value.flags.aligned else value.copy("K")
    if kind is list or kind is tuple:
        return kind(map(aligned, value))
    if isinstance(value, tuple) and hasattr(kind, "_make"):
        return kind._make(map(aligned, value))
    if kind is dict:
        return {key: aligned(item) for key, item in value.items()}
    if kind is partial:
        return partial(value.func, *aligned(value.args), **aligned(value.keywords))
    return value
