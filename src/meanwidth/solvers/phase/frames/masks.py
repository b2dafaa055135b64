"""The frame of a masked Fourier transform."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.designs.fourier import MaskedFourier
from meanwidth.solvers.phase.frames.unit_rows import Balanced


class Masks(Balanced):
    """A `MaskedFourier`, whose columns are orthogonal, with `masks` scaled to make them unit."""

    inner: MaskedFourier

    def _balance(self, scale_columns: bool) -> Array:
        row_norms = self._orthonormalise(self.inner.squared_column_norms)
        factors = self.column_factors.reshape(self.inner.signal_shape)
        self.masks = np.empty(self.inner.masks.shape, np.complex64)
        np.multiply(self.inner.modulations, factors, out=self.masks)
        return row_norms

    def forward(self, c: Array) -> Array:
        return self.inner.spectra(self.masks, c)

    def adjoint(self, r: Array) -> Array:
        return self.in_field(self.inner.superposed(self.masks, r))
