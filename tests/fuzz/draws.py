"""What the fuzzers share: reading choices from bytes, and telling a refusal from a fault."""

import io
import struct
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

import fasttree

ODD_NUMBERS = [0, 1, -1, 2, 3, 0.5, -0.0, 63, 64, 255, 256, 2**31 - 1, -(2**31), 2**53 + 1, 2**63]
ODD_NUMBERS += [5e-324, 1e-300, 1e308, -1e308, float("inf"), float("-inf"), float("nan")]


class Draws:
    """Any bytes spell valid choices, so that no mutation is wasted on a parser."""

    def __init__(self, data):
        self.take = io.BytesIO(data).read

    def below(self, count):
        return int.from_bytes(self.take(1 if count <= 256 else 3), "little") % count

    def one_of(self, options):
        return options[self.below(len(options))]

    def number(self):
        if self.below(4) < 3:
            return self.one_of(ODD_NUMBERS)
        return struct.unpack("<d", self.take(8).ljust(8, b"\0"))[0]

    def text(self):
        return self.take(self.below(12)).decode("utf-8", "surrogateescape")


def quietly(trial, data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # odd values overflow, and odd categories are unseen
        return trial(Draws(data))


@contextmanager
def refusals():
    """Collect an error that fasttree raised on purpose. One that merely passed through it fails."""
    caught = []
    try:
        yield caught
    except (ValueError, TypeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        is_own = Path(origin.filename).is_relative_to(fasttree.__path__[0])
        if not (origin.filename.endswith((".pyx", ".pxi")) or (is_own and "raise" in origin.line)):
            raise
        caught.append(error)
