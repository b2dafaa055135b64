"""The ball of total variation."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel, square
from meanwidth.sets.base import real_dimension
from meanwidth.sets.composite import Composite
from meanwidth.sets.families import BallOfParts
from meanwidth.sets.transforms import Gradient, Term, checked_shape


@dataclass(frozen=True, eq=False, repr=False)
class TotalVariation(Composite):
    """The signals of this shape whose gradients have lengths that sum to at most `radius`.

    The gradient at a pixel holds the forward difference along each axis, with no wrap-around. This
    is the isotropic total variation of Rudin, Osher and Fatemi (1992), in any number of dimensions.
    A radius of None is chosen from the data, or follows from a `penalty`, as for `L1Ball`.

    >>> TotalVariation(1, 4).project([0, 0, 3, 3]).round(3)
    array([1., 1., 2., 2.])
    """

    radius: float | None = None
    shape: Any = None
    _: KW_ONLY
    penalty: float | None = None

    size_field = "radius"
    is_symmetric = True

    def __post_init__(self) -> None:
        if self.shape is None:
            raise TypeError("TotalVariation needs the shape of the signal, such as shape=(64, 64)")
        shape = checked_shape(self.shape)
        term = Term(Gradient(shape), _FieldBall(self.radius, len(shape), penalty=self.penalty))
        self._store(radius=term.within.radius, shape=shape, _term=term)

    @property
    def sized_term(self) -> Term:
        return vars(self)["_term"]

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.sized_term,)

    def resized(self, size: float) -> Self:
        ball = self.sized_term.within.resized(size)
        term = self.sized_term._replace(within=ball)
        return self._with(radius=ball.radius, penalty=None, _term=term)

    def check_dimension(self, d: int) -> None:
        self._require_entries(f"shape {self.shape}", math.prod(self.shape), d)


@dataclass(frozen=True, eq=False, repr=False)
class _FieldBall(BallOfParts):
    """Vector fields, stored a component at a time, whose lengths sum to at most `radius`."""

    radius: float | None
    components: int

    def _split(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        field = x.reshape(self.components, -1)
        return _lengths(field), lambda shares: (field * shares).ravel()

    def structure_dimension(self, x: Array) -> int:
        return real_dimension(x, self.components * np.count_nonzero(self._split(x)[0]))


@kernel
def _lengths(field: Array) -> Array:
    squares = np.zeros(field.shape[1])
    for component in field:
        for j in range(squares.size):
            squares[j] += square(component[j])
    for j in range(squares.size):
        squares[j] = np.sqrt(squares[j])
    return squares
