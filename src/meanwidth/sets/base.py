"""What a set must and may provide."""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Self, SupportsInt

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.sets.draws import mean_norm
from meanwidth.sets.geometry import Cone, Geometry, LocalSupport, Neighbourhood, Packing
from meanwidth.sets.support_curves import cone_curve

# Relative distance within which a point counts as lying on a boundary.
BOUNDARY_TOLERANCE = 1e-9
# The share of a norm below which its parts are dust.
_DUST = 1e-5


class Set(Geometry, ABC):
    """A closed set of signals. A subclass needs only `project`."""

    convex: ClassVar[bool] = False

    @abstractmethod
    def project(self, x: Any) -> Array:
        """A nearest point of the set to x, in the shape of x."""

    def contains(self, x: ArrayLike, tol: float = 1e-9) -> bool:
        """Whether x lies in the set, to within `tol` times its norm."""
        point = validation.finite_array("x", x)
        return bool(np.linalg.norm(self.project(point) - point) <= tol * np.linalg.norm(point))

    @property
    def ordered(self) -> bool:
        """Whether the set compares entries with bounds, and so holds only real signals."""
        return False

    def check_dimension(self, d: int) -> None:
        """Raise ValueError unless the set makes sense for signals with d entries."""
        return

    def support_function(self, g: Array) -> float | None:
        """The largest Re <g, x> over the set, or None if unknown. Proofs rest on it."""
        return None

    def unbounded_part(self, g: Array) -> Array | None:
        """The projection of g on the set's recession cone; None if the set is bounded."""
        return None

    def degrees_of_freedom(self, x: Array) -> int | None:
        """How many real parameters describe the points of the set around x; None if unknown."""
        return None


class ConvexSet(Set):
    """A closed convex set of signals. A subclass needs only `project`."""

    convex: ClassVar[bool] = True


class BuiltIn(Set):
    """The library's sets: frozen dataclasses that compare by value and check their input."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @abstractmethod
    def project_flat(self, x: Array) -> Array:
        """`project` for a flat, finite, double-precision x of the right size. It may return x."""

    def project(self, x: ArrayLike) -> Array:
        point = validation.finite_array("x", x)
        self.check_dimension(point.size)
        flat = np.array(point.real if self.ordered else point, order="C").ravel()
        return self.project_flat(flat).reshape(point.shape)

    def _store(self, **values: Any) -> None:
        """Set fields of the frozen instance; arrays become private and read-only."""
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                value = value.copy()
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def _require_entries(self, name: str, count: int, d: int) -> None:
        if count != d:
            raise ValueError(
                f"{name} of {type(self).__name__} covers {count} entries, but the signal has {d}"
            )

    def _key(self) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in fields(self))
        return (type(self), *(tuple(v.flat) if isinstance(v, np.ndarray) else v for v in values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BuiltIn) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        shown = []
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray):
                shown.append(f"{field.name}={np.array2string(value.ravel(), threshold=8)}")
            elif field.default is MISSING or value != field.default:
                shown.append(f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


def real_dimension(x: Array, entries: SupportsInt) -> int:
    """The real parameters in this many entries of x's field."""
    return int(entries) * (2 if x.dtype.kind == "c" else 1)


class Sized(BuiltIn):
    """A nested family of sets, indexed by a size. A size of None is yet to be chosen."""

    size_field: ClassVar[str]

    @abstractmethod
    def size_of(self, x: Array) -> float:
        """The least size at which the set holds the flat signal x."""

    @abstractmethod
    def _checked(self, size: Any) -> float: ...

    def __post_init__(self) -> None:
        if self.size is not None:
            self._store(**{self.size_field: self._checked(self.size)})

    @property
    def size(self) -> Any:
        return getattr(self, self.size_field)

    @property
    def known_size(self) -> Any:
        if self.size is None:
            raise ValueError(f"{self!r} has no {self.size_field} yet; give it one")
        return self.size

    def resized(self, size: float) -> Self:
        """The same family at another size."""
        other = copy.copy(self)
        other._store(**{self.size_field: self._checked(size)})
        return other


class Ball(Sized, ConvexSet):
    """The signals whose norm, `size_of`, is at most a radius."""

    size_field = "radius"

    @abstractmethod
    def dual_norm(self, g: Array) -> float:
        """The largest Re <g, x> over the ball of radius 1, leaving out unbounded directions."""

    @abstractmethod
    def structure_dimension(self, x: Array) -> int:
        """The real parameters of the signals with the support, groups or rank of x."""

    def _checked(self, size: Any) -> float:
        return validation.number("radius", size, finite=False)

    def support_function(self, g: Array) -> float:
        unbounded = self.unbounded_part(g)
        if unbounded is not None and unbounded.any():
            return math.inf
        norm = self.dual_norm(g)
        return self.known_size * norm if norm else 0.0

    def unbounded_part(self, g: Array) -> Array | None:
        return g if self.size == math.inf else None

    def without_dust(self, x: Array) -> Array:
        """x less the parts that are too small to be told from the error of an iterative solver."""
        return self.resized(self.size_of(x) * (1 - _DUST)).project_flat(x)

    def is_tight(self, x: Array) -> bool:
        """Whether x lies on the boundary."""
        return bool(self.size_of(x) >= self.known_size * (1 - BOUNDARY_TOLERANCE))

    def degrees_of_freedom(self, x: Array) -> int:
        return self.structure_dimension(x) if self.is_tight(x) else real_dimension(x, x.size)

    def diameter(self, d: int) -> float:
        return 2 * float(self.known_size)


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

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone | None:
        if self.known_size >= self.largest_size(x0.size):
            return Cone.orthant(real_dimension(x0, x0.size))
        if self.size_of(x0) < self.known_size:
            return None
        return Cone.orthant(self.degrees_of_freedom(x0) or 0)


@dataclass(frozen=True, eq=False, repr=False)
class WholeSpace(BuiltIn, ConvexSet):
    """Every signal. Users write it as None."""

    def project_flat(self, x: Array) -> Array:
        return x

    def support_function(self, g: Array) -> float:
        return math.inf if g.any() else 0.0

    def unbounded_part(self, g: Array) -> Array:
        return g

    def degrees_of_freedom(self, x: Array) -> int:
        return real_dimension(x, x.size)

    def local_support(self, g: Array) -> LocalSupport:
        return cone_curve(squared_modulus(g).sum(axis=1))

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        return self.local_support(np.array([[mean_norm(d)]]))

    def packings(self, d: int) -> list[Packing]:
        return [Packing(d)]

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone:
        return Cone.orthant(self.degrees_of_freedom(x0))

    def neighbourhood(self, x0: Array, rng: Generator) -> Neighbourhood:
        return Neighbourhood.subspace(self.degrees_of_freedom(x0))


def as_set(name: str, value: Any) -> Set:
    """The set that an argument stands for."""
    if value is None:
        return WholeSpace()
    if not isinstance(value, Set):
        raise TypeError(f"{name} must be None or a set, such as mw.L1Ball(1.0), not {value!r}")
    return value
