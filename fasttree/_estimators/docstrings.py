"""Filling the Parameters and Attributes sections of an estimator's docstring."""

import re
from collections.abc import Callable
from typing import Any

Entries = dict[str, tuple[str, str]]
"""The type and the indented description of each parameter and attribute, by name."""

_ENTRY = re.compile(r"^(\w+) : (.+)((?:\n    .+)+)", re.MULTILINE)


def parse_entries(text: str) -> Entries:
    """Read numpydoc entries: a line of ``name : type``, and then an indented description."""
    return {name: (kind, description) for name, kind, description in _ENTRY.findall(text)}


def fill_docstring[Class: type](entries: Entries, tree: str = "") -> Callable[[Class], Class]:
    """Return a class decorator that replaces these placeholders in the class's docstring.

    - ``{parameters}``: the parameters of `__init__`, in their order and with their defaults.
    - ``{attributes}``: every entry whose name ends with an underscore.
    - ``{tree}``: the argument `tree`, which names the class of a forest's trees.
    """

    def decorate(cls: Class) -> Class:
        if cls.__doc__ is None:  # `python -OO` removes docstrings
            return cls
        parameters, attributes = [], []
        for name, default in _defaults_of(vars(cls)["__init__"]).items():
            kind, description = entries[name]
            shown = repr(default).replace("'", '"')
            parameters.append(f"{name} : {kind}, default={shown}{description}")
        for name, (kind, description) in entries.items():
            if name.endswith("_"):
                attributes.append(f"{name} : {kind}{description}")
        cls.__doc__ = (
            cls.__doc__.replace("{parameters}", "\n".join(parameters))
            .replace("{attributes}", "\n".join(attributes))
            .replace("{tree}", tree)
        )
        return cls

    return decorate


def _defaults_of(init: Any) -> dict[str, Any]:
    """Return each parameter's default. This is quicker at import than `inspect.signature`."""
    positional = init.__code__.co_varnames[1 : init.__code__.co_argcount]
    defaults = dict(zip(positional, init.__defaults__ or (), strict=True))
    return defaults | dict(init.__kwdefaults__)
