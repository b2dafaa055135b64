"""The projection on a weighted simplex, from which every ball's projection is made."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel


@kernel
def _newton_step(
    values: Array, weights: Array | None, total: float, threshold: float
) -> tuple[float, int]:
    """The threshold that would be right if it kept the values that this one keeps; and how many."""
    mass, slope, kept = 0.0, 0.0, 0
    for j in range(values.size):
        weight = 1.0 if weights is None else weights[j]
        above = values[j] > threshold * weight
        mass += above * weight * values[j]
        slope += above * weight * weight
        kept += above
    return (mass - total) / slope if kept else -np.inf, kept


@kernel
def _threshold(values: Array, weights: Array | None, total: float) -> float:
    # Newton's steps rise to the root from below: no sort is needed.
    threshold, kept_before = -np.inf, values.size + 1
    while True:
        better, kept = _newton_step(values, weights, total, threshold)
        if kept == 0 or kept >= kept_before:
            return threshold
        threshold, kept_before = better, kept


@kernel
def _shrink(values: Array, weights: Array | None, threshold: float, out: Array) -> float:
    for j in range(values.size):
        out[j] = max(values[j] - threshold * (1.0 if weights is None else weights[j]), 0.0)
    # Apart from the loop that writes: there, the order of the sum would depend on addresses.
    mass = 0.0
    for j in range(out.size):
        mass += out[j] if weights is None else weights[j] * out[j]
    return mass


def project_on_simplex(
    values: Array, total: float, weights: Array | None = None, least_threshold: float = -np.inf
) -> Array:
    """max(values - t * weights, 0), with t such that its weighted sum is `total`; weights > 0."""
    if total == 0:
        return np.zeros(values.size)
    shrunk = np.empty(values.size)
    threshold = max(_threshold(values, weights, total), least_threshold)
    mass = _shrink(values, weights, threshold, shrunk)
    if mass == 0:  # `total` is below the rounding error of the largest values, which share it
        ratios = values if weights is None else values / weights
        shrunk = (ratios == ratios.max()) * (1.0 if weights is None else weights)
        mass = shrunk.sum() if weights is None else shrunk @ weights
    shrunk *= total / mass  # subtracting t cancels digits when the values dwarf `total`
    return shrunk


def shrink_magnitudes(magnitudes: Array, radius: float, weights: Array | None = None) -> Array:
    """The projection of nonnegative values on the weighted l1 ball; the same array if inside."""
    norm = magnitudes.sum() if weights is None else magnitudes @ weights
    # On the boundary, rounding can make the threshold negative, which would raise the zeros.
    return magnitudes if norm <= radius else project_on_simplex(magnitudes, radius, weights, 0.0)
