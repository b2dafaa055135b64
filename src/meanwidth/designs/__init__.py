"""A behind one interface, and random ensembles of measurements."""

import copy
import sys
from importlib import import_module
from typing import Any

from meanwidth.core import frames, validation
from meanwidth.core.linear_map import is_operator
from meanwidth.core.memory import require_memory
from meanwidth.designs.base import Design
from meanwidth.designs.dense import Dense
from meanwidth.designs.operator import Operator

__all__ = ["Dense", "Design", "as_design"]


def as_design(A: Any) -> Design:
    """The design for whatever a user passes as A."""
    if isinstance(A, Design):
        return copy.copy(A)  # What a call learns of its columns stays off the user's object.
    if is_operator(A):
        return Operator("A", A)
    if frames.is_distributed(A):
        from dask.dataframe.utils import make_meta, meta_nonempty

        A = A.astype(frames.numbers("A", meta_nonempty(make_meta(A))).dtype).to_dask_array()
    # An object of these kinds can exist only once its library is loaded, so none is loaded here.
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(A):
        from meanwidth.designs.sparse import SparseMatrix

        _require_matrix(A.shape)
        require_memory("An index of the columns of A", 8 * A.shape[1], "Drop the empty ones.")
        return SparseMatrix(A)
    if (dask := sys.modules.get("dask.array")) and isinstance(A, dask.Array):
        _require_matrix(A.shape)
        return import_module("meanwidth.designs.row_blocks").RowBlocks(A)
    array = validation.numeric_array("A", A)
    _require_matrix(array.shape)
    return Dense(array)


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"A must be a matrix with one row per measurement, not of shape {shape}")
    if 0 in shape:
        raise ValueError(f"A is empty: its shape is {shape}")
