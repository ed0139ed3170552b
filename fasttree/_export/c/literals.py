"""Numbers, text and tables as C reads them."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

AnswerRows = NDArray[np.intp]
"""For each leaf, the index of its row in the C table `$_answers`."""

_PLAIN = frozenset(range(32, 127)) - set(b'"\\?')  # "??" would open a trigraph
_NAMED = {"inf": "HUGE_VAL", "-inf": "-HUGE_VAL", "nan": "NAN"}


def c_number(value: float) -> str:
    text = repr(float(value))
    return _NAMED.get(text, text)


def c_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def c_string(text: str) -> str:
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in c_bytes(text)) + '"'


def c_array(declaration: str, items: Iterable[object], per_line: int = 8) -> str:
    """Declare an array. C has no empty arrays, so an array without items gets one zero."""
    texts, lines = map(str, items), []
    while line := ", ".join(islice(texts, per_line)):
        lines.append(f"    {line},\n")
    return f"{declaration}[] = {{\n{''.join(lines) or '    0'}}};\n"
