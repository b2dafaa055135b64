"""Formulas for the root-mean-square error of the fit, for Gaussian rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from meanwidth.theory.denoising import Denoiser
from meanwidth.theory.estimate import Estimate
from meanwidth.theory.roots import crossing

# The trapezoid rule in log W, which converges geometrically for these smooth integrands.
_LOG_INTENSITIES = np.arange(-80, 6, 0.2)


class Balance(NamedTuple):
    """The state at which the fit's error reproduces itself.

    Attributes:
        error: The root-mean-square error.
        freedom: The real parameters that the fit spends.
        margin: The measurements to spare. The error is sensitive to chance where they are few.
    """

    error: Estimate
    freedom: float
    margin: float


def linear_error(denoiser: Denoiser, measurements: int, sigma: float) -> Balance | None:
    """Solve N tau^2 = sigma^2 + E h'F h for N real measurements; None if no tau does."""

    def ratio(level: float) -> float:
        return ((sigma / level) ** 2 + denoiser(level).misfit) / measurements

    # Rounding must not decide a tie between N and the dimension of a subspace.
    return _balance(denoiser, lambda level: ratio(level) * (1 + 1e-12), sigma, measurements)


def _balance(
    denoiser: Denoiser, ratio: Callable[[float], float], noise: float, measurements: int
) -> Balance | None:
    level = crossing(ratio, noise / math.sqrt(measurements))
    if level == math.inf:
        return None
    moments = denoiser(level)
    margin = measurements * max(ratio(0.95 * level) - ratio(1.05 * level), 1e-12) / 0.2
    error = level * math.sqrt(moments.error)
    # A sampling error in the moments moves tau as well, the more so the smaller the margin is.
    relative = math.sqrt(moments.variance) / (2 * moments.error) if moments.error else 0.0
    stderr = error * relative * (1 + moments.misfit / margin)
    return Balance(Estimate(error, stderr=stderr), moments.freedom, margin)


def inverse_information(parameters: float, n: int, is_complex: bool = False) -> float:
    """The c with n E[c W / (1 + c W)] = parameters, W being the intensity of a unit signal.

    It tends to parameters / n. Rows with small intensities say little, which makes it larger.
    """
    if parameters >= n:
        return math.inf
    intensities = np.exp(_LOG_INTENSITIES)
    half_degrees = 1.0 if is_complex else 0.5
    odds = intensities**half_degrees * np.exp(-half_degrees * intensities)
    odds /= odds.sum()
    return crossing(
        lambda c: parameters / (n * float(odds @ (1 / (1 + 1 / (c * intensities))))),
        parameters / n,
    )


class PhaseError(NamedTuple):
    """A predicted error, and the noise over the level at which the signal's direction is lost."""

    error: float
    noise_share: float


def free_phase_error(d: float, n: int, sigma: float, norm: float, is_complex: bool) -> PhaseError:
    """For a signal with d free entries.

    Up to sigma = norm^2 it is the error of the linearised problem. Beyond that, the fit is
    treated as the top eigenvector of a spiked random matrix.
    """
    c = inverse_information(2 * d - 7 / 4 if is_complex else d - 2 / 3, n, is_complex)
    spike = norm**2 if is_complex else 2 * norm**2
    noise = sigma * math.sqrt(c / 2 if is_complex else c)
    share = noise / spike if spike else math.inf
    if sigma <= norm**2:
        return PhaseError(norm * share, share)
    eigenvalue, overlap = 2 * noise, 0.0
    if share < 1:
        eigenvalue, overlap = spike + noise * share, math.sqrt(1 - share**2)
    fitted = (norm**2 + eigenvalue) / (2 if is_complex else 3)
    return PhaseError(math.sqrt(fitted + norm**2 - 2 * norm * math.sqrt(fitted) * overlap), share)


def constrained_phase_error(
    denoiser: Denoiser, n: int, sigma: float, norm: float
) -> Balance | None:
    """For a strong real signal in a convex set.

    Solve tau^2 = sigma^2 c(k) / (4 norm^2 k), where k = E h'F h / tau^2 counts the parameters.
    """
    quiet = sigma / (2 * norm)

    def ratio(level: float) -> float:
        used = max(denoiser(level).misfit, 1e-9)
        return (quiet / level) ** 2 * inverse_information(used, n) / used

    return _balance(denoiser, ratio, quiet, n)
