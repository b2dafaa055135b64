"""The measurement models: how the mean of y follows from z = A x."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus

_LARGEST_EXPONENT = 300.0


@dataclass(frozen=True)
class Model:
    """The mean of y is `measure(A x)`.

    Attributes:
        degree: Scaling z by c scales the measurements by c to this power, in a model where it
            scales them at all.
        phaseless: Whether the measurements are blind to the sign or phase of z.
        binary: Whether each measurement is one of two classes.
    """

    name: str
    measure: Callable[[Array], Array]
    degree: int = 1
    phaseless: bool = False
    binary: bool = False

    def aligned(self, x: Array, reference: Array) -> Array:
        """Of the signals that no measurement tells from x, the one nearest to `reference`."""
        overlap = np.einsum("i,i", x.conj(), reference) if self.phaseless else 0
        return x * (overlap / abs(overlap)) if overlap else x


def _identity(z: Array) -> Array:
    return z


def bounded_exp(z: Array) -> Array:
    """exp(z), held where its square would overflow or vanish."""
    return np.exp(z.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _logistic(z: Array) -> Array:
    return 1 / (1 + bounded_exp(-z))


LOGISTIC = Model("logistic", _logistic, binary=True)
LOGLINEAR = Model("loglinear", bounded_exp)
LINEAR = Model("linear", _identity)
PHASE = Model("phase", squared_modulus, degree=2, phaseless=True)
