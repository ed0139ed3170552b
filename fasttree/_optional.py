"""Importing optional dependencies."""

from importlib import import_module
from typing import Any


def optional(module: str, package: str) -> Any:
    """Import and return `module`. If that fails, tell the user to install `package`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This part of fasttree needs the optional module {module}, which could not be "
            f"imported. To install it, run: pip install {package}"
        ) from error
