"""Nested families of sets, whose size may be left to the data: balls and counts."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.capabilities import forget_descriptions
from meanwidth.sets.base import BOUNDARY_TOLERANCE, BuiltIn, ConvexSet, Set, real_dimension
from meanwidth.sets.box import NonNegative
from meanwidth.sets.geometry import Cone, LocalSupport
from meanwidth.sets.shrinkage import kept_shares, shrink_magnitudes
from meanwidth.sets.space import WholeSpace
from meanwidth.sets.support_curves import ball_curve, cone_curve, top_squares

# Parts of a signal that make up less than this share of its norm are negligible.
_NEGLIGIBLE_SHARE = 1e-5


class Sized(BuiltIn):
    """A nested family of sets, indexed by a size. A size of None is yet to be chosen."""

    size_field: ClassVar[str]

    @abstractmethod
    def size_of(self, x: Array) -> float:
        """The least size at which the set holds the flat signal x."""

    def structure_dimension(self, x: Array) -> int:
        """The real parameters of the signals with the support, groups or rank of x."""
        return real_dimension(x, np.count_nonzero(x))

    @abstractmethod
    def _checked(self, size: Any) -> float: ...

    def __post_init__(self) -> None:
        if self.size is not None:
            self._store(**{self.size_field: self._checked(self.size)})

    @property
    def as_sized(self) -> Self:
        return self

    @property
    def size(self) -> Any:
        return getattr(self, self.size_field)

    @property
    def known_size(self) -> Any:
        if self.size is None:
            raise ValueError(f"{self!r} has no {self.size_field} yet; give it one")
        return self.size

    def resized(self, size: float | None) -> Self:
        """The same family at another size."""
        other = copy.copy(self)
        other._store(**{self.size_field: None if size is None else self._checked(size)})
        return other

    def _unconstrained(self) -> Set:
        return NonNegative() if self.ordered else WholeSpace()


@dataclass(frozen=True, eq=False, repr=False)
class Ball(Sized, ConvexSet):
    """The signals whose norm, `size_of`, is at most a radius.

    With a `penalty` in place of the radius, it is the ball whose fit also minimises
    risk / 2 + penalty * norm(x).
    """

    penalty: float | None = field(default=None, kw_only=True)

    size_field = "radius"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        forget_descriptions(cls, Ball, ("project", "project_flat"), ("shrunk",))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            if self.size is not None:
                raise ValueError("give a radius or a penalty, not both: each fixes the other")
            self._store(penalty=validation.number("penalty", self.penalty))

    def resized(self, size: float | None) -> Self:
        other = super().resized(size)
        other._store(penalty=None)
        return other

    @abstractmethod
    def dual_norm(self, g: Array) -> float:
        """The largest Re <g, x> over the ball of radius 1, leaving out unbounded directions."""

    def _checked(self, size: Any) -> float:
        return validation.number("radius", size, finite=False)

    @property
    def as_ball(self) -> Self:
        return self

    def simplified(self, d: int) -> Set:
        return self._unconstrained() if self.size == math.inf else self

    def holds(self, x: Array, shape: tuple[int, ...]) -> bool:
        signs_hold = not self.ordered or x.min() >= 0
        return bool(signs_hold and self.size_of(x) <= self.known_size * (1 + BOUNDARY_TOLERANCE))

    def support_function(self, g: Array) -> float:
        unbounded = self.unbounded_part(g)
        if unbounded is not None and unbounded.any():
            return math.inf
        norm = self.dual_norm(g)
        return self.known_size * norm if norm else 0.0

    def unbounded_part(self, g: Array) -> Array | None:
        return g if self.size == math.inf else None

    def multiplier(self, x: Array, score: Array) -> float:
        """The factor of the norm in a penalty that has the same minimum x as the ball."""
        return self.dual_norm(score)

    def shrunk(self, x: Array, threshold: float) -> Array:
        """The v that minimises |v - x|^2 / 2 + threshold * norm(v), whatever the radius."""
        from scipy.optimize import brentq

        def surplus(radius: float) -> float:
            return self.dual_norm(x - self.resized(radius).project(x)) - threshold

        size = self.size_of(x)
        binds = surplus(0) > 0 and surplus(size) < 0
        radius = brentq(surplus, 0, size, xtol=1e-15 * size) if binds else size * (surplus(0) > 0)
        return self.resized(radius).project(x)

    def without_negligible_parts(self, x: Array) -> Array:
        """x less the parts that are too small to be told from the error of an iterative solver."""
        return self.resized(self.size_of(x) * (1 - _NEGLIGIBLE_SHARE)).project_flat(x)

    def is_tight(self, x: Array) -> bool:
        """Whether x lies on the boundary."""
        return bool(self.size_of(x) >= self.known_size * (1 - BOUNDARY_TOLERANCE))

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x) if self.is_tight(x) else real_dimension(x, x.size)

    def diameter(self, d: int) -> float:
        return 2 * float(self.known_size)


class BallOfParts(Ball):
    """A ball whose norm is the sum of the lengths of orthogonal parts of the signal."""

    @abstractmethod
    def _split(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The lengths of the parts, and the map from a share of each to the sum of those shares."""

    def project_flat(self, x: Array) -> Array:
        lengths, joined = self._split(x)
        shorter = shrink_magnitudes(lengths, self.known_size)
        return x if shorter is lengths else joined(shorter * reciprocal(lengths))

    def shrunk(self, x: Array, threshold: float) -> Array:
        lengths, joined = self._split(x)
        return joined(kept_shares(lengths, None, None, threshold))

    def size_of(self, x: Array) -> float:
        return float(self._split(x)[0].sum())

    def dual_norm(self, g: Array) -> float:
        return float(self._split(g)[0].max())

    def _curve(self, lengths: Array, weights: Any) -> LocalSupport:
        return ball_curve(lengths, weights, 2 * self.known_size)


class Count(Sized):
    """The signals made of at most so many parts: entries, groups or rank-one terms."""

    @abstractmethod
    def largest_size(self, d: int) -> int:
        """The size from which the count no longer constrains a signal with d entries."""

    @abstractmethod
    def relaxation(self, d: int) -> Ball:
        """The family of balls whose norm stands in for the count, with no radius yet."""

    @abstractmethod
    def part_norms(self, x: Array) -> Array:
        """The norms of the nonzero parts of x that are counted."""

    def _checked(self, size: Any) -> int:
        return validation.whole_number(self.size_field, size)

    @property
    def as_count(self) -> Self:
        return self

    def size_of(self, x: Array) -> int:
        return self.part_norms(x).size

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x)

    def _curve(self, lengths: Array, weights: Any) -> LocalSupport:
        return cone_curve(top_squares(lengths, weights, 2 * self.known_size))

    def simplified(self, d: int) -> Set:
        return self._unconstrained() if self.known_size >= self.largest_size(d) else self

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone | None:
        if self.known_size >= self.largest_size(x0.size):
            return Cone.orthant(real_dimension(x0, x0.size))
        if self.size_of(x0) < self.known_size:
            return None
        return Cone.orthant(self.degrees_of_freedom(x0))
