"""Formulas for the root-mean-square error of the fit, for Gaussian rows.

The linear one is the state evolution of Bayati and Montanari (2012), with a projection in place of
their threshold. The phase formulas are heuristic, and were checked by simulation.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import fdtr

from meanwidth.core.arrays import Array
from meanwidth.theory.denoising import Denoiser, Moments
from meanwidth.theory.estimate import Estimate
from meanwidth.theory.roots import crossing, fall_at

# The phase loss is up to three times as curved along x0 as across it. Moments are found at these
# two ratios and interpolated.
RADIAL_CURVATURES = (3.0, 2.0)
# Rounding must not decide a tie between N and the dimension of a subspace, nor leave a zero to
# divide by.
_ROUNDING = 1e-12
# The slope of the balance is taken over this share of the noise level, to span the grid's kinks.
_SPACING = 0.05
# The draw of A also moves a chosen radius, which adds this factor to the scatter in simulations.
_CHOICE_SCATTER = 1.5
# Means are taken over a grid of log-intensities with these ends and this spacing.
_LOG_INTENSITIES = (-80, 6, 0.2)


class ErrorLaw(NamedTuple):
    """The squared error as a scaled F variable, whose scale may itself be random.

    Least squares on p parameters, with m Gaussian rows to spare, has exactly the squared error
    sigma^2 chi2(p) / chi2(m + 1). Other fits are given the same law, with the p and m that match
    their own scatter.

    Attributes:
        scales: The errors that the fit would have without this scatter, all equally likely.
        parameters: The p of the law.
        spare: The m of the law.
    """

    scales: Array
    parameters: float
    spare: float

    @property
    def root_mean_square(self) -> float:
        return math.sqrt(np.mean(self.scales**2))

    def chance_below(self, limit: float) -> float:
        """Return the probability that one fit has an error of at most `limit`."""
        with np.errstate(divide="ignore", over="ignore"):
            ratios = (limit / self.scales) ** 2 * (1 + 1 / self.spare)
        return float(fdtr(self.parameters or 1, self.spare + 1, ratios).mean())


class Balance(NamedTuple):
    """The state at which the fit's error reproduces itself.

    Attributes:
        error: The root-mean-square error.
        freedom: The real parameters that the fit spends.
        margin: The measurements to spare. The error is sensitive to chance where they are few.
        law: How the errors of single fits scatter.
    """

    error: Estimate
    freedom: float
    margin: float
    law: ErrorLaw

    def with_scales(self, scales: Array) -> "Balance":
        """Return the balance of a fit whose error has one of these equally likely scales."""
        # The bound that damps the scatter of a fixed set is itself random here, and damps less.
        spare = min(self.law.spare, math.sqrt(self.law.spare * self.margin)) / _CHOICE_SCATTER
        law = self.law._replace(scales=scales, spare=spare)
        return self._replace(error=self.error.rescaled(law.root_mean_square), law=law)


def linear_error(denoiser: Denoiser, measurements: int, sigma: float) -> Balance | None:
    """Solve N tau^2 = sigma^2 + E h'F h for N real measurements, or return None."""
    ratio = _linear_ratio(denoiser, measurements, sigma)
    level = crossing(ratio, sigma / math.sqrt(measurements))
    return None if level == math.inf else balance_at(denoiser, level, measurements, sigma)


def balance_at(denoiser: Denoiser, level: float, measurements: int, sigma: float) -> Balance:
    """Return the state of the linear fit whose tau is `level`."""
    ratio = _linear_ratio(denoiser, measurements, sigma)
    return _balance(denoiser(level), ratio, level, measurements)


def _linear_ratio(denoiser: Denoiser, measurements: int, sigma: float) -> Callable[[float], float]:
    share = (1 + _ROUNDING) / measurements
    return lambda level: share * ((sigma / level) ** 2 + denoiser(level).misfit)


def _balance(
    moments: Moments, ratio: Callable[[float], float], level: float, measurements: int
) -> Balance:
    margin = measurements * max(fall_at(ratio, level, _SPACING), _ROUNDING) / 2
    error = level * math.sqrt(moments.error)
    # A sampling error in the moments moves tau as well, the more so the smaller the margin is.
    relative = math.sqrt(moments.variance) / (2 * moments.error) if moments.error else 0.0
    stderr = error * relative * (1 + moments.misfit / margin)
    # A chi-square on k degrees has the relative variance 2 / k. What the denoiser's error has
    # beyond that comes from a varying number of active parts, which varies the margin too.
    parameters = 2 * moments.error**2 / moments.scatter if moments.scatter else 1.0
    excess = max(moments.misfit / parameters - 1, 0)
    spare = margin / (1 + excess * (2 + moments.misfit / margin))
    # A bounded set keeps the error from growing in proportion to tau, which damps its scatter.
    response = min((measurements - margin) / moments.misfit, 1) if moments.misfit else 1
    law = ErrorLaw(np.array([error]), parameters, spare / max(response**2, _ROUNDING))
    return Balance(Estimate(error, stderr=stderr), moments.freedom, margin, law)


@cache
def _intensities(is_complex: bool) -> tuple[Array, Array]:
    """Return nodes and weights for means over W. The trapezoid rule in log W converges fast."""
    intensities = np.exp(np.arange(*_LOG_INTENSITIES))
    half_degrees = 1.0 if is_complex else 0.5
    odds = intensities**half_degrees * np.exp(-half_degrees * intensities)
    return intensities, odds / odds.sum()


def inverse_information(parameters: float, n: int, is_complex: bool = False) -> float:
    """Solve n E[c W / (1 + c W)] = parameters for c, where W is the intensity of a unit signal.

    It tends to parameters / n. Rows with small intensities say little, which makes it larger.
    """
    if parameters >= n:
        return math.inf
    intensities, odds = _intensities(is_complex)
    return crossing(
        lambda c: parameters / (n * float(odds @ (1 / (1 + 1 / (c * intensities))))),
        parameters / n,
    )


class PhaseError(NamedTuple):
    """A predicted error, and the noise over the level at which the signal's direction is lost."""

    error: float
    noise_share: float


def free_phase_error(d: float, n: int, sigma: float, norm: float, is_complex: bool) -> PhaseError:
    """Predict the error of phase recovery for a signal with d free entries.

    Up to sigma = norm^2 it is the error of the linearised problem. Beyond that, the fit is
    treated as the top eigenvector of a spiked random matrix.
    """
    # The direction of x0 is stiffer than the others, and so counts as less than a parameter.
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
    denoisers: Sequence[Denoiser], n: int, sigma: float, norm: float
) -> Balance | None:
    """Predict the error of phase recovery for a strong real signal in a convex set.

    There is one denoiser for each of `RADIAL_CURVATURES`.

    Near x0 the fit is least squares with row weights W, the intensities at unit norm. With c from
    its degrees of freedom and m_k = E W^k / (1 + c W)^2, each entry has curvature n (m_1 + c m_2)
    and the direction of x0 has n (m_2 + c m_3). An error of length a along x0 and e across it adds
    to the noise: tau^2 n (m_1 + c m_2)^2 = m_1 (sigma / 2 norm)^2 + m_2 e^2 + m_3 a^2.
    """
    quiet, (high, low) = sigma / (2 * norm), RADIAL_CURVATURES
    intensities, odds = _intensities(is_complex=False)

    def state(level: float) -> tuple[Moments, float]:
        first, second = (np.array(denoiser(level)) for denoiser in denoisers)
        moments = Moments(*first)
        if (c := inverse_information(max(moments.freedom, _ROUNDING), n)) == math.inf:
            return moments, math.inf
        m1, m2, m3 = (odds @ (intensities**k / (1 + c * intensities) ** 2) for k in (1, 2, 3))
        radial = (m2 + c * m3) / (m1 + c * m2)
        share = (high - radial) / (high - low)
        moments = Moments(*np.maximum(first + share * (second - first), 0))
        along = max(moments.misfit - moments.error, 0) / (radial - 1)
        noise = m1 * (quiet / level) ** 2 + m2 * (moments.error - along) + m3 * along
        return moments, noise / (n * (m1 + c * m2) ** 2)

    def ratio(level: float) -> float:
        return state(level)[1]

    level = crossing(ratio, quiet / math.sqrt(n))
    return None if level == math.inf else _balance(state(level)[0], ratio, level, n)
