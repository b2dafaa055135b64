"""The linear maps K through which a set may constrain a signal."""

import math
from typing import Any, NamedTuple

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array, patternless, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.core.jit import kernel
from meanwidth.core.linear_map import LinearMap, is_operator

# With at most this many entries in x, a decomposition costs less than the iterations that it saves.
FACTORABLE = 640
# K'K counts as a multiple of the identity if it is one to this relative accuracy.
_TIGHT = 1e-10
# This many steps of the power method, and this margin, bound the largest eigenvalue of K'K.
_POWER_STEPS, _POWER_MARGIN = 20, 1.05
_MAX_LSQR_STEPS = 500


class Transform:
    """The identity, and what the other transforms have in common.

    Attributes:
        shape: The shape of the signal, if the transform implies one.
        frame_bound: The c with K'K = c I, if there is one.
        is_costly: Whether a product with K may cost as much as one with A.
        has_direct_preimage: Whether `preimage` needs no iteration.
    """

    shape: tuple[int, ...] | None = None
    frame_bound: float | None = 1.0
    is_complex = is_costly = False
    has_direct_preimage = True

    def forward(self, x: Array) -> Array:
        return x

    def adjoint(self, p: Array) -> Array:
        return p

    def spectrum(self, periodic: bool) -> Any:
        """A diagonal matrix that is at least K'K, in the cosine or else the Fourier basis."""
        return self.frame_bound

    def is_rotation(self, is_complex: bool) -> bool:
        """Whether K turns the real, or else the complex, signals and keeps all their angles."""
        return False

    def null_space(self, d: int) -> Array:
        """Orthonormal rows that span the x with K x = 0, as far as they are known."""
        return np.empty((0, d))

    def preimage(self, g: Array) -> Array:
        """The least p whose K'p is nearest to g."""
        return g

    def dimension(self, d: int, parameters: int, coefficients: Array) -> int:
        """The entries of x that stay free if only so many of its coefficients may change."""
        fixed = coefficients.size - parameters
        return d - fixed * min(d, coefficients.size) // coefficients.size


IDENTITY = Transform()


class Term(NamedTuple):
    """The condition that K x lies in a set whose projection is cheap."""

    transform: Transform
    within: Any


class Matrix(Transform):
    """A user's matrix or operator."""

    def __init__(self, W: Any, shape: tuple[int, ...] | None) -> None:
        from scipy.sparse import issparse

        if not is_operator(W) and not issparse(W):
            W = validation.finite_array("W", W).copy()
            if W.ndim != 2:
                raise ValueError(f"W must be a matrix or an operator, not of shape {W.shape}")
        self._map = LinearMap("W", W)
        self._map.checked_scale()
        (self.rows, self.d), self.is_complex = self._map.shape, self._map.is_complex
        if shape is not None and math.prod(shape) != self.d:
            raise ValueError(f"shape {shape} has {math.prod(shape)} entries, but W takes {self.d}")
        self.shape = shape or self._map.input_shape
        probe = patternless(self.d)
        image = self.adjoint(self.forward(probe))
        bound = math.sqrt(squared_norm(image) / squared_norm(probe))
        if not bound:
            raise ValueError("W is zero, so it constrains nothing")
        is_tight = squared_norm(image - bound * probe) <= _TIGHT**2 * squared_norm(image)
        self.frame_bound = bound if is_tight else None
        self.is_costly, self.has_direct_preimage = True, is_tight or self.d <= FACTORABLE

    def forward(self, x: Array) -> Array:
        return self._map.forward(x)

    def adjoint(self, p: Array) -> Array:
        return self._map.adjoint(p)

    def spectrum(self, periodic: bool) -> float:
        return self.frame_bound or self._largest_eigenvalue

    def is_rotation(self, is_complex: bool) -> bool:
        is_onto = self.rows == self.d and (is_complex or not self.is_complex)
        return bool(self.frame_bound) and is_onto

    @cached_property
    def _largest_eigenvalue(self) -> float:
        v = patternless(self.d)
        for _ in range(_POWER_STEPS):
            v = self.adjoint(self.forward(v / math.sqrt(squared_norm(v))))
        return _POWER_MARGIN * math.sqrt(squared_norm(v))

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        """The pseudoinverse of K', and the null space of K."""
        from scipy.linalg import null_space, pinv

        matrix = self.forward(np.eye(self.d))
        return pinv(matrix.conj().T), null_space(np.linalg.qr(matrix, "r")).T

    def null_space(self, d: int) -> Array:
        if not self.frame_bound and d <= FACTORABLE:
            return self._inverse[1]
        constant = np.full((1, d), d**-0.5)  # Any kind of difference is blind to constants.
        blind = squared_norm(self.forward(constant[0])) <= _TIGHT**2 * self.spectrum(False)
        return constant if blind else constant[:0]

    def preimage(self, g: Array) -> Array:
        from scipy.sparse.linalg import LinearOperator, lsqr

        if self.frame_bound:
            return self.forward(g) / self.frame_bound
        if self.d <= FACTORABLE:
            return self._inverse[0] @ g
        dtype = complex if self.is_complex else g.dtype
        adjoint = LinearOperator((self.d, self.rows), self.adjoint, self.forward, dtype=dtype)
        return lsqr(adjoint, g.astype(dtype), atol=0, btol=_TIGHT, iter_lim=_MAX_LSQR_STEPS)[0]


class Gradient(Transform):
    """Forward differences along each axis in turn, with 0 at the far edge."""

    shape: tuple[int, ...]
    frame_bound = None

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        # Each axis is the middle one of a three-dimensional view.
        self._views = [(math.prod(shape[:axis]), n) for axis, n in enumerate(shape)]
        self._spectra: dict[bool, Array] = {}

    def forward(self, x: Array) -> Array:
        differences = np.empty((len(self.shape), x.size), x.dtype)
        for out, (slabs, n) in zip(differences, self._views, strict=True):
            _differences(x.reshape(slabs, -1), x.size // (slabs * n), out.reshape(slabs, -1))
        return differences.ravel()

    def adjoint(self, p: Array) -> Array:
        x = np.zeros(p.size // len(self.shape), p.dtype)
        for part, (slabs, n) in zip(p.reshape(len(self.shape), -1), self._views, strict=True):
            _add_adjoint(part.reshape(slabs, -1), x.size // (slabs * n), x.reshape(slabs, -1))
        return x

    def spectrum(self, periodic: bool) -> Array:
        """The cosine basis diagonalises K'K. Differences that wrap around only add to it."""
        if periodic not in self._spectra:
            angles = (np.pi * np.arange(n) / (n if periodic else 2 * n) for n in self.shape)
            self._spectra[periodic] = np.ravel(sum(np.ix_(*(4 * np.sin(a) ** 2 for a in angles))))
        return self._spectra[periodic]

    def null_space(self, d: int) -> Array:
        return np.full((1, d), d**-0.5)

    def preimage(self, g: Array) -> Array:
        """This solves Poisson's equation."""
        from scipy.fft import dctn, idctn

        potential = dctn(g.reshape(self.shape)).ravel()
        potential[1:] /= self.spectrum(False)[1:]
        potential[0] = 0
        return self.forward(idctn(potential.reshape(self.shape)).ravel())

    def dimension(self, d: int, parameters: int, coefficients: Array) -> int:
        """The number of connected regions on which x is constant."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        strides = self.forward(np.arange(float(d))).reshape(-1, d).astype(np.intp)
        flat = np.flatnonzero(~coefficients.reshape(-1, d).any(axis=0))
        ends = np.tile(flat, len(strides)), (flat + strides[:, flat]).ravel()
        links = coo_array((np.ones(ends[0].size, bool), ends), (d, d))
        return int(connected_components(links, directed=False, return_labels=False))


@kernel
def _differences(x: Array, stride: int, out: Array) -> None:
    for slab in range(x.shape[0]):
        here, ahead, target = x[slab], x[slab, stride:], out[slab]
        for j in range(ahead.size):
            target[j] = ahead[j] - here[j]
        target[ahead.size :] = 0


@kernel
def _add_adjoint(p: Array, stride: int, out: Array) -> None:
    for slab in range(p.shape[0]):
        values, here, ahead = p[slab], out[slab], out[slab, stride:]
        for j in range(ahead.size):
            here[j] -= values[j]
        for j in range(ahead.size):
            ahead[j] += values[j]


def checked_shape(shape: Any) -> tuple[int, ...]:
    """A signal's shape, which for one dimension may be a bare length."""
    sides = tuple(validation.whole_number("shape", n, minimum=1) for n in np.ravel(shape).tolist())
    if not sides:
        raise ValueError("shape must have at least one side")
    return sides
