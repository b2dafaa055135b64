"""A few weighted rows that pose the same least-squares problems as many."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import EPSILON, Array, read_only
from meanwidth.core.jit import kernel
from meanwidth.designs.gram import mirror
from meanwidth.designs.row_kernels import dot_rows, product
from meanwidth.designs.tall_columns import tall_products

# A Gram matrix gives a column to the accuracy of QR if this share of it lies outside the others.
_RESOLVED = 1e-3
# Of a share below this, it gives no digit at all.
_ROUNDING = 1e-14
# This many rows show where the values of each column lie, and how large they are.
_SAMPLED_ROWS = 16


class Rows(NamedTuple):
    """Rows of A, with the weight of each and its y, or a row of several y."""

    A: Array
    y: Array
    weights: Array

    @classmethod
    def stacked(cls, parts: "Sequence[Rows]") -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def summary(self) -> "Rows":
        """Rows of equal weight with the same weighted Gram matrix of [1, A, y].

        There is one for each of its real columns. Entries that are not finite leave NaN.
        """
        parts = [*_real_parts(self.A), *_real_parts(self.y.reshape(len(self.y), -1))]
        width = sum(part.shape[1] for part in parts)
        if len(self.y) <= width + 1:
            return self
        weights = self.weights if self.weights.any() else np.ones(len(self.y))
        used = np.flatnonzero(weights > 0)
        sampled = used[:: max(used.size // _SAMPLED_ROWS, 1)]
        sample = np.sort(np.hstack([part[sampled] for part in parts], dtype=float), axis=0)
        # Measured from one of its own values, a constant column stays exactly constant.
        origin, units = sample[len(sample) // 2], np.abs(sample).max(axis=0)
        units[units == 0] = 1
        with np.errstate(all="ignore"):
            roots = np.sqrt(weights / weights.max())
            factor = _factor(partial(tall_products, parts, origin, units, roots))
            values = origin + units * _levelled(factor)
        A, y = np.split(values, [parts[0].shape[1] * (1 + np.iscomplexobj(self.A))], axis=1)
        weights = np.full(len(values), self.weights.sum() / len(values))
        return Rows(_joined(A, self.A), _joined(y, self.y).reshape(-1, *self.y.shape[1:]), weights)


def _real_parts(values: Array) -> list[Array]:
    values = read_only(values)
    return [values.real, values.imag] if np.iscomplexobj(values) else [values]


def _joined(parts: Array, like: Array) -> Array:
    if not np.iscomplexobj(like):
        return np.asfortranarray(parts)
    real, imaginary = np.split(parts, 2, axis=1)
    return np.asfortranarray(real + 1j * imaginary)


def _factor(products: Callable[..., Array]) -> Array:
    """A square F with F'F = M'M, by Cholesky's method.

    A Gram matrix squares the condition number. So the little that some columns have outside the
    span of earlier ones, W = M T, is formed from M itself and measured in a second pass.
    """
    mirror(gram := products(), 0, len(gram))
    if not np.isfinite(gram).all():
        return gram * np.nan
    factor, pivots = _pivoted_cholesky(gram, _ROUNDING)
    lengths = factor[np.arange(pivots.size), pivots]
    resolved = np.count_nonzero(lengths**2 >= _RESOLVED * gram.diagonal()[pivots])
    order = np.concatenate([pivots, np.setdiff1d(np.flatnonzero(gram.diagonal()), pivots)])
    if resolved == order.size:
        return factor
    triangle, faint = np.eye(order.size), order[resolved:]
    triangle[: pivots.size] = factor[: pivots.size, order] / lengths[:, None]
    mixtures = np.zeros((faint.size, len(gram)))
    mixtures[:, order] = np.linalg.solve(triangle, np.eye(order.size)[:, resolved:]).T
    del factor  # These matrices add up to a good part of the memory of M.
    gram[faint], among = np.hsplit(products(mixtures), [len(gram)])
    gram[:, faint] = gram[faint].T
    gram[np.ix_(faint, faint)] = np.tril(among) + np.tril(among, -1).T
    factor = _pivoted_cholesky(gram, EPSILON)[0]
    mixtures[:, faint] = 0
    factor[:, faint] = (factor[:, faint] - factor @ mixtures.T) @ triangle[resolved:, resolved:]
    return factor


def _pivoted_cholesky(gram: Array, least_share: float) -> tuple[Array, Array]:
    """The factor and its pivots, for as long as a column has this share outside those taken.

    SciPy's routine would wake a second pool of BLAS threads, which then fights ours for cores.
    """
    rows, order = np.zeros(gram.shape), np.arange(len(gram))
    rank = _eliminate(gram, least_share, rows, order, gram.diagonal().copy())
    return rows[order.argsort()].T, order[:rank]


@kernel
def _eliminate(gram: Array, least_share: float, rows: Array, order: Array, left: Array) -> int:
    """Fill in the lower triangle `rows` of the columns in pivoted `order`, and return the rank."""
    for rank in range(len(gram)):
        pivot, most = -1, least_share
        for a in range(rank, len(gram)):
            whole = gram[order[a], order[a]]
            if whole > 0 and left[order[a]] > most * whole:
                pivot, most = a, left[order[a]] / whole
        if pivot < 0:
            return rank
        order[rank], order[pivot] = order[pivot], order[rank]
        for b in range(rank):
            rows[rank, b], rows[pivot, b] = rows[pivot, b], rows[rank, b]
        rows[rank, rank] = length = math.sqrt(left[order[rank]])
        known = np.zeros(len(gram) - rank - 1)
        dot_rows(rows[rank + 1 :], rows[rank, :rank], known)
        for a in range(rank + 1, len(gram)):
            rows[a, rank] = (gram[order[rank], order[a]] - known[a - rank - 1]) / length
            left[order[a]] -= rows[a, rank] ** 2
    return len(gram)


def _levelled(factor: Array) -> Array:
    """The other columns, after the reflection and scaling that turn the first into ones."""
    first, count = factor[:, 0].copy(), len(factor)
    level = -math.copysign(math.sqrt(first @ first / count), first.sum())
    normal = first - level
    factor.T[:] -= np.outer(2 * product(factor.T, normal) / (normal @ normal), normal)
    return factor[:, 1:] / level
