"""The projection on a weighted simplex, from which every ball's projection is made."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel


@kernel
def _shrink(values: Array, weights: Array | None, total: float, out: Array) -> None:
    # Newton's method on the threshold, which rises to its root in a few passes and needs no sort.
    threshold, kept_before = -np.inf, values.size + 1
    while True:
        mass, slope, kept = 0.0, 0.0, 0
        for j in range(values.size):
            weight = 1.0 if weights is None else weights[j]
            above = values[j] > threshold * weight
            mass += above * weight * values[j]
            slope += above * weight * weight
            kept += above
        if kept == 0 or kept >= kept_before:
            break
        threshold, kept_before = (mass - total) / slope, kept
    for j in range(values.size):
        out[j] = max(values[j] - threshold * (1.0 if weights is None else weights[j]), 0.0)


def project_on_simplex(values: Array, total: float, weights: Array | None = None) -> Array:
    """max(values - t * weights, 0), with t such that its weighted sum is `total`; weights > 0."""
    shrunk = np.zeros(values.size)
    if total == 0:
        return shrunk
    _shrink(values, weights, total, shrunk)
    mass = shrunk.sum() if weights is None else shrunk @ weights
    if mass == 0:  # `total` is below the rounding error of the largest values, which share it
        ratios = values if weights is None else values / weights
        shrunk = (ratios == ratios.max()) * (1.0 if weights is None else weights)
        mass = shrunk.sum() if weights is None else shrunk @ weights
    shrunk *= total / mass  # subtracting t cancels digits when the values dwarf `total`
    return shrunk


def shrink_magnitudes(magnitudes: Array, radius: float, weights: Array | None = None) -> Array:
    """The projection of nonnegative values on the weighted l1 ball; the same array if inside."""
    norm = magnitudes.sum() if weights is None else magnitudes @ weights
    if norm <= radius:
        return magnitudes
    shrunk = project_on_simplex(magnitudes, radius, weights)
    # On the boundary, rounding can make the threshold negative, which would raise the zeros.
    return np.minimum(shrunk, magnitudes, out=shrunk)
