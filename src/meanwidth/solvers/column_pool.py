"""A growing set of columns and their Gram matrix, for solvers that use few columns at a time."""

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.designs import Design

# Any design may keep this many entries; a dense one may keep most of a copy of itself.
_FREE_ENTRIES = 2**22
_SPARSE_OR_MATRIX_FREE_ENTRIES = 2**25


def pool_capacity(design: Design) -> int:
    """The most columns whose copies and Gram matrix fit in the memory that a fit may use."""
    rows, d = design.shape
    entries = _SPARSE_OR_MATRIX_FREE_ENTRIES
    if design.dense:
        entries = max(_FREE_ENTRIES, rows * d // (2 if design.single_precision else 1))
    # The largest m with m * rows + 2 * m * m <= entries: solvers factor the Gram matrix too.
    return min(d, int((np.sqrt(rows * rows + 8 * entries) - rows) / 4))


class ColumnPool:
    """Columns of a design, each scaled to unit norm (a zero column stays zero).

    Attributes:
        indices: The design's index of each pooled column, in order of arrival.
        norms: The norm that each had in the design.
        gram: C-ordered storage whose leading block of `len(self)` holds <column i, column j>.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        self.capacity = pool_capacity(design)
        self.indices = np.empty(0, np.intp)
        self.norms = np.empty(0)
        self.gram: Array = np.empty((0, 0), design.dtype)
        self._columns: Array = np.empty((0, design.shape[0]), design.dtype)

    def __len__(self) -> int:
        return self.indices.size

    @property
    def columns(self) -> Array:
        """The unit columns, one in each row."""
        return self._columns[: len(self)]

    def add(self, indices: Array) -> None:
        """Append columns that are not yet pooled; the caller keeps within `capacity`."""
        old, new = len(self), len(self) + len(indices)
        if new > len(self.gram):
            self._reserve(max(new, min(4 * new, self.capacity)))
        fetched = self._design.columns(indices)
        norms = np.sqrt(np.vecdot(fetched, fetched).real)
        added = np.multiply(fetched, reciprocal(norms)[:, None], out=self._columns[old:new])
        conjugate = added.conj() if self._design.is_complex else added
        self.gram[old:new, old:new] = conjugate @ added.T
        if old:
            across = conjugate @ self.columns.T
            self.gram[old:new, :old] = across
            self.gram[:old, old:new] = across.conj().T
        self.indices = np.concatenate([self.indices, indices])
        self.norms = np.concatenate([self.norms, norms])

    def keep(self, kept: Array) -> None:
        """Drop the columns at which the mask `kept` is false."""
        places = np.flatnonzero(kept)
        self._columns[: places.size] = self._columns[places]
        self.gram[: places.size, : places.size] = self.gram[np.ix_(places, places)]
        self.indices, self.norms = self.indices[places], self.norms[places]

    def correlate(self, vector: Array) -> Array:
        """<column, vector> for each unit column."""
        if self._design.is_complex:
            return (self.columns @ vector.conj()).conj()
        return self.columns @ vector

    def _reserve(self, size: int) -> None:
        used, columns, gram = len(self), self.columns, self.gram
        self._columns = np.empty((size, columns.shape[1]), columns.dtype)
        self.gram = np.empty((size, size), gram.dtype)
        self._columns[:used] = columns
        self.gram[:used, :used] = gram[:used, :used]
