"""Running `nogil` kernels in parallel, on Python threads that last for one fit or prediction."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


class CancelledError(Exception):
    """Ends a thread's work after another thread of its team has failed."""


def available_cores() -> int:
    """Count the cores that this process may use, within any CPU quota of its container."""
    return _count_cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


@cache
def _count_cores(_affinity: int) -> int:
    """Ask joblib, which reads files to answer. The argument only serves as the cache's key."""
    from joblib import cpu_count  # slow to import, and small jobs never get here

    return int(cpu_count())


def count_threads(useful_threads: int, n_jobs: int | None) -> int:
    """Return how many threads to use for a job that can keep `useful_threads` busy."""
    return min(useful_threads, _allowed_threads(n_jobs)) if useful_threads > 1 else 1


def _allowed_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as joblib does, except that None means every core we may use."""
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        cores = available_cores()
        return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores
    return int(n_jobs) if n_jobs > 0 else max(1, available_cores() + 1 + int(n_jobs))


def _start(
    helpers: ThreadPoolExecutor, work: Callable[[int], None], thread_id: int
) -> Future[None]:
    try:
        return helpers.submit(work, thread_id)
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise MemoryError("There is no room for another thread. Lower n_jobs.") from error


class Team:
    """A group of threads, as in OpenMP: the caller is thread 0, with `size - 1` helpers.

    Use it as a context manager. Outside its `with` block, all work runs on the calling thread.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._failed = False
        self._helpers: ThreadPoolExecutor | None = None
        # The executor forgets a thread if Ctrl-C arrives while it starts, so each lists itself.
        self._started: list[threading.Thread] = []

    def __enter__(self) -> Self:
        if self.size > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._helpers = ThreadPoolExecutor(
                self.size - 1, "fasttree", lambda: self._started.append(threading.current_thread())
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _stop(self) -> None:
        """Return only when no helper is at work, even if a second Ctrl-C arrives."""
        self._failed = True
        while self._helpers is not None:
            with suppress(KeyboardInterrupt):
                self._helpers.shutdown()
                for thread in self._started:
                    thread.join()
                self._helpers = None

    def check(self) -> None:
        """Raise `CancelledError` if another thread has failed. Long work calls this regularly."""
        if self._failed:
            raise CancelledError

    def run(
        self, work: Callable[[int], object], n_threads: int, release: Callable[[], object] = tuple
    ) -> None:
        """Call `work(thread_id)` on up to `n_threads` threads, and raise the first failure.

        If helpers run, `release` is called when thread 0 has finished or failed. It must wake any
        helper that is waiting for thread 0.
        """
        if self._helpers is None or n_threads <= 1:
            work(0)
            return

        def work_until_cancelled(thread_id: int) -> None:
            try:
                self.check()  # nothing waits for a thread that starts after the team has stopped
                work(thread_id)
            except BaseException as error:
                # A cancellation by an enclosing team leaves this one's work unfinished too.
                if not (self._failed and isinstance(error, CancelledError)):
                    self._failed = True
                    raise

        helpers = range(1, min(n_threads, self.size))
        try:
            futures = [
                _start(self._helpers, work_until_cancelled, thread_id) for thread_id in helpers
            ]
            work_until_cancelled(0)
            release()
            for future in futures:
                future.result()
        except BaseException:
            release()
            self._stop()  # wait here, because helpers may be reading the caller's C stack
            raise

    def map[Job](self, work: Callable[[int, Job], object], jobs: Sequence[Job]) -> None:
        """Call `work(thread_id, job)` for each job, on whichever thread is free."""
        waiting = list(reversed(jobs))

        def take_jobs(thread_id: int) -> None:
            while True:
                self.check()
                try:
                    job = waiting.pop()
                except IndexError:
                    return
                work(thread_id, job)

        self.run(take_jobs, len(jobs))
