"""A and y from files, in the shapes that `recover` takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from meanwidth.cli.options import Asked
from meanwidth.cli.workspace import Matrix, Workspace
from meanwidth.core.arrays import Array
from meanwidth.core.encoding import note
from meanwidth.files.set_names import parse_shape
from meanwidth.files.sources import Source


def read(files: Workspace, asked: Asked, A_text: str, y_text: str) -> Matrix:
    """A, with y, the weights and the labels of the folds from its own table or from other files."""
    weights = asked.sample_weight
    clusters = None if asked.cv in (None, "ordered") or asked.cv.isdecimal() else asked.cv
    if asked.masks is None:
        columns = asked.only("drop", "categorical", "target", "transpose")
        matrix = files.matrix(A_text, **columns, weights=weights, clusters=clusters)
    else:
        matrix = Matrix(_masked_fourier(files, asked))
    for role, text, classes in (
        ("target", y_text, asked.model == "logistic"),
        ("weights", weights, False),
        ("clusters", clusters, True),
    ):
        if text is not None and getattr(matrix, role) is None:
            values: Any = _per_measurement(files, text, matrix, A_text, asked.stack_last, classes)
            matrix = replace(matrix, **{role: values})
    matrix = replace(matrix, intercept=asked.intercept and asked.model != "phase")
    return _without_incomplete_rows(matrix) if asked.drop_missing else matrix


def _masked_fourier(files: Workspace, asked: Asked) -> Any:
    from meanwidth.designs.fourier import MaskedFourier

    masks = files.array(asked.masks)
    if masks.ndim == 2 and Source.parse(asked.masks).is_picture:
        masks = masks[np.newaxis]
    elif asked.stack_last:
        masks = np.moveaxis(masks, -1, 0)
    padded = parse_shape(asked.padded_shape) if asked.padded_shape else None
    return MaskedFourier(masks, padded, asked.centered)


def _per_measurement(
    files: Workspace, text: str, matrix: Matrix, A_text: str, stack_last: bool, classes: bool
) -> Array:
    """A file with one value for each measurement."""
    (rows, d), source = matrix.given.shape, Source.parse(text)
    shape = getattr(matrix.given, "measurement_shape", (rows,))
    values = files.array(text, vector=len(shape) == 1, order=matrix.row_labels, classes=classes)
    from_pandas = matrix.names is not None and matrix.names[0] == "0"
    if from_pandas and source.is_table and values.shape == (rows + 1, 1) and values[0, 0] == 0:
        note(f"{text}: the first 0 is taken as a name, as in {A_text}")
        values = values[1:]
    if stack_last and values.ndim == len(shape) > 1:
        values = np.moveaxis(values, -1, 0)
    is_vector = np.squeeze(values).ndim <= 1
    if values.size == rows and (is_vector or (len(shape) == 1 and source.is_picture)):
        return values.reshape(shape)
    if values.shape in (shape, shape[1:] if shape[0] == 1 else None):
        return values.reshape(shape)
    if len(shape) > 1:
        raise ValueError(
            f"{text} has shape {values.shape}, but the masks in {A_text} make measurements of "
            f"shape {shape}; see --padded-shape, and --stack-last for MATLAB's order of axes"
        )
    if not is_vector:
        raise ValueError(
            f"{text} has shape {values.shape}, but must be one row or one column with a value "
            f"for each of the {rows} rows of {A_text}"
        )
    remedy = "look for a missing row, or names that are numbers (--header for A, FILE:NAME for y)"
    if values.size == d:
        remedy = "the matrix looks transposed: pass --transpose"
    raise ValueError(
        f"{text} has {values.size} values, but {A_text} has {rows} rows and {d} columns, and each "
        f"row needs one value; {remedy}"
    )


def is_complete(values: Any) -> Array:
    """For each row of a data frame, an array or a sparse matrix, whether no value is missing."""
    import pandas as pd

    gaps = values != values if hasattr(values, "tocsr") else np.asarray(pd.isna(values))
    return np.ravel(gaps.reshape(values.shape[0], -1).sum(axis=1)) == 0


def rows_of(values: Any, chosen: Array) -> Any:
    return (values.tocsr() if hasattr(values, "tocsr") else values)[chosen]


def _without_incomplete_rows(matrix: Matrix) -> Matrix:
    parts = {name: getattr(matrix, name) for name in ("given", "target", "weights", "clusters")}
    parts = {name: part for name, part in parts.items() if part is not None}
    complete = np.all(list(map(is_complete, parts.values())), axis=0)
    if not complete.any():
        raise ValueError("every row has a missing value; --drop the columns that have most of them")
    note(f"left out {np.sum(~complete)} of {complete.size} rows, which have missing values")
    return replace(matrix, **{name: rows_of(part, complete) for name, part in parts.items()})
