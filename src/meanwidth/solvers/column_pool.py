"""A growing set of columns and their Gram matrix, for solvers that use few columns at a time."""

import math
from weakref import ref

import numpy as np

from meanwidth.core.arrays import Array, blocks, reciprocal
from meanwidth.core.threads import in_bands
from meanwidth.designs import Design
from meanwidth.designs.gram import add_products_in_bands, mirror
from meanwidth.designs.row_kernels import product
from meanwidth.models.problem import Problem

# Any design may keep this many entries; a dense one may keep most of a copy of itself.
_FREE_ENTRIES = 2**22
_SPARSE_OR_MATRIX_FREE_ENTRIES = 2**25
_DENSE_SHARE = 0.65
# BLAS would wake its threads for fewer multiplications, and they would then spin on a core.
_SMALL_GRAM = 2**25
# Columns are fetched this many entries at a time, so that the temporary copy stays small.
_BLOCK_ENTRIES = 2**18
# To fetch an entry takes as long as to read this many in order.
_FETCH_COST = 12
# Storage grows by this factor. The operating system provides no page until it is written.
_GROWTH = 8


def _allowance(design: Design) -> int:
    """The entries that all the pools of one call may hold together."""
    if not design.dense:
        return _SPARSE_OR_MATRIX_FREE_ENTRIES
    share = _DENSE_SHARE / (1 + design.single_precision)
    rows, d = design.shape
    return max(_FREE_ENTRIES, int(share * max(rows, design.summarised_rows) * d))


def pool_capacity(design: Design) -> int:
    """The most columns whose copies and Gram matrix fit in the memory that a fit may use."""
    rows, d = design.shape
    # This is the largest m with m * rows + 2 * m * m entries: solvers factor the Gram matrix too.
    return min(d, (math.isqrt(rows * rows + 8 * _allowance(design)) - rows) // 4)


def shared_pool(problem: Problem) -> "ColumnPool":
    """The pool that the fits of this design pass on to each other, as along a path.

    The folds of a cross-validation have a design each. Their pools share one allowance, so a pool
    that needs room empties the others, and a caller must be ready to find its own pool empty.
    """
    pools: list[ref[ColumnPool]] = problem.workspace.derive(ColumnPool, "all", list)
    return problem.derived(ColumnPool, lambda: ColumnPool(problem.design, pools))


class ColumnPool:
    """Columns of a design, each scaled to unit norm (a zero column stays zero).

    Attributes:
        indices: The design's index of each pooled column, in order of arrival.
        norms: The norm that each had in the design.
        covered: How many columns the Gram matrix has caught up with.
    """

    def __init__(self, design: Design, sharing: "list[ref[ColumnPool]] | None" = None) -> None:
        self._design, self.capacity = design, pool_capacity(design)
        # Weak references leave no cycle, so the pools are freed as soon as the call returns.
        self._sharing = [] if sharing is None else sharing
        self._sharing[:] = [*(pool for pool in self._sharing if pool() is not None), ref(self)]
        self.clear()

    def clear(self) -> None:
        """Drop every column, and free their memory."""
        self.indices, self.norms = np.empty(0, np.intp), np.empty(0)
        self._columns: Array = np.empty((0, self._design.shape[0]), self._design.dtype)
        self._gram: Array = np.empty((0, 0), self._design.dtype)
        self.covered = 0

    def free_large_gram(self) -> None:
        """Make room for a solver that factors the columns themselves."""
        if self._gram.size + self._columns.size > _allowance(self._design) / 3:
            self._gram, self.covered = self._gram[:0, :0].copy(), 0

    def __len__(self) -> int:
        return self.indices.size

    @property
    def columns(self) -> Array:
        """The unit columns, one in each row."""
        return self._columns[: len(self)]

    @property
    def gram_cost(self) -> int:
        """The multiplications that would bring the Gram matrix up to date."""
        return (len(self) - self.covered) * self.columns.size

    @property
    def gram(self) -> Array:
        """C-ordered storage whose leading block of `len(self)` holds <column i, column j>."""
        old, new = self.covered, len(self)
        if old < new:
            if new > len(self._gram):
                size = max(new, min(new + new // 2, self.capacity))
                self._make_room(self._columns.size + 2 * size * size)
                self._gram = _enlarged(self._gram[:old, :old], (size, size))
            gram, columns = self._gram, self.columns
            # Only a design with a rough copy makes its passes on our own threads.
            by_blas = self.gram_cost > _SMALL_GRAM and self._design.rough() is self._design
            if by_blas or self._design.is_complex:
                added = columns[old:].conj()
                np.matmul(added, columns[old:].T, out=gram[old:new, old:new])
                gram[old:new, :old] = across = added @ columns[:old].T
                gram[:old, old:new] = across.conj().T
            else:
                gram[old:new, :new] = 0
                add_products_in_bands(columns, old, gram[old:])
                mirror(gram, old, new)
            self.covered = new
        return self._gram

    def add(self, indices: Array) -> None:
        """Append columns that are not yet pooled; the caller keeps within `capacity`."""
        old, new = len(self), len(self) + len(indices)
        rows = self._columns.shape[1]
        if new > len(self._columns):
            room = max(new, min(_GROWTH * new, self.capacity))
            self._make_room(room * rows + self._columns.size + 2 * max(self._gram.size, new * new))
            self._columns = _enlarged(self.columns, (room, rows))
        norms = np.empty(len(indices))

        def fetch(band: slice) -> None:
            own, units, lengths = indices[band], self._columns[old:][band], norms[band]
            for block in blocks(len(own), rows, _BLOCK_ENTRIES):
                fetched = np.ascontiguousarray(self._design.columns(own[block]))
                parts = fetched.view(float)
                lengths[block] = np.sqrt(np.einsum("ij,ij->i", parts, parts))
                np.multiply(fetched, reciprocal(lengths[block, None]), out=units[block])

        # The products of a user's operator may not be safe to run side by side.
        in_bands(fetch, len(indices), _FETCH_COST * len(indices) * rows * self._design.dense)
        self.indices = np.concatenate([self.indices, indices])
        self.norms = np.concatenate([self.norms, norms])

    def _make_room(self, entries: int) -> None:
        """Empty the other pools that would not fit beside so many entries."""
        for other in (pool() for pool in self._sharing):
            if other is not None and other is not self:
                held = other._columns.size + 2 * other._gram.size
                if entries + held <= _allowance(self._design):
                    entries += held
                else:
                    other.clear()

    def keep(self, kept: Array) -> None:
        """Drop the columns at which the mask `kept` is false."""
        places = np.flatnonzero(kept)
        # Moving one column at a time needs no spare copy.
        for place, source in enumerate(places.tolist()):
            if place != source:
                self._columns[place] = self._columns[source]
        covered = places[places < self.covered]
        self.covered = covered.size
        self._gram[: covered.size, : covered.size] = self._gram[covered[:, None], covered]
        self.indices, self.norms = self.indices[places], self.norms[places]

    def combine(self, coefficients: Array) -> Array:
        """The sum of the real unit columns, each times its coefficient."""
        return product(self.columns.T, coefficients)

    def correlate(self, vector: Array) -> Array:
        """<column, vector> for each unit column."""
        if self._design.is_complex or vector.dtype != float or vector.ndim > 1:
            return (self.columns @ vector.conj()).conj()
        return product(self.columns, vector)


def _enlarged(used: Array, shape: tuple[int, int]) -> Array:
    storage = np.empty(shape, used.dtype)
    storage[: used.shape[0], : used.shape[1]] = used
    return storage
