"""A few columns and y in the fewest rows that keep every least-squares fit among them."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, blocks, reciprocal
from meanwidth.models.problem import Problem
from meanwidth.solvers.subset.scales import DEPENDENT


class Compressed(NamedTuple):
    """The unit columns and then y, in the rows of `vectors`; and what scaled them to unit norm."""

    vectors: Array
    scales: Array


def compress(problem: Problem, indices: Array) -> Compressed:
    """Rotate by QR, which loses none of the accuracy that a Gram matrix would."""
    columns = problem.design.columns(indices)
    scales = reciprocal(np.sqrt(np.vecdot(columns, columns).real))
    columns *= scales[:, None]
    count, rows = len(indices) + 1, problem.y.size
    vectors: Array = np.empty((count, 0))
    for block in blocks(rows, count, max(2**20, 2 * count**2)):
        vectors = np.hstack([vectors, np.vstack([columns[:, block], problem.y[block]])])
        if vectors.shape[1] > count:
            vectors = np.transpose(np.linalg.qr(vectors.T, mode="r"))
    return Compressed(np.ascontiguousarray(vectors), scales)


def least_squares(columns: Array, y: Array) -> tuple[Array, Array, Array]:
    """The least-norm coefficients, loss and rank, for unit columns in rows, or a stack of them."""
    left, values, right = np.linalg.svd(columns.mT, full_matrices=False)
    independent = values > DEPENDENT
    parts = (y @ left.conj()) * independent
    residuals = y - (left @ parts[..., None])[..., 0]
    coefficients = (right.conj().mT @ (parts * reciprocal(values))[..., None])[..., 0]
    return coefficients, np.vecdot(residuals, residuals).real, independent.sum(axis=-1)
