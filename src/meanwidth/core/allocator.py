"""Keeping long work vectors on the heap."""

import numpy as np

# glibc ignores blocks above 32 MiB.
_LARGEST_HEAP_BLOCK = 31 * 2**20


def expect_churn(n_bytes: int) -> None:
    """Have the allocator keep about this much freed memory for reuse.

    glibc returns freed memory to the system beyond twice the largest block that it has seen freed
    (see mallopt(3)), and an iteration over long vectors then spends half its time on page faults.
    Freeing one untouched block raises that mark. Elsewhere it does nothing.
    """
    np.empty(min(n_bytes, _LARGEST_HEAP_BLOCK), np.uint8)
