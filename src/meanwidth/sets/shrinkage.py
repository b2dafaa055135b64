"""The projection on a weighted simplex, from which every ball's projection is made."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.jit import kernel


@kernel
def tally(
    values: Array, weights: Array | None, lengths: Array | None, threshold: float
) -> tuple[float, float, float]:
    """Sums for the cut of each value by the threshold times its weight and its step length.

    They are the weighted sum of the values that survive, the rate at which it is cut, and the
    energy in the others.
    """
    mass = slope = dropped = 0.0
    for j in range(values.size):
        weight = 1.0 if weights is None else weights[j]
        length = 1.0 if lengths is None else lengths[j]
        survives = values[j] > threshold * length * weight
        mass += survives * weight * values[j]
        slope += survives * weight * weight * length
        dropped += (not survives) * values[j] * values[j] / length
    return mass, slope, dropped


@kernel
def threshold_for(
    values: Array, weights: Array | None, lengths: Array | None, total: float, lowest: float
) -> float:
    """The threshold that leaves this weighted sum, or `lowest` if that is higher."""
    # Newton's steps rise to the root from below: no sort is needed.
    threshold = lowest
    while True:
        mass, slope, _ = tally(values, weights, lengths, threshold)
        if not slope or not (mass - total) / slope > threshold:
            return threshold
        threshold = (mass - total) / slope


@kernel
def _shrink(values: Array, weights: Array | None, threshold: float, out: Array) -> float:
    for j in range(values.size):
        out[j] = max(values[j] - threshold * (1.0 if weights is None else weights[j]), 0.0)
    # Apart from the loop that writes: there, the order of the sum would depend on addresses.
    mass = 0.0
    for j in range(out.size):
        mass += out[j] if weights is None else weights[j] * out[j]
    return mass


@kernel
def kept_shares(
    values: Array, weights: Array | None, lengths: Array | None, threshold: float
) -> Array:
    """The share of each nonnegative value that the cut leaves."""
    shares = np.empty(values.size)
    for j in range(values.size):
        cut = threshold * (1.0 if weights is None else weights[j])
        cut *= 1.0 if lengths is None else lengths[j]
        shares[j] = 1 - cut / values[j] if values[j] > cut else 0.0
    return shares


def project_on_simplex(
    values: Array, total: float, weights: Array | None = None, least_threshold: float = -np.inf
) -> Array:
    """max(values - t * weights, 0), with t such that its weighted sum is `total`; weights > 0."""
    if total == 0:
        return np.zeros(values.size)
    shrunk = np.empty(values.size)
    threshold = threshold_for(values, weights, None, total, least_threshold)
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
