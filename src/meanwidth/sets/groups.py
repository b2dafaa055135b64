"""Signals whose entries vanish in groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array, largest
from meanwidth.core.encoding import Encoding
from meanwidth.sets.base import real_dimension
from meanwidth.sets.blocks import Blocks, ShapedByBlocks
from meanwidth.sets.descriptions import ColumnCount, SumOfNorms, group_norms
from meanwidth.sets.draws import at_mean_norm, gaussian_blocks
from meanwidth.sets.families import BallOfParts, Count, Sized
from meanwidth.sets.geometry import LocalSupport, Packing, doublings
from meanwidth.sets.labelled import Labelled


class Grouped(Sized, Labelled):
    """A family of sets defined by the Euclidean norms of groups of entries.

    Without `groups`, each column of a data frame is a group, which holds all of its indicators.
    """

    groups: Any
    group_of: Array
    """Each entry's group, numbered from 0."""
    group_sizes: Array

    _curve: Callable[[Array, Any], LocalSupport]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is None:
            return
        self._remember_labels("groups")
        labels = validation.labels("groups", self.groups)
        try:
            _, group_of, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        except TypeError as error:
            raise TypeError(f"groups must give labels of one kind: {error}") from None
        self._store(groups=labels, group_of=group_of, group_sizes=sizes)

    def for_columns(self, encoding: Encoding) -> Self:
        if self.groups is None:
            return replace(self, groups=encoding.sources)
        return super().for_columns(encoding)

    def check_dimension(self, d: int) -> None:
        if self.groups is None:
            raise ValueError(f"{self!r} needs groups, unless it is fitted to a table with names")
        self._require_entries("groups", self.groups.size, d)

    def group_norms(self, x: Array) -> Array:
        return group_norms(self.group_of, x)

    def structure_dimension(self, x: Array) -> int:
        return real_dimension(x, self.group_sizes[self.group_norms(x) > 0].sum())

    def local_support(self, g: Array) -> LocalSupport:
        return self._curve(np.array([self.group_norms(row) for row in g]), 1.0)

    def sampled_local_support(self, d: int, rng: Generator) -> LocalSupport:
        norms, weights = gaussian_blocks(rng, self.group_sizes.size, sizes=self.group_sizes)
        return self._curve(at_mean_norm(norms, d), weights)

    def _most_entries(self, groups: int) -> int:
        """The entries of this many of the largest groups."""
        return int(np.sort(self.group_sizes)[::-1][:groups].sum())


@dataclass(frozen=True, eq=False, repr=False)
class GroupBall(Grouped, BallOfParts, ShapedByBlocks):
    """The signals whose group norms sum to at most `radius`; `groups` labels each entry."""

    radius: float | None = None
    groups: Any = None

    @property
    def sum_of_norms(self) -> SumOfNorms:
        return SumOfNorms(self.radius, self.group_of)

    def _split(self, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        return self.group_norms(x), lambda shares: x * shares[self.group_of]

    def packings(self, d: int) -> list[Packing]:
        """Within k groups the norm is at most sqrt(k) times the Euclidean one."""
        return [Packing(d, self.known_size, power=1)] + [
            Packing(self._most_entries(k), self.known_size / math.sqrt(k), power=0.5)
            for k in doublings(self.group_sizes.size)
        ]

    def _blocks(self, x0: Array) -> Blocks:
        sizes = self.group_sizes * real_dimension(x0, 1)
        return Blocks(self.group_norms(x0), self.known_size, sizes)


@dataclass(frozen=True, eq=False, repr=False)
class GroupSparse(Grouped, Count):
    """The signals with at most s nonzero groups; `groups` labels each entry."""

    s: int | None = None
    groups: Any = None

    size_field = "s"
    ignores_units = True

    @property
    def column_count(self) -> ColumnCount:
        return ColumnCount(self.s, self.group_of)

    def project_flat(self, x: Array) -> Array:
        chosen = np.zeros(self.group_sizes.size, bool)
        chosen[largest(self.group_norms(x), self.known_size)] = True
        return np.where(chosen[self.group_of], x, 0)

    def largest_size(self, d: int) -> int:
        return self.group_sizes.size

    def relaxation(self, d: int) -> GroupBall:
        return GroupBall(None, self.group_of)

    def part_norms(self, x: Array) -> Array:
        norms = self.group_norms(x)
        return norms[norms > 0]

    def packings(self, d: int) -> list[Packing]:
        return [Packing(d, most=self.known_size), Packing(self._most_entries(self.known_size))]
