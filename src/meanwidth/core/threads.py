"""Sharing a large kernel among cores.

Threads are made per call, so forking and calling from several threads at once are both safe.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

Result = TypeVar("Result")

_MAX_BANDS = 8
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


def split_range(work: Callable[[int, int], object], count: int, entries: int) -> None:
    """Call work(start, stop) on parts of range(count), side by side if `entries` is large."""
    threads = min(thread_count(entries), count)
    if threads <= 1:
        work(0, count)
        return
    first, *others = pairwise(count * part // threads for part in range(threads + 1))
    with ThreadPoolExecutor(threads - 1) as pool:
        running = [pool.submit(work, *part) for part in others]
        work(*first)
        for future in running:
            future.result()


def in_bands(work: Callable[[slice], Result], count: int, entries: int) -> list[Result]:
    """work(band) for slices of range(count) that depend on the size alone.

    A sum of the results is therefore the same on any number of threads.
    """
    bands = min(2 ** (entries // _ENTRIES_PER_THREAD).bit_length() // 2, _MAX_BANDS, count)
    if bands <= 1:
        return [work(slice(0, count))]
    results: list[Any] = [None] * bands

    def work_on(first: int, last: int) -> None:
        for band in range(first, last):
            results[band] = work(slice(count * band // bands, count * (band + 1) // bands))

    split_range(work_on, bands, entries)
    return results
