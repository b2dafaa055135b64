"""Where batches of trials run: on the local cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

import joblib
import psutil

from meanwidth.core import validation
from meanwidth.core.memory import require_memory

Work = Callable[[Any], Any]

_CONNECT_SECONDS = 10
_PARENT_POLL_SECONDS = 0.5
# Python and its libraries take at least this much in each worker.
_WORKER_BYTES = 10**8


class Workers(NamedTuple):
    """Somewhere to run tasks.

    Attributes:
        cores: How many tasks run at once.
        results: Yields work(task) for each task as it ends. Closing the iterator ends the work.
    """

    cores: int
    results: Callable[[Work, Sequence[Any]], Generator[Any]]


@contextmanager
def workers_for(scheduler: Any, n_jobs: int | None) -> Iterator[Workers]:
    """Open the cluster behind a scheduler's address or client, or else `n_jobs` local cores."""
    if scheduler is not None:
        if n_jobs is not None:
            raise ValueError("n_jobs counts local cores, and cannot be combined with scheduler")
        with _client(scheduler) as client:
            yield Workers(max(1, sum(client.nthreads().values())), partial(_on_cluster, client))
        return
    cores = joblib.cpu_count()
    if n_jobs not in (None, -1):
        cores = validation.whole_number("n_jobs", n_jobs, minimum=1)
        require_memory(f"n_jobs={n_jobs}", cores * _WORKER_BYTES, "Start fewer workers.")
    yield Workers(cores, partial(_on_local_cores, cores))


def _on_local_cores(cores: int, work: Work, tasks: Sequence[Any]) -> Generator[Any]:
    if (processes := min(cores, len(tasks))) <= 1:
        yield from map(work, tasks)
        return
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = joblib.Parallel(
            processes,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
        )
    yield from parallel(map(joblib.delayed(work), tasks))


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end this worker if the parent is killed."""

    def watch() -> None:
        # os.getppid cannot tell: on Windows it keeps returning the number of a dead parent.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(client: Any, work: Work, tasks: Sequence[Any]) -> Generator[Any]:
    from distributed import KilledWorker, as_completed

    # The scheduler hands the tasks of a worker that dies to the others.
    futures = client.map(work, tasks, pure=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
            future.release()
    except (CancelledError, KilledWorker) as error:
        raise ConnectionError(f"scheduler: the cluster gave up the study: {error}") from None
    finally:
        client.cancel(futures)


def _client(scheduler: Any) -> Any:
    """Return a context manager for the client. A client that the caller passed in stays open."""
    try:
        from distributed import Client
        from distributed.deploy import Cluster
    except ImportError:
        raise ValueError("scheduler needs Dask: pip install 'meanwidth[dask]'") from None
    if isinstance(scheduler, Client):
        return nullcontext(scheduler)
    if not isinstance(scheduler, str | Cluster) or scheduler == "":
        raise TypeError(f"scheduler must be an address, a Client or a cluster, not {scheduler!r}")
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"scheduler: cannot reach {scheduler}: {error}") from None
