"""Where a sweep's tasks run: local processes or a Dask cluster, behind one `submit`."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sparserx import __version__
from sparserx.model.errors import InputError

Submit = Callable[..., "Future[Any]"]

_CONNECT_SECONDS = 15
_WORKER_SECONDS = 60


def workers(jobs: int | None, scheduler: str | None) -> AbstractContextManager[tuple[Submit, int]]:
    """Give a function that starts a task, and how many tasks to keep in flight."""
    return _local(jobs) if scheduler is None else _cluster(scheduler)


def _follow(parent: int) -> None:
    """End this worker with the sweep, even one that was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _local(jobs: int | None) -> Iterator[tuple[Submit, int]]:
    # Unlike the standard pool, loky's does not run the user's script again in each worker.
    from joblib import cpu_count
    from joblib.externals.loky import get_reusable_executor

    count = jobs or cpu_count()
    used: list[Any] = []

    def submit(*task: Any) -> "Future[Any]":
        # This gives a fresh pool if a worker has died.
        used[:] = [
            get_reusable_executor(count, timeout=600, initializer=_follow, initargs=(os.getpid(),))
        ]
        return used[0].submit(*task)

    try:
        yield submit, count
    finally:
        for pool in used:
            pool.shutdown(kill_workers=True)


def _version() -> str:
    import sparserx

    return sparserx.__version__


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Submit, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask; install it with pip install "dask[distributed]"'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers; start some") from None
        for worker, version in client.run(_version, on_error="return").items():
            if version != __version__:
                raise InputError(
                    f"install sparserx {__version__} on the worker {worker} ({version})"
                )
        # The scheduler keeps its own queue, and runs a lost worker's tasks again elsewhere.
        yield client.get_executor(pure=False).submit, 4 * max(len(client.nthreads()), 8)
