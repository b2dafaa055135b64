"""An estimate of each entry that is free of shrinkage, with its standard error."""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, blocks, squared_norm
from meanwidth.recovery.doubts.error.curvature import UNMEASURED, gram_factor
from meanwidth.recovery.doubts.error.local import LocalModel

# The free columns may hold this many entries, unless A is dense and so holds more itself. An
# operator is asked for at most the second number of them.
_MOST_ENTRIES, _MOST_COLUMNS = 2**24, 512
# Selection favours some draws of the noise, and more so for the entries that it leaves out. These
# factors on the standard errors of free and held entries restore the coverage in simulations.
_KEPT, _LEFT_OUT = 1.25, 1.5


class Debiased(NamedTuple):
    """Estimates in unit coordinates, with a row for each entry and a column for each real part.

    Attributes:
        spreads: The variance of each estimate, for noise of variance 1.
        spare: The equations less the free parameters.
        noise: The variance that is left by the strong entries alone. Weak ones may have been
            selected because they fit the noise.
    """

    centres: Array
    spreads: Array
    spare: int
    noise: float


def debiased(local: LocalModel) -> Debiased | None:
    """Each entry's least-squares estimate beside the free entries, or None if that is too dear.

    With every entry free, this is classical regression. For an l1 ball it is a debiased lasso that
    allows for the degrees of freedom, which Bellec and Zhang (2022) show to be necessary.
    """
    problem, free, parts = local.problem, local.free, local.parts
    if free is None or (spare := local.equations - free.size * parts) < 0:
        return None
    if (not problem.design.dense and free.size * parts**2 * problem.y.size > _MOST_ENTRIES) or (
        not local.has_columns and free.size > _MOST_COLUMNS
    ):
        return None
    columns = local.columns(free)
    root, residual = np.linalg.inv(gram_factor(columns, UNMEASURED)), np.zeros(columns.shape[1])
    residual[: problem.y.view(float).size] = local.point.residual.view(float)
    basis = root @ columns
    explained = basis @ residual
    left = residual - explained @ basis

    centres = (local.x * local.scales).view(float).reshape(-1, parts)
    spreads = np.zeros(centres.shape)
    centres[free] += (explained @ root).reshape(-1, parts)
    spreads[free] = (root * root).sum(axis=0).reshape(-1, parts)
    held = np.setdiff1d(local.movable, free)
    spreads[held] = 1 / _outside_span(local, held, basis).reshape(-1, parts)
    gains = local.back_projected(left[: problem.y.view(float).size])
    centres[held] += gains[held].view(float).reshape(-1, parts) * spreads[held]

    loss, count = squared_norm(left), max(spare, 1)
    if held.size and not local.within.bounds:
        values, bar = centres[free].ravel(), 2 * math.log(problem.d) * local.misfit / count
        weak = values**2 < bar * spreads[free].ravel()
        loss += squared_norm(np.linalg.qr(root[:, weak])[0].T @ np.linalg.solve(root.T, values))
        count += int(weak.sum())
    if held.size:
        spreads[free] *= _KEPT**2
        spreads[held] *= _LEFT_OUT**2
    return Debiased(centres, spreads, spare, loss / count)


def _outside_span(local: LocalModel, held: Array, basis: Array) -> Array:
    """The squared norm of each held column outside the span; a typical one for a large operator."""
    shares = np.full((held.size, local.parts), 1 - len(basis) / local.equations)
    for block in blocks(held.size * local.has_columns, basis.shape[1] * local.parts):
        columns = local.columns(held[block])
        outside = (columns * columns).sum(axis=1) - ((columns @ basis.T) ** 2).sum(axis=1)
        shares[block] = outside.reshape(-1, local.parts)
    return np.maximum(shares, UNMEASURED)
