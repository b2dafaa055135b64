"""A matrix known only through its products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.designs.base import Design

# The test of the adjoint is loose enough for an operator that works in single precision inside.
_ADJOINT_TOLERANCE = 1e-4


class Operator(Design):
    """A SciPy LinearOperator. Its functions are only ever handed flat vectors of its own field."""

    def __init__(self, operator: Any) -> None:
        self._operator = operator
        self.shape = (int(operator.shape[0]), int(operator.shape[1]))
        self.is_complex = np.dtype(operator.dtype).kind == "c"
        self.single_precision = np.dtype(operator.dtype).char in "fF"

    def forward(self, x: Array) -> Array:
        return self._apply(self._operator.matvec, x)

    def adjoint(self, r: Array) -> Array:
        return self._apply(self._operator.rmatvec, r)

    def _apply(self, product: Callable[[Array], Array], values: Array) -> Array:
        if values.ndim == 2:
            return np.stack([self._apply(product, vector) for vector in values.T], axis=1)
        if values.dtype.kind == "c" and not self.is_complex:
            return self._apply(product, values.real) + 1j * self._apply(product, values.imag)
        # Both are copied: users' functions may work in place, or reuse their output buffer.
        result = product(values.astype(self.dtype))
        if result.dtype.kind == "c" and not self.is_complex:
            raise TypeError("A returns complex values but declares a real dtype; make it complex")
        result = np.array(result, self.dtype)
        if not math.isfinite(squared_norm(result)) and not np.isfinite(result).all():
            raise ValueError("A returned NaN or an infinite value for a finite vector")
        return result

    def checked_scale(self) -> float:
        """Test <A x, r> = <x, A' r>, since a wrong adjoint gives wrong answers and wrong proofs."""
        rng = np.random.default_rng(0)
        x, r = rng.random(self.shape[1]) - 0.5, rng.random(self.shape[0]) - 0.5
        if self.is_complex:
            r = r + 1j * (rng.random(self.shape[0]) - 0.5)
        z = self.forward(x)
        try:
            g = self.adjoint(r)
        except NotImplementedError:
            raise TypeError("A has no adjoint: give the operator an rmatvec") from None
        typical = math.sqrt(squared_norm(z) + squared_norm(g))
        if abs(inner(z, r) - inner(x, g)) > _ADJOINT_TOLERANCE * typical:
            raise ValueError(
                "A has a wrong adjoint: rmatvec must apply the conjugate transpose of matvec, but "
                f"<Ax, r> = {inner(z, r):.6g} and <x, A'r> = {inner(x, g):.6g} for random x and r"
            )
        return float(np.abs(g).max())
