"""The problem that solvers see: a design, a likelihood and a set, at a moderate scale."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.core.caching import cached_property
from meanwidth.core.workspace import Workspace
from meanwidth.designs import Design
from meanwidth.models.base import Model
from meanwidth.models.likelihood import Likelihood
from meanwidth.sets import Ball, Count, Set
from meanwidth.sets.descriptions import ColumnCount, SumOfNorms

Value = TypeVar("Value")

# Solvers that are cheap to run on to rounding stop at this share of the loss that counts as zero.
NEGLIGIBLE_LOSS = 1e-6
# In an exact fit, an entry below this share of the largest is a rounding error.
_ROUNDING_ENTRY = 1e-11
# A change in the loss is progress if it exceeds these shares: of the loss, of |r| |y|, which
# bounds the rounding in it, and of the loss that counts as zero.
_OF_LOSS, _OF_PRODUCT, _OF_ZERO = 1e-10, 1e-14, 0.1


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the likelihood's loss at A x, which is a sum and not a mean, over flat x in a set.

    A squared error comes with its weights folded into A and y. In linear least squares an
    intercept has been centred away too, y is real exactly when x is, and a real x has a real A.

    Attributes:
        is_complex: Whether x is complex.
        n: The measurements that carry information: those of nonzero weight, less an intercept.
        equations: The real equations that they give, which is twice n for complex y.
        zero_loss: A loss this small is zero to rounding.
        exact_loss: Exact data are explained at this loss, given the precision they came in.
        settles: Whether no tolerance was asked for, so that a large fit may end without a proof.
        ridge: The factor of |x|^2 in the loss of a `Point`.
        penalty: Half the factor of the ball's norm in that loss. Only its own table is given one.
    """

    design: Design
    likelihood: Likelihood
    within: Set
    is_complex: bool
    n: int
    equations: int
    zero_loss: float
    exact_loss: float
    tol: float
    certify: bool
    seed: int
    budget: Budget
    workspace: Workspace
    settles: bool = False
    ridge: float = 0.0
    penalty: float = 0.0

    @property
    def y(self) -> Array:
        return self.likelihood.y

    @property
    def sigma(self) -> float | None:
        return self.likelihood.sigma

    @property
    def model(self) -> Model:
        return self.likelihood.model

    @property
    def background(self) -> Array | None:
        """For squared errors of intensities with an intercept, the unit vector that it adds."""
        return getattr(self.likelihood, "background", None)

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the loss is |y - A x|^2."""
        return self.likelihood.is_quadratic()

    @property
    def is_convex(self) -> bool:
        return self.likelihood.convex and self.within.convex

    # The next four are for solvers whose row in a table has asked for that kind of set.

    @property
    def ball(self) -> Ball:
        return _required(self.within.as_ball)

    @property
    def count(self) -> Count:
        return _required(self.within.as_count)

    @property
    def column_count(self) -> ColumnCount:
        return _required(self.within.column_count)

    @property
    def sum_of_norms(self) -> SumOfNorms:
        return _required(self.within.sum_of_norms)

    def observing(self, **changes: Any) -> "Problem":
        """The same problem with other fields in its likelihood, such as `y` or `sigma`."""
        return replace(self, likelihood=replace(self.likelihood, **changes))

    def resized(self, size: float, **changes: Any) -> "Problem":
        """The problem at this size, or at the least one whose set is not empty."""
        if count := self.within.bounded_count:
            size = max(size, count.least_size(self.d))
        return replace(self, within=self.within.as_sized.resized(size), **changes)

    def derived(self, name: Hashable, build: Callable[[], Value]) -> Value:
        """`build()`, computed once for all the problems of the call that have this design."""
        return self.workspace.derive(self.design, name, build)

    def loss_rounding(self, loss: float) -> float:
        """A change in this loss that is too small to be progress, or to be told from rounding."""
        product = math.sqrt(loss * self.null_loss)
        return _OF_LOSS * loss + _OF_PRODUCT * product + _OF_ZERO * self.zero_loss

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

    @property
    def null_loss(self) -> float:
        """The loss at x = 0, which need not lie in the set."""
        return self.likelihood.null_loss

    def zeros(self) -> Array:
        return np.zeros(self.d, self.dtype)

    def gaussian(self) -> Array:
        """A signal whose real numbers are independent standard Gaussians."""
        return self.rng.standard_normal(self.unknowns).view(self.dtype)

    def at(self, x: Array) -> "Point":
        return Point(self, x)

    def without_rounding_entries(self, x: Array) -> Array:
        """An exact fit without the entries that only absorb rounding, in x and in A x alike."""
        sizes = np.abs(x)
        shares = sizes * self.design.column_magnitudes
        return np.where(
            (sizes < _ROUNDING_ENTRY * sizes.max()) & (shares < _ROUNDING_ENTRY * shares.max()),
            0,
            x,
        )

    def in_field(self, x: Array) -> Array:
        """x as a double-precision signal, real or complex as the problem asks."""
        return np.ascontiguousarray(x if self.is_complex else x.real, self.dtype)

    def project(self, x: Array) -> Array:
        return self.within.projected(x, self.design.signal_shape)

    def proximal(self, x: Array, length: float) -> Array:
        """The proximal map of this multiple of the penalty, or without one the projection."""
        return self.ball.shrunk(x, length * self.penalty) if self.penalty else self.project(x)

    def forward(self, x: Array) -> Array:
        return self.design.forward(x)

    def adjoint(self, r: Array) -> Array:
        return self.in_field(self.design.adjoint(r))

    def residual(self, z: Array) -> Array:
        return self.likelihood.residual(z)

    def loss(self, z: Array) -> float:
        return self.likelihood.loss(z)

    def charge(self, x: Array) -> float:
        """What the ridge and the penalty add to the loss at A x."""
        charge = self.ridge * squared_norm(x) if self.ridge else 0.0
        return charge + 2 * self.penalty * self.ball.size_of(x) if self.penalty else charge

    def score(self, z: Array) -> Array:
        return self.adjoint(self.likelihood.total_score(z))

    def best_step(self, z: Array, change: Array) -> float:
        return self.likelihood.best_step(z, change)


def _required(description: Value | None) -> Value:
    assert description is not None, "a table offered this solver a set that it cannot use"
    return description


class Point:
    """A signal, with the quantities that follow from it computed at most once.

    A solver that already has z = A x, or the residual, in double precision may pass it in.

    Attributes:
        multiplied: The x whose product with the design is z, unless a solver supplied z.
    """

    def __init__(
        self, problem: Problem, x: Array, z: Array | None = None, residual: Array | None = None
    ) -> None:
        self._problem, self.x = problem, x
        self.multiplied: Array | None = None
        if z is not None:
            self.z = z
        if residual is not None:
            self.residual = residual

    def restated(self, problem: Problem) -> "Point":
        """The same x with its products, for a problem that differs only in its set and penalty."""
        point, known = Point(problem, self.x), vars(self)
        vars(point).update({k: known[k] for k in ("z", "residual", "score") if k in known})
        point.multiplied = self.multiplied
        return point

    @property
    def design(self) -> Design:
        return self._problem.design

    @cached_property
    def z(self) -> Array:
        self.multiplied = self.x
        if self.x.any():
            return self._problem.forward(self.x)
        return np.zeros(self.design.shape[0], np.result_type(self.x, self.design.dtype))

    @cached_property
    def residual(self) -> Array:
        return self._problem.residual(self.z)

    @cached_property
    def loss(self) -> float:
        problem = self._problem
        loss = squared_norm(self.residual) if problem.likelihood.squared else problem.loss(self.z)
        return loss + problem.charge(self.x)

    @cached_property
    def score(self) -> Array:
        """Minus half the gradient of the loss without its penalty: A' r in linear least squares."""
        problem = self._problem
        score = problem.adjoint(self.residual) if problem.is_quadratic else problem.score(self.z)
        return score - problem.ridge * self.x if problem.ridge else score

    @cached_property
    def best_column_gain(self) -> float:
        """In linear least squares, the most that moving one entry would lower the loss.

        In an ordered set, entries are only raised.
        """
        score = np.maximum(self.score, 0) if self._problem.within.real_only else self.score
        return float(squared_modulus(score * self.design.inverse_column_norms).max())
