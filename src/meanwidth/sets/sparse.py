"""Sparse vectors."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array, largest, squared_modulus
from meanwidth.core.encoding import Encoding
from meanwidth.sets.base import real_dimension
from meanwidth.sets.descriptions import ColumnCount
from meanwidth.sets.draws import at_mean_norm, gaussian_blocks
from meanwidth.sets.families import Count
from meanwidth.sets.geometry import Cone, LocalSupport, Packing
from meanwidth.sets.l1 import L1Ball
from meanwidth.sets.support_curves import cone_curve, top_squares


@dataclass(frozen=True, eq=False, repr=False)
class Sparse(Count):
    """The signals with at most s nonzero entries, and x >= 0 if `nonnegative`.

    The entries in `keep` are not counted. It takes indices, and the names of a data frame's
    columns, each of which stands for all of its indicators. An s of None is chosen from the data.
    """

    s: int | None = None
    _: KW_ONLY
    nonnegative: bool = False
    keep: Any = ()

    size_field = "s"
    ignores_units = True

    def __post_init__(self) -> None:
        super().__post_init__()
        given = np.asarray(self.keep, object).ravel()
        names = {str(j) for j in given if isinstance(j, str)}
        indices = {
            validation.whole_number("each index in keep", j)
            for j in given
            if not isinstance(j, str)
        }
        self._store(
            keep=(*sorted(indices), *sorted(names)),
            nonnegative=validation.flag("nonnegative", self.nonnegative),
        )

    def for_columns(self, encoding: Encoding) -> Self:
        if not (names := {j for j in self.keep if isinstance(j, str)}):
            return self
        if unknown := names - {*encoding.names, *encoding.columns}:
            raise ValueError(f"keep names {min(unknown)!r}, but A has no such column")
        pairs = enumerate(zip(encoding.names, encoding.sources, strict=True))
        named = [j for j, pair in pairs if names.intersection(pair)]
        return replace(self, keep=[*self.keep[: -len(names)], *named])

    @property
    def ordered(self) -> bool:
        return self.nonnegative

    @property
    def column_count(self) -> ColumnCount:
        return ColumnCount(self.s, None, self.keep, self.nonnegative)

    def check_dimension(self, d: int) -> None:
        if self.keep and isinstance(self.keep[-1], str):
            raise ValueError(f"keep names {self.keep[-1]!r}, but the columns have no names")
        if self.keep and self.keep[-1] >= d:
            raise ValueError(f"keep names entry {self.keep[-1]}, but the signal has only {d}")

    def project_flat(self, x: Array) -> Array:
        x = np.maximum(x, 0) if self.nonnegative else x
        if np.count_nonzero(x) <= self.known_size:
            return x
        magnitudes = np.abs(x)
        magnitudes[list(self.keep)] = np.inf
        chosen = largest(magnitudes, self.known_size + len(self.keep))
        projected = np.zeros_like(x)
        projected[chosen] = x[chosen]
        return projected

    def size_of(self, x: Array) -> int:
        return int(np.count_nonzero(x) - np.count_nonzero(x[list(self.keep)]))

    def largest_size(self, d: int) -> int:
        return d - len(self.keep)

    def relaxation(self, d: int) -> L1Ball:
        weights = ~np.isin(np.arange(d), self.keep) if self.keep else None
        return L1Ball(weights=weights, nonnegative=self.nonnegative)

    def part_norms(self, x: Array) -> Array:
        counted = np.delete(x, self.keep)
        return np.abs(counted[counted != 0])

    def _curve_with(self, kept: Array, g: Array, weights: Any) -> LocalSupport:
        """A difference has 2s entries; s of each sign if the signals are nonnegative."""
        squares, s = squared_modulus(kept).sum(axis=1), self.known_size
        if not self.nonnegative:
            return cone_curve(squares + top_squares(np.abs(g), weights, 2 * s))
        for part in (g.real, -g.real):
            squares += top_squares(np.maximum(part, 0), weights, s)
        return cone_curve(squares)

    def local_support(self, g: Array) -> LocalSupport:
        kept = g[:, list(self.keep)]
        return self._curve_with(
            kept.real if self.ordered else kept, np.delete(g, self.keep, 1), 1.0
        )

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        g, weights = gaussian_blocks(rng, self.largest_size(d), signed=self.nonnegative)
        kept_norm = np.sqrt(2 * rng.standard_gamma(len(self.keep) / 2, (len(g), 1)))
        both = at_mean_norm(np.hstack([kept_norm, g]), d)
        return self._curve_with(both[:, :1], both[:, 1:], weights)

    def symmetric_superset(self) -> Self:
        return replace(self, nonnegative=False)

    def packings(self, d: int) -> list[Packing]:
        return [Packing(d, most=self.known_size), Packing(min(len(self.keep) + self.known_size, d))]

    def tangent_cone(self, x0: Array, rng: Generator) -> Cone | None:
        nonzeros, counted = int(np.count_nonzero(x0)), self.size_of(x0)
        if self.known_size >= self.largest_size(x0.size):
            open_zeros = x0.size - nonzeros
        elif counted == self.known_size:
            open_zeros = len(self.keep) - (nonzeros - counted)
        else:
            return None
        if self.nonnegative:
            return Cone.orthant(nonzeros, open_zeros)
        return Cone.orthant(real_dimension(x0, nonzeros + open_zeros))
