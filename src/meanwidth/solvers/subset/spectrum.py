"""The eigenvalues and eigenvectors of A A', which make a projection onto the data cheap."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.designs import Design

# Each row of a design that is not dense costs two products.
_MAX_ROWS, _MAX_ROWS_BY_PRODUCTS = 2048, 1024
_MAX_ENTRIES = 2**25
# Smaller eigenvalues are rounding, as that of the constant vector is after centring.
_NULL = 1e-13


class Spectrum(NamedTuple):
    """The positive eigenvalues, and the conjugate of each eigenvector in a row of `rotation`."""

    values: Array
    rotation: Array

    def rotate(self, vector: Array) -> Array:
        return self.rotation @ vector

    def unrotate(self, vector: Array) -> Array:
        return (vector.conj() @ self.rotation).conj()


def has_spectrum(design: Design) -> bool:
    rows, d = design.shape
    most = _MAX_ROWS if design.dense else _MAX_ROWS_BY_PRODUCTS
    return rows <= most and rows * d <= _MAX_ENTRIES


def row_spectrum(design: Design, scales: Array) -> Spectrum:
    """Of A with its columns multiplied by `scales`."""
    values, vectors = np.linalg.eigh(design.row_gram(scales))
    positive = values > _NULL * values[-1]
    return Spectrum(values[positive], np.ascontiguousarray(vectors[:, positive].conj().T))
