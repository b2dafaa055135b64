"""A large Gram matrix, summed in place."""

from collections.abc import Iterable

import numpy as np

from meanwidth.core.arrays import Array, blocks

# Adding this many columns at a time needs no second copy of a large Gram matrix.
_PANEL = 512


def sum_of_squares(batches: Iterable[Array], size: int, dtype: type) -> Array:
    """The sum of B'B over batches B of rows with `size` entries each, in F order."""
    gram: Array = np.zeros((size, size), dtype, order="F")
    panels = list(blocks(size, 1, _PANEL))
    for rows in batches:
        for panel in panels:
            gram[panel.start :, panel] += rows[:, panel.start :].conj().T @ rows[:, panel]
    for panel in panels:
        gram[panel, panel.stop :] = gram[panel.stop :, panel].conj().T
    return gram
