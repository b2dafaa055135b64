"""Sets that are given by terms, and whose projection is an iteration."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core.arrays import Array, inner, squared_norm
from meanwidth.sets.base import BOUNDARY_TOLERANCE, BuiltIn, Set, real_dimension
from meanwidth.sets.geometry import Neighbourhood
from meanwidth.sets.space import WholeSpace
from meanwidth.sets.splitting import Diagonaliser, Splitting, exact, in_field, spectral
from meanwidth.sets.transforms import FACTORABLE, IDENTITY, Term

# A projection ends once a sweep moves x by less than this share of its distance from the start.
# The second share is enough for a solver's step, and the third for the draws of the theory.
_PRECISION, _FOR_SOLVERS, _ROUGH = 1e-6, 1e-4, 1e-3
_DRAWN_ENTRIES, _FEWEST_DRAWS, _MOST_DRAWS = 2**13, 4, 48
# Otherwise it ends after sweeps over this many entries in all, within these numbers of sweeps.
_WORK, _LEAST_SWEEPS, _MOST_SWEEPS = 2**22, 100, 3000
# The stiffness is reconsidered, and the end tested, each time the sweeps grow by this factor.
_GROWTH = 1.3
# An iteration leaves small coefficients where zeros belong. They hold about this share of the norm.
_STRAY_SHARE = 0.01


class Composite(BuiltIn):
    """A set with `terms`. If one of them has a size, the whole acts as a ball or a count."""

    @property
    @abstractmethod
    def sized_term(self) -> Term | None:
        """The term whose size is that of the whole."""

    @abstractmethod
    def resized(self, size: float) -> Self:
        """The same family at another size."""

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return all(term.within.convex for term in self.terms)

    def _with(self, **values: Any) -> Self:
        other = copy.copy(self)
        other._store(**values)
        return other

    def projected(self, x: Array, shape: tuple[int, ...]) -> Array:
        self._check_shape(shape)
        return self._nearest(x, _FOR_SOLVERS) if self._iterates(x) else self.project_flat(x)

    def _iterates(self, x: Array) -> bool:
        """Whether the projection of x has no closed form."""
        return self.is_composite and self.convex

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        own, given = ([n for n in sides if n > 1] for sides in (shape_of(self.terms, shape), shape))
        if len(given) > 1 and own != given:
            raise ValueError(f"{self!r} does not fit a signal of shape {shape}")

    def holds(self, x: Array, shape: tuple[int, ...]) -> bool:
        return _hold(self.terms, x)

    def project_flat(self, x: Array) -> Array:
        # Parts differ through `_closed_form`, since an override here would lose the descriptions.
        return self._nearest(x, _PRECISION) if self._iterates(x) else self._closed_form(x)

    def _closed_form(self, x: Array) -> Array:
        raise ValueError(f"{self!r} is not convex, and no projection on it is known")

    def neighbourhood(self, x0: Array, rng: Generator) -> Neighbourhood | None:
        """Few draws and rough projections, since each is an iteration."""
        if not self._iterates(x0):
            return None
        count = min(max(_DRAWN_ENTRIES // x0.size, _FEWEST_DRAWS), _MOST_DRAWS)
        noise = rng.standard_normal((count, x0.view(float).size))
        noise /= math.sqrt(np.mean(noise**2))

        def project(points: Array) -> Array:
            return np.array([self._nearest(point, _ROUGH) for point in points])

        return Neighbourhood(x0, noise.view(x0.dtype), project, resolution=_ROUGH)

    def _nearest(self, x: Array, precision: float) -> Array:
        """The result lies in the set, and is nearest as far as a bounded number of sweeps tell."""
        terms = self.terms
        if _hold(terms, x):
            return x
        splitting = Splitting(terms, _euclidean(terms, x), x)
        enough, sweeps, before = min(max(_WORK // x.size, _LEAST_SWEEPS), _MOST_SWEEPS), 0, x
        while sweeps < _MOST_SWEEPS:
            splitting.expand_at(x, np.zeros_like(x))
            for _ in range(batch := 2 + int((_GROWTH - 1) * sweeps)):
                before = splitting.x
                splitting.sweep()
            sweeps += batch
            allowed = precision**2 * squared_norm(splitting.x - x)
            if sweeps >= enough or squared_norm(splitting.x - before) <= allowed:
                inside = restored(terms, splitting.x)
                near = inside is not None and squared_norm(inside - splitting.x) <= 100 * allowed
                if inside is not None and (near or sweeps >= enough):
                    return inside
            splitting.rebalance()
        if (inside := restored(terms, splitting.x)) is None:
            raise ValueError(f"{self!r} seems to be empty: no signal was found that lies in it")
        return inside

    def degrees_of_freedom(self, x: Array) -> int | None:
        """The least that any one term allows."""
        counts = [_dimension(term, x, whole=True) for term in self.terms]
        return min((count for count in counts if count is not None), default=None)

    # What follows is the part of a sized set, which `sized_term` plays.

    @property
    def as_sized(self) -> Any:
        return self if self.sized_term else None

    @property
    def as_ball(self) -> Any:
        return self if self.sized_term and self._sized.within.as_ball else None

    @property
    def as_count(self) -> Any:
        return self if self.sized_term and self._sized.within.as_count else None

    @property
    def _sized(self) -> Term:
        assert self.sized_term is not None
        return self.sized_term

    @property
    def size(self) -> Any:
        return self._sized.within.size

    @property
    def size_field(self) -> str:
        return str(self._sized.within.size_field)

    @property
    def known_size(self) -> Any:
        if self.size is None:
            raise ValueError(f"{self!r} has no {self.size_field} yet; give it one")
        return self.size

    def size_of(self, x: Array) -> float:
        return self._sized.within.size_of(_coefficients(self._sized, np.ravel(x)))

    def is_tight(self, x: Array) -> bool:
        return bool(self.size_of(x) >= self.known_size * (1 - _STRAY_SHARE))

    def dual_norm(self, g: Array) -> float:
        """An upper bound, which is exact for an orthogonal transform."""
        return float(self._sized.within.dual_norm(self._sized.transform.preimage(g)))

    def multiplier(self, x: Array, score: Array) -> float:
        """At a minimum <g, x> is the multiplier times the norm, if the other terms are cones."""
        size = self.size_of(x)
        return max(inner(score, x) / size, 0.0) if size else self.dual_norm(score)

    def without_negligible_parts(self, x: Array) -> Array:
        return x

    def structure_dimension(self, x: Array) -> int:
        return _dimension(self._sized, x, whole=False) or 0

    def largest_size(self, d: int) -> int:
        return int(self._sized.within.largest_size(d))

    def part_norms(self, x: Array) -> Array:
        return self._sized.within.part_norms(_coefficients(self._sized, x))

    def simplified(self, d: int) -> Set:
        unbounded = self.as_ball and self.size == math.inf and not self.real_only
        return WholeSpace() if unbounded and len(self.terms) == 1 else self


def shape_of(terms: Sequence[Term], default: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the signal, as a transform states it."""
    shapes = [K.shape for K, _ in terms if K.shape]
    # The basis must suit a transform whose spectrum varies.
    binding = {K.shape for K, _ in terms if K.shape and np.ndim(K.spectrum(False))}
    if len(binding) > 1:
        raise ValueError(f"the signal cannot have several shapes, such as {sorted(binding)}")
    return binding.pop() if binding else max([*shapes, default], key=len)


def restored(terms: Sequence[Term], x: Array) -> Array | None:
    """A point of the set near an x that almost lies in it; None if x is not near enough.

    Plain sets are met by projecting. Balls are then met by moving towards a point deep inside
    them, which keeps x in the other sets.
    """
    terms = [term for term in terms if not term.within.has_open_size]

    def on_plain_sets(v: Array) -> Array:
        for K, within in terms:
            v = within.projected(v, v.shape) if K is IDENTITY else v
        return v

    x = on_plain_sets(x)
    if _hold(terms, x):
        return x
    balls, candidates = [term for term in terms if term.within.as_ball], []
    unseen = [K.null_space(x.size) for K, _ in balls]
    centres = [in_field(N.T @ (N.conj() @ x), x.dtype.kind == "c") for N in unseen if len(N)]
    for anchor in map(on_plain_sets, [*centres, np.zeros_like(x)]):
        share = 1.0
        for K, ball in balls:
            inmost, outer = ball.size_of(K.forward(anchor)), ball.size_of(K.forward(x))
            if outer > max(ball.size, inmost):
                share = min(share, (ball.size - inmost) / (outer - inmost))
        candidates.append(anchor + max(share, 0.0) * (x - anchor))
    candidates.sort(key=lambda candidate: squared_norm(candidate - x))
    return next((candidate for candidate in candidates if _hold(terms, candidate)), None)


def _hold(terms: Sequence[Term], x: Array) -> bool:
    for K, within in terms:
        image = K.forward(x)
        if not within.holds(image, image.shape):
            allowed = BOUNDARY_TOLERANCE**2 * np.mean(K.spectrum(False)) * squared_norm(x)
            if squared_norm(within.projected(image, image.shape) - image) > allowed / 100:
                return False
    return True


def _euclidean(terms: Sequence[Term], x: Array) -> Diagonaliser:
    bounded_only = any(not K.frame_bound and not np.ndim(K.spectrum(False)) for K, _ in terms)
    if bounded_only and x.size <= FACTORABLE:
        return exact(np.eye(x.size, dtype=x.dtype))
    return spectral(np.ones(x.size), shape_of(terms, x.shape), False, x.dtype.kind == "c")


def _coefficients(term: Term, x: Array) -> Array:
    image = term.transform.forward(x)
    return image if term.within.convex or term.transform is IDENTITY else without_specks(image)


def without_specks(image: Array) -> Array:
    """Coefficients without those that are only the rounding of their transform."""
    return np.where(np.abs(image) > BOUNDARY_TOLERANCE * np.abs(image).max(), image, 0)


def _dimension(term: Term, x: Array, whole: bool) -> int | None:
    """The real parameters near x that one term leaves; with `whole`, all if its ball is slack."""
    image, ball = _coefficients(term, x), term.within.as_ball
    if ball is None:
        free = term.within.degrees_of_freedom(term.within.projected(image, image.shape))
    elif (size := ball.size_of(image)) < (1 - _STRAY_SHARE) * (ball.size or 0) and whole:
        return real_dimension(x, x.size)
    else:
        image = ball.resized((1 - _STRAY_SHARE) * size).project_flat(image)
        free = ball.structure_dimension(image)
    if free is None:
        return None
    entries = term.transform.dimension(x.size, free // real_dimension(image, 1), image)
    return real_dimension(x, entries)
