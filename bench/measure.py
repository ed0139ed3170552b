"""Time and memory."""

import ctypes
import math
import platform
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROUNDS = 5
SECONDS_PER_ROUND = 0.1  # a quick call is repeated for this long
SECONDS_PER_CALL = 6.0  # a slow call skips the later rounds once it has run this long


@dataclass
class Measurement:
    result: Any
    seconds: float  # of the fastest call
    peak_bytes: float  # added to the process by the first call; NaN where unknown


def interleaved(
    calls: Sequence[Callable[[], Any]], repeats: int = 1, seconds_per_call: float = SECONDS_PER_CALL
) -> list[Measurement]:
    """Run the calls in turn, round after round, so that background load slows them all.

    Each timing spans `repeats` calls, for those too quick to time singly.
    """
    measurements = [first_call(call) for call in calls]
    elapsed = [measurement.seconds for measurement in measurements]
    for _ in range(ROUNDS):
        for i, call in enumerate(calls):
            stop = min(
                elapsed[i] + min(SECONDS_PER_ROUND, seconds_per_call / ROUNDS), seconds_per_call
            )
            while elapsed[i] < stop:
                start = time.perf_counter()
                for _ in range(repeats):
                    call()
                seconds = time.perf_counter() - start
                elapsed[i] += seconds
                measurements[i].seconds = min(measurements[i].seconds, seconds / repeats)
    return measurements


def first_call(call: Callable[[], Any]) -> Measurement:
    measurable = platform.libc_ver()[0] == "glibc"
    if measurable:
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _peak_resident()
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return Measurement(result, seconds, _peak_resident() - before if measurable else math.nan)


def _peak_resident() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
