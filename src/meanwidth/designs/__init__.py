"""A behind one interface, and random ensembles of measurements."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.memory import require_memory
from meanwidth.designs.base import Design
from meanwidth.designs.dense import Dense

__all__ = ["Dense", "Design", "as_design", "column_names"]


def as_design(A: Any) -> Design:
    """The design for whatever a user passes as A."""
    if isinstance(A, Design):
        return A
    if hasattr(A, "matvec"):
        from scipy.sparse.linalg import aslinearoperator

        from meanwidth.designs.operator import Operator

        _require_matrix(A.shape)
        return Operator(aslinearoperator(A))
    # An object of these kinds can exist only once its library is loaded, so none is loaded here.
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(A):
        from meanwidth.designs.sparse import SparseMatrix

        _require_matrix(A.shape)
        require_memory("An index of the columns of A", 8 * A.shape[1], "Drop the empty ones.")
        return SparseMatrix(A)
    if (dask := sys.modules.get("dask.array")) and isinstance(A, dask.Array):
        _require_matrix(A.shape)
        return import_module("meanwidth.designs.row_blocks").RowBlocks(A)
    array = validation.numeric_array("A", _frame_values(A) if hasattr(A, "select_dtypes") else A)
    _require_matrix(array.shape)
    return Dense(array)


def column_names(A: Any) -> tuple[str, ...] | None:
    """The names of the columns, if A is a data frame."""
    if isinstance(A, Design) or not hasattr(A, "columns"):
        return None
    return tuple(map(str, np.asarray(A.columns, object)))


def _frame_values(frame: Any) -> Any:
    """The entries of a pandas data frame, with no work in Python for each column or entry."""
    dtypes = frame.dtypes
    distinct = dtypes.unique()
    for dtype in distinct:
        if dtype.kind not in "biufcO" or str(dtype) in ("str", "string"):
            name = next(name for name, own in dtypes.items() if own is dtype)
            raise TypeError(f"A must hold numbers, but its column {name!r} is of type {dtype}")
    real = {dtype.kind for dtype in distinct} <= set("biuf")
    # Booleans beside numbers, and nullable columns, would otherwise come as Python objects.
    boxed = any(not isinstance(dtype, np.dtype) or dtype.kind == "b" for dtype in distinct)
    return frame.to_numpy(float if real and boxed else None)


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"A must be a matrix with one row per measurement, not of shape {shape}")
    if 0 in shape:
        raise ValueError(f"A is empty: its shape is {shape}")
