"""Sharing a large kernel among cores.

Threads are made per call, so forking and calling from several threads at once are both safe.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

_MAX_BANDS = 16
# Starting a thread costs about as much as reading this many numbers.
_ENTRIES_PER_THREAD = 2**20


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count(entries: int) -> int:
    """Threads worth using on this many numbers, and no more than BLAS is allowed just now.

    Following BLAS is what makes threadpoolctl and OMP_NUM_THREADS apply to our kernels too.
    """
    if entries < 2 * _ENTRIES_PER_THREAD:
        return 1
    allowed = min((library.num_threads for library in _blas().lib_controllers), default=1)
    return int(min(allowed, entries // _ENTRIES_PER_THREAD))


def in_bands(
    work: Callable[[slice], Result], count: int, entries: int, least: int = 1
) -> list[Result]:
    """work(band) for slices of range(count) of at least `least`, side by side for many `entries`.

    The bands depend on the size alone, so a sum of the results is the same on any number of
    threads. Each thread takes the next band when it is free, since another program, or an idle
    BLAS thread that still spins, may slow one of them down.
    """
    bands = min(2 ** (entries // _ENTRIES_PER_THREAD).bit_length() // 2, _MAX_BANDS, count // least)
    if bands <= 1:
        return [work(slice(0, count))]
    results: list[Any] = [None] * bands
    waiting = iter(range(bands))

    def take_bands() -> None:
        for band in waiting:
            results[band] = work(slice(count * band // bands, count * (band + 1) // bands))

    helpers = min(thread_count(entries), bands) - 1
    with ThreadPoolExecutor(max(helpers, 1)) as pool:
        running = [pool.submit(take_bands) for _ in range(helpers)]
        take_bands()
        for future in running:
            future.result()
    return results
