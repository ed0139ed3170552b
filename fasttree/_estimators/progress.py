"""The progress bar behind `verbose`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(verbose: int, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Give a function that any thread may call to advance the bar."""
    if not verbose:
        yield lambda _steps: None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, desc="Fitting", unit=unit, unit_scale=True) as bar:

        def advance(steps: int) -> None:
            with lock:
                bar.update(steps)

        yield advance
        bar.update(total - bar.n)
