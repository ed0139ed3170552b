"""Importing a library that only some features need."""

from importlib import import_module
from typing import Any


def optional(module: str, package: str) -> Any:
    """Return a module, or else name the package to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {package}: pip install {package}") from error
