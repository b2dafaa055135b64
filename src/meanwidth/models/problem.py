"""The problem that solvers see: no weights, no standardising, and a moderate scale."""

from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.core.caching import cached_property
from meanwidth.designs import Design
from meanwidth.models.base import Model
from meanwidth.sets.base import BuiltIn, Set

# Solvers that are cheap to run on to rounding stop at this share of the loss that counts as zero.
NEGLIGIBLE_LOSS = 1e-6
# In an exact fit, an entry below this share of the largest is a rounding error.
_DUST = 1e-11


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the loss |y - measure(A x)|^2, a sum and not a mean, over flat x in a set.

    In the linear model, y is real exactly when x is, and a real x has a real design.

    Attributes:
        is_complex: Whether x is complex.
        n: The measurements that carry information: those of nonzero weight, less an intercept.
        equations: The real equations that they give; twice n for complex y.
        sigma: The noise level of each measurement, if known.
        zero_loss: A loss this small is zero to rounding.
        exact_loss: Exact data are explained at this loss, given the precision they came in.
        background: In the phase model with an intercept, the unit vector along which y is free.
    """

    design: Design
    y: Array
    model: Model
    within: Set
    is_complex: bool
    n: int
    equations: int
    sigma: float | None
    zero_loss: float
    exact_loss: float
    background: Array | None
    tol: float
    certify: bool
    seed: int
    budget: Budget

    @property
    def d(self) -> int:
        return self.design.shape[1]

    @property
    def unknowns(self) -> int:
        """The real numbers in x."""
        return self.d * (2 if self.is_complex else 1)

    @property
    def dtype(self) -> type:
        return complex if self.is_complex else float

    @property
    def convex_set(self) -> bool:
        return self.within.convex

    @cached_property
    def rng(self) -> np.random.Generator:
        # The extra key keeps this stream apart from the one a user drew x0 from with that seed.
        return np.random.default_rng([self.seed, 0x6D77])

    @cached_property
    def null_loss(self) -> float:
        """The loss at x = 0, which need not lie in the set."""
        return squared_norm(self.centred(self.y))

    def zeros(self) -> Array:
        return np.zeros(self.d, self.dtype)

    def gaussian(self) -> Array:
        """A signal whose real numbers are independent standard Gaussians."""
        return self.rng.standard_normal(self.unknowns).view(self.dtype)

    def at(self, x: Array) -> "Point":
        return Point(self, x)

    def at_once(self, x: Array) -> "Point":
        """`at` in the linear model, with both products taken in one reading of A."""
        point = self.at(x)
        point.z, point.downhill = self.design.round_trip(x, self.y)
        return point

    def without_rounding_entries(self, x: Array) -> Array:
        """An exact fit without the entries that only absorb rounding, in x and in A x alike."""
        sizes = np.abs(x)
        shares = sizes * self.design.column_magnitudes
        return np.where((sizes < _DUST * sizes.max()) & (shares < _DUST * shares.max()), 0, x)

    def in_field(self, x: Array) -> Array:
        """x as a double-precision signal, real or complex as the problem asks."""
        return np.ascontiguousarray(x if self.is_complex else x.real, self.dtype)

    def project(self, x: Array) -> Array:
        if isinstance(self.within, BuiltIn):
            return self.within.project_flat(x)
        projected = np.asarray(self.within.project(x.reshape(self.design.signal_shape).copy()))
        if projected.size != x.size or not np.isfinite(projected).all():
            raise ValueError(f"within.project must return {x.size} finite numbers, as it was given")
        return self.in_field(projected.ravel())

    def forward(self, x: Array) -> Array:
        return self.design.forward(x)

    def adjoint(self, r: Array) -> Array:
        return self.in_field(self.design.adjoint(r))

    def centred(self, values: Array) -> Array:
        """`values` less their part along the background."""
        if self.background is None:
            return values
        return values - (self.background @ values) * self.background

    def residual(self, z: Array) -> Array:
        return self.centred(self.y - self.model.measure(z))

    def loss(self, z: Array) -> float:
        return squared_norm(self.residual(z))

    def downhill(self, z: Array) -> Array:
        return self.adjoint(self.model.downhill(z, self.residual(z)))

    def best_step(self, z: Array, change: Array) -> float:
        return self.model.best_step(z, change, self.residual(z), self.centred)


class Point:
    """A signal, with the quantities that follow from it computed at most once.

    A solver that already has z = A x, or the residual, in double precision may pass it in.
    """

    def __init__(
        self, problem: Problem, x: Array, z: Array | None = None, residual: Array | None = None
    ) -> None:
        self._problem, self.x = problem, x
        if z is not None:
            self.z = z
        if residual is not None:
            self.residual = residual

    @property
    def design(self) -> Design:
        return self._problem.design

    @cached_property
    def z(self) -> Array:
        if self.x.any():
            return self._problem.forward(self.x)
        design = self._problem.design
        return np.zeros(design.shape[0], np.result_type(self.x, design.dtype))

    @cached_property
    def residual(self) -> Array:
        return self._problem.residual(self.z)

    @cached_property
    def loss(self) -> float:
        return squared_norm(self.residual)

    @cached_property
    def downhill(self) -> Array:
        """Minus half the gradient of the loss; A' r in the linear model."""
        model = self._problem.model
        pull = self.residual if model.degree == 1 else model.downhill(self.z, self.residual)
        return self._problem.adjoint(pull)

    @cached_property
    def best_column_gain(self) -> float:
        """In the linear model, the most that moving one entry would lower the loss.

        In an ordered set, entries are only raised.
        """
        pulls = np.maximum(self.downhill, 0) if self._problem.within.ordered else self.downhill
        return float(squared_modulus(pulls * self.design.inverse_column_norms).max())
