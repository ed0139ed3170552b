"""The progress bar behind `verbose`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(verbose: int, total: int, unit: str) -> Iterator[Callable[..., object]]:
    """Yield `advance(steps, note="")`, which moves the bar. Any thread may call it."""
    if not verbose:
        yield lambda _steps, _note="": None
        return
    from tqdm import tqdm

    lock = threading.Lock()
    with tqdm(total=total, desc="Fitting", unit=unit, unit_scale=True) as bar:

        def advance(steps: int, note: str = "") -> None:
            with lock:
                bar.set_postfix_str(note, refresh=False)
                bar.update(steps)

        yield advance
        if unit != "round":  # after early stopping, the bar should show the rounds that ran
            bar.update(total - bar.n)
