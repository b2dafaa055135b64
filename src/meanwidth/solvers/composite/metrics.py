"""Cheap stand-ins for A'A, found by probing it. A poor one costs steps, but not accuracy."""

from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.sets.splitting import frequencies

# A'A is circulant if the probe's frequencies keep their phases to this accuracy.
_CIRCULANT = 1e-4
# No curvature is taken to be less than this share of the largest.
_FLOOR = 1e-9
# A filter reverses less than this share of a probe's energy. It is worth undoing if its gains
# are so uneven that their squared mean is below the second share of their mean square.
_REVERSED, _UNEVEN = 0.01, 0.4
# Above this share, gains that have been averaged with their neighbours count as equal.
_EVEN = 0.7
# The moments of the gains meet the Cauchy-Schwarz inequality this closely if all but zeros agree.
_SELECTS = 0.9
# Neighbouring frequencies, and neighbouring entries of x, are averaged over windows of these sides.
_FREQUENCY_WINDOW, _IMAGE_WINDOW, _LINE_WINDOW = 5, 7, 999
# Two probes leave the logarithm of a squared column norm with a variance of at most 1.7. Beyond
# this variance, neighbouring columns truly differ.
_SCATTER = 3.0


class Spectrum(NamedTuple):
    """The gain of A'A at each frequency of the cosine or, if `periodic`, the Fourier basis.

    Attributes:
        mean: The mean of the diagonal of A'A.
        is_filter: Whether these gains describe A'A well, and much better than one number would.
        is_flat: Whether A favours no band of frequencies, as a random matrix does not.
    """

    gains: Array
    periodic: bool
    mean: float
    is_filter: bool
    is_flat: bool


def _signs(size: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).choice([-1.0, 1.0], size)


def _smoothed(values: Array, shape: tuple[int, ...], window: int) -> Array:
    from scipy.ndimage import uniform_filter

    return uniform_filter(values.reshape(shape), window).ravel()


def spectrum(problem: Problem, shape: tuple[int, ...]) -> Spectrum:
    """This takes two products, with a probe that holds every frequency at unit strength."""
    signs, (cosines, signal) = _signs(problem.d), frequencies(shape, False, problem.is_complex)
    probe = problem.in_field(signal(signs))
    echo = problem.adjoint(problem.forward(probe))
    fourier = frequencies(shape, True, True)[0]
    with np.errstate(all="ignore"):
        gains = fourier(echo) / fourier(probe)
    periodic = bool(squared_norm(gains.imag) < _CIRCULANT**2 * squared_norm(gains))
    gains = gains if periodic else cosines(echo) * signs
    energy, mean = squared_modulus(gains), float(gains.real.mean())
    is_filter = energy[gains.real < 0].sum() < _REVERSED * energy.sum()
    is_filter = is_filter and mean**2 < _UNEVEN * energy.mean()
    smooth = _smoothed(energy, shape, _FREQUENCY_WINDOW)
    is_flat = not is_filter and np.sqrt(smooth.clip(0)).mean() ** 2 >= _EVEN * energy.mean()
    if not periodic:
        energy = np.full(problem.d, energy.mean()) if is_flat else np.maximum(energy, smooth)
    sizes = np.sqrt(energy)
    # Gains that are either zero or equal only select frequencies, which leaves nothing to undo.
    is_filter = is_filter and energy.sum() ** 2 < _SELECTS * sizes.sum() * (sizes * energy).sum()
    sizes += _FLOOR * (sizes.max() or 1.0)
    return Spectrum(sizes, periodic, mean, bool(is_filter), bool(is_flat))


def column_scales(problem: Problem) -> Array:
    """A diagonal metric with a mean near 1. It takes two products, unless columns are uneven."""
    shape, rows = problem.design.signal_shape, problem.y.size
    squares = sum(squared_modulus(problem.adjoint(_signs(rows, seed))) for seed in range(2))
    window = _IMAGE_WINDOW if len(shape) > 1 else _LINE_WINDOW
    smooth = _smoothed(np.asarray(squares), shape, window)
    if not (seen := (squares > 0) & (smooth > 0)).any():
        return np.ones(problem.d)
    if np.log(np.extract(seen, squares) / smooth[seen]).var() > _SCATTER:
        norms = problem.design.squared_column_norms
        return norms / norms.mean() + _FLOOR
    # The square root hedges between no scaling, which suits coherent columns, and all of it.
    return np.sqrt(smooth / smooth.mean() + 0.01)
