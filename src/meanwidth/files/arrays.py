"""Arrays from files."""

import numpy as np

from meanwidth.core.arrays import Array


def read_array(source: str, *, labels: bool = False) -> Array:
    return np.load(source)
