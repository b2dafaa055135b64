"""Signals whose transform lies in a set."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array
from meanwidth.sets.composite import Composite, without_specks
from meanwidth.sets.geometry import Cone, Neighbourhood
from meanwidth.sets.space import as_set
from meanwidth.sets.splitting import in_field
from meanwidth.sets.transforms import IDENTITY, Matrix, Term, checked_shape


@dataclass(frozen=True, eq=False, repr=False)
class Transformed(Composite):
    """{x : W @ x lies in `within`}, for a matrix or an operator W such as a wavelet transform.

    W may be redundant or have a null space, if `within` is convex. Any other set needs a W that is
    orthogonal, up to one factor. `shape` is that of x; for an image it makes fits faster.

    >>> from meanwidth import NonNegative
    >>> increasing = Transformed(NonNegative(), np.diff(np.eye(3), axis=0))
    >>> increasing.project([2, 0, 5]).round(3)
    array([1., 1., 5.])
    """

    within: Any
    W: Any
    shape: Any = None

    def __post_init__(self) -> None:
        within = as_set("within", self.within)
        shape = None if self.shape is None else checked_shape(self.shape)
        self._store(within=within, shape=shape, _matrix=Matrix(self.W, shape))
        if any(term.transform is not IDENTITY for term in within.terms):
            raise ValueError(f"{within!r} has a transform of its own; multiply the two instead")
        if within.real_only and self._transform.is_complex:
            raise ValueError(f"W is complex, but {within!r} holds only real signals")
        if not within.convex and not self._transform.is_rotation(True):
            raise ValueError(f"{within!r} is not convex, so W must be square and orthogonal")
        within.check_dimension(self._transform.rows)

    @property
    def _transform(self) -> Matrix:
        return vars(self)["_matrix"]

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(Term(self._transform, term.within) for term in self.within.terms)

    @property
    def sized_term(self) -> Term | None:
        return self.within.as_sized and Term(self._transform, self.within)

    def resized(self, size: float) -> Self:
        return self._with(within=self.within.resized(size))

    def relaxation(self, d: int) -> Self:
        return self._with(within=self.within.relaxation(d))

    @property
    def real_only(self) -> bool:
        return bool(self.within.real_only)

    @property
    def is_symmetric(self) -> bool:
        return bool(self.within.is_symmetric)

    def check_dimension(self, d: int) -> None:
        self._require_entries("W", self._transform.d, d)

    def _is_rotation_of(self, x: Array) -> bool:
        return self._transform.is_rotation(x.dtype.kind == "c")

    def _iterates(self, x: Array) -> bool:
        return self.convex and not self._is_rotation_of(x)

    def _closed_form(self, x: Array) -> Array:
        image = self._transform.forward(x)
        nearest = self._transform.adjoint(self.within.projected(image, image.shape))
        return in_field(nearest, x.dtype.kind == "c") / self._transform.spectrum(False)

    def support_function(self, g: Array) -> float | None:
        if not self._is_rotation_of(g):
            return None
        return self.within.support_function(self._transform.preimage(g))

    def diameter(self, d: int) -> float:
        bound = self._transform.frame_bound
        return self.within.diameter(self._transform.rows) / math.sqrt(bound) if bound else math.inf

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone | None:
        if not self._is_rotation_of(x0):
            return None
        return self.within.tangent_cone(without_specks(self._transform.forward(x0)), rng)

    def neighbourhood(self, x0: Array, rng: Generator) -> Neighbourhood | None:
        if not self._is_rotation_of(x0) or not math.isclose(self._transform.spectrum(False), 1):
            return super().neighbourhood(x0, rng)
        return self.within.neighbourhood(without_specks(self._transform.forward(x0)), rng)

    def _key(self) -> tuple[Any, ...]:
        entries = tuple(self.W.flat) if isinstance(self.W, np.ndarray) else id(self.W)
        return type(self), self.within, entries, self._transform.d, self.shape

    def __repr__(self) -> str:
        return f"Transformed({self.within!r}, W=<{self._transform.rows} x {self._transform.d}>)"
