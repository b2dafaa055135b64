"""Refusing work that cannot fit in memory, before it starts."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

# glibc ignores blocks above 32 MiB.
_LARGEST_HEAP_BLOCK = 31 * 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> float:
    """The bytes that this process may use at most; infinite where the system does not say."""
    limits = [math.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_text()))
    return min(limits)


def require_memory(what: str, n_bytes: float, remedy: str) -> None:
    if n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, but this machine has "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def expect_churn(n_bytes: int) -> None:
    """Have the allocator keep about this much freed memory for reuse.

    glibc returns freed memory to the system beyond twice the largest block that it has seen freed
    (see mallopt(3)), and an iteration over long vectors then spends half its time on page faults.
    Freeing one untouched block raises that mark. Elsewhere it does nothing.
    """
    np.empty(min(n_bytes, _LARGEST_HEAP_BLOCK), np.uint8)
