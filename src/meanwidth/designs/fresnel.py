"""Propagation through free space, for near-field imaging and in-line holography."""

import math
from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array, read_only
from meanwidth.designs.base import Design


class Fresnel(Design):
    """The field at each distance behind an object x that a plane wave lights.

    It is `ifft2(exp(-i pi wavelength distance |f|^2) * fft2(x))`, so the edges of x wrap around.
    y has shape `(len(distances), *shape)`. All three lengths are in one unit, which may be any.

    Args:
        shape: The rows and columns of x.
        distances: One distance from the object to the detector, or several.
        pixel_size: The side of a pixel, or its height and width.

    >>> import meanwidth as mw
    >>> mw.Fresnel((64, 64), [0.01, 0.03], wavelength=1e-10, pixel_size=2e-7).measurement_shape
    (2, 64, 64)
    """

    is_complex = True

    def __init__(
        self, shape: Sequence[int], distances: ArrayLike, wavelength: float, pixel_size: ArrayLike
    ) -> None:
        self._sides = pair("shape", shape, minimum=1)
        self.distances = read_only(
            validation.finite_array("distances", distances, real=True).flatten()
        )
        self.wavelength = validation.number("wavelength", wavelength, positive=True)
        sizes = validation.finite_array("pixel_size", pixel_size, real=True).ravel()
        if sizes.size > 2 or sizes.min() <= 0:
            raise ValueError(f"pixel_size must be one or two positive lengths, not {sizes}")
        self.pixel_size = (float(sizes[0]), float(sizes[-1]))
        self.shape = (math.prod(self.measurement_shape), math.prod(self._sides))
        spreads = np.pi * self.wavelength * self.distances[:, None]
        self.transfer = tuple(
            read_only(np.exp(-1j * spreads * np.fft.fftfreq(side, size) ** 2))
            for side, size in zip(self._sides, self.pixel_size, strict=True)
        )
        """The transfer function's factors along the rows and along the columns, by distance."""

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return self._sides

    @property
    def measurement_shape(self) -> tuple[int, ...]:
        return (len(self.distances), *self._sides)

    def forward(self, x: Array) -> Array:
        spectra = scipy.fft.fft2(x.T.reshape(-1, 1, *self._sides).astype(complex))
        fields = scipy.fft.ifft2(spectra * outer(*self.transfer), overwrite_x=True)
        return fields.reshape(*x.shape[1:], -1).T

    def adjoint(self, r: Array) -> Array:
        spectra = scipy.fft.fft2(r.T.reshape(-1, *self.measurement_shape))
        spectra = (spectra * outer(*self.transfer).conj()).sum(axis=1)
        return scipy.fft.ifft2(spectra, overwrite_x=True).reshape(*r.shape[1:], -1).T

    def column_squares(self, weights: Array, centre: Array, exact: bool = False) -> Array:
        if centre.any() or np.ptp(weights):
            return super().column_squares(weights, centre, exact)
        return np.full(self.shape[1], len(self.distances) * float(weights[0]))

    def __repr__(self) -> str:
        return (
            f"Fresnel({self._sides}, {self.distances.tolist()}, {self.wavelength}, "
            f"{self.pixel_size})"
        )


def outer(rows: Array, columns: Array) -> Array:
    """The outer product of each pair of vectors in two stacks."""
    return rows[..., :, None] * columns[..., None, :]


def pair(name: str, value: object, minimum: int = 0) -> tuple[int, int]:
    """`value` as two whole numbers, for the rows and the columns."""
    entries = np.ravel(np.array(value, object))
    if entries.size != 2:
        raise ValueError(f"{name} must be two numbers, for rows and columns, not {value!r}")
    rows, columns = (validation.whole_number(name, entry, minimum=minimum) for entry in entries)
    return rows, columns
