"""The minimum of a quadratic over several terms. Projections and fits both rest on it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from meanwidth.core.arrays import EPSILON, Array, squared_norm
from meanwidth.core.jit import kernel, square
from meanwidth.sets.transforms import Term, Transform

# Over-relaxation converges below 2, and is usually fastest near this.
_RELAXATION = 1.7
# A stiffness changes by at most this factor at a time. Weights stay within this power of it.
_MAX_CHANGE, _MAX_POWER = 4.0, 5
# The stiffness is set so that z travels this many times as far as u, in squared distance.
_BALANCE = 1.5


class Basis(NamedTuple):
    """Vectors V in which a curvature H, and a bound on the sum of weight * K'K, are diagonal.

    Attributes:
        analyse: The map from g to V'g.
        synthesise: The map from X to V X.
        coordinates: The inverse of `synthesise`.
    """

    analyse: Callable[[Array], Array]
    synthesise: Callable[[Array], Array]
    coordinates: Callable[[Array], Array]
    curvature: Array
    stiffness: Array


Diagonaliser = Callable[[Sequence[Transform], Array], Basis]
"""Makes the basis for some transforms and their weights."""


def frequencies(
    shape: tuple[int, ...], periodic: bool, is_complex: bool
) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """The orthonormal cosine or Fourier transform of a flat signal, and its inverse."""
    from scipy import fft

    forth, back = (fft.fftn, fft.ifftn) if periodic else (fft.dctn, fft.idctn)
    return (
        lambda x: forth(x.reshape(shape), norm="ortho").ravel(),
        lambda X: in_field(back(X.reshape(shape), norm="ortho").ravel(), is_complex),
    )


def in_field(x: Array, is_complex: bool) -> Array:
    return x if is_complex else np.ascontiguousarray(x.real)


def spectral(
    curvature: Array, shape: tuple[int, ...], periodic: bool, is_complex: bool
) -> Diagonaliser:
    """For a curvature that is diagonal in the cosine or the Fourier basis."""

    def basis(transforms: Sequence[Transform], weights: Array) -> Basis:
        stiffness = sum(w * K.spectrum(periodic) for K, w in zip(transforms, weights, strict=True))
        analyse, synthesise = frequencies(shape, periodic, is_complex)
        if np.ndim(stiffness) == 0 and np.ptp(curvature) == 0:  # Any basis will do.
            analyse = synthesise = np.asarray
        return Basis(analyse, synthesise, analyse, curvature, np.full(curvature.size, stiffness))

    return basis


def exact(curvature: Array) -> Diagonaliser:
    """For any small matrix of curvatures, by a generalised eigenvalue problem."""
    from scipy.linalg import eigh

    identity, is_complex = np.eye(len(curvature)), curvature.dtype.kind == "c"
    bases: dict[Any, Basis] = {}

    def basis(transforms: Sequence[Transform], weights: Array) -> Basis:
        if (key := tuple(weights)) not in bases:
            grams = (np.array([K.adjoint(K.forward(e)) for e in identity]).T for K in transforms)
            stiffness = sum(
                w * in_field(g, is_complex) for g, w in zip(grams, weights, strict=True)
            )
            scale = np.trace(curvature).real / np.trace(stiffness).real or 1.0
            # The ridge covers any direction that neither matrix sees.
            total = curvature + scale * stiffness
            total += len(total) * EPSILON * np.trace(total).real * identity
            values, V = eigh(curvature, total)
            values, rows = values.clip(EPSILON**1.5, 1), V.conj().T
            stiffnesses = (1 - values) / scale
            bases[key] = Basis(rows.dot, V.dot, (rows @ total).dot, values, stiffnesses)
        return bases[key]

    return basis


class Splitting:
    """Minimises (x - c)' H (x - c) / 2 - <g, x - c> with each K x in its set, a sweep at a time.

    This is the alternating direction method of multipliers (Boyd, Parikh, Chu, Peleato and
    Eckstein, 2011). Each term has a copy z of K x, which lies in its set, and a scaled multiplier
    u, which is kept as v = z + u. Where the basis only bounds K'K, the step in x is the linearised
    one. The quadratic may change between sweeps.

    Attributes:
        X, centre: The coordinates of x and of c in the basis.
        stiffness: The factor of |K x - z + u|^2 / 2, which each term multiplies by its weight.
        threshold: If the first term is a ball with no radius, its norm is a penalty, with the
            factor `stiffness * threshold`.
    """

    def __init__(self, terms: Sequence[Term], diagonalise: Diagonaliser, x: Array) -> None:
        self.terms, self._diagonalise = terms, diagonalise
        self._transforms = [term.transform for term in terms]
        scales = [float(np.mean(K.spectrum(False))) or 1.0 for K in self._transforms]
        self._weights = self._even_weights = scales[0] / np.array(scales)
        self.basis = diagonalise(self._transforms, self._weights)
        self.stiffness = self.basis.curvature.sum() / (self.basis.stiffness.sum() or 1.0)
        self.threshold = 0.0
        self.X = self.basis.coordinates(x)
        self._begin(x)

    def _begin(self, x: Array) -> None:
        self.x, self.images = x, [K.forward(x) for K in self._transforms]
        self.z, self._v = list(self.images), list(self.images)
        self._marks = list(zip(self.z, self._u, strict=True))

    def expand_at(self, centre: Array, score: Array, scale: float = 1.0) -> None:
        """Take the quadratic with this c and g, and with `scale` times the basis's curvature."""
        self.centre, self._score = self.basis.coordinates(centre), self.basis.analyse(score)
        self._curvature = scale * self.basis.curvature

    @property
    def _u(self) -> list[Array]:
        return [v - z for v, z in zip(self._v, self.z, strict=True)]

    @property
    def multipliers(self) -> list[Array]:
        """The p, each normal to its set at z, whose K'p sum to g - H (x - c) at the minimum."""
        return [self.stiffness * w * u for w, u in zip(self._weights, self._u, strict=True)]

    def jump(self, score: Array) -> Array:
        """Move to a first guess for this g at x, in which each K x is held back as by a spring."""
        springs = self.basis.curvature + self.stiffness * self.basis.stiffness
        self.X = self.X + self.basis.analyse(score) / springs
        self._begin(self.basis.synthesise(self.X))
        return self.x

    def sweep(self, steer: Callable[[float, float, float], float] | None = None) -> None:
        """Update x, then each z and u.

        `steer` may replace the stiffness. It is told three numbers about twice the quadratic: how
        far it could fall, how far x would stay above that least value, and the derivative of the
        latter by the logarithm of the stiffness.
        """
        parts = zip(self._transforms, self._weights, self.z, self._v, self.images, strict=True)
        pulls = [K.adjoint(_mismatch(weight, z, v, image)) for K, weight, z, v, image in parts]
        pull = self.basis.analyse(in_field(sum(pulls[1:], pulls[0]), self.x.dtype.kind == "c"))
        state = self.X, self.centre, self._score, pull, self._curvature, self.basis.stiffness
        if steer is not None:
            self.stiffness = steer(*_excess(self.stiffness, *state))
        self.X = _minimum(self.stiffness, *state)
        self.x = self.basis.synthesise(self.X)
        for i, (K, within) in enumerate(self.terms):
            self.images[i] = K.forward(self.x)
            v = self._v[i] = _relaxed(self.images[i], self.z[i], self._v[i])
            if within.has_open_size:
                self.z[i] = within.shrunk(v, self.threshold)
            else:
                self.z[i] = within.projected(v, v.shape)

    def rebalance(self) -> None:
        """Set each stiffness by how far its z and u have travelled since the last call.

        The multipliers stay as they are, but the quadratic must be given again.
        """
        changes = []
        for z, u, (old_z, old_u) in zip(self.z, self._u, self._marks, strict=True):
            moved, pushed = math.sqrt(squared_norm(z - old_z)), math.sqrt(squared_norm(u - old_u))
            change = math.sqrt(_BALANCE * pushed / moved) if moved else _MAX_CHANGE if pushed else 1
            changes.append(min(max(change, 1 / _MAX_CHANGE), _MAX_CHANGE))
        first = changes[0]
        self.stiffness, self.threshold = self.stiffness * first, self.threshold / first
        # Weights keep to whole powers, since a new one may cost a decomposition.
        wanted = self._weights / self._even_weights * changes / first
        powers = np.rint(np.log(wanted) / math.log(_MAX_CHANGE)).clip(-_MAX_POWER, _MAX_POWER)
        weights = self._even_weights * _MAX_CHANGE**powers
        factors = self._weights / (weights * first)
        self._v = [z + u * f for z, u, f in zip(self.z, self._u, factors, strict=True)]
        self._marks = list(zip(self.z, self._u, strict=True))
        if (weights != self._weights).any():
            self._weights, self.basis = weights, self._diagonalise(self._transforms, weights)
            self.X = self.basis.coordinates(self.x)


# Numba vectorises these loops, but not the same sums written for whole arrays.


@kernel
def _mismatch(weight: float, z: Array, v: Array, image: Array) -> Array:
    out = np.empty_like(z)
    for j in range(z.size):
        out[j] = weight * (z[j] + z[j] - v[j] - image[j])
    return out


@kernel
def _relaxed(image: Array, z: Array, v: Array) -> Array:
    out = np.empty_like(z)
    for j in range(z.size):
        out[j] = v[j] + _RELAXATION * (image[j] - z[j])
    return out


@kernel
def _minimum(beta: float, X: Array, c: Array, g: Array, pull: Array, H: Array, K: Array) -> Array:
    out = np.empty_like(X)
    for j in range(X.size):
        out[j] = X[j] + (g[j] - H[j] * (X[j] - c[j]) + beta * pull[j]) * (1 / (H[j] + beta * K[j]))
    return out


@kernel
def _excess(
    beta: float, X: Array, c: Array, g: Array, pull: Array, H: Array, K: Array
) -> tuple[float, float, float]:
    fall = excess = slope = 0.0
    for j in range(X.size):
        inverse, softness = 1 / H[j], 1 / (H[j] + beta * K[j])
        offset = (H[j] * (pull[j] + K[j] * (X[j] - c[j])) - K[j] * g[j]) * (beta * softness)
        part = square(offset) * inverse
        fall += square(g[j]) * inverse
        excess += part
        slope += 2 * part * H[j] * softness
    return fall, excess, slope
