"""Expectation propagation for y = A x + noise, by Minka (2001).

The prior of each entry is replaced by a Gaussian, its site. With the other sites and the data, a
Gaussian step gives each entry an estimate r with an error variance v, its cavity. The true prior
turns (r, v) into a posterior, and the site is refitted to match that mean and variance.
"""

import math
from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.solvers.priors import Posterior
from meanwidth.solvers.spectrum import Spectrum

# These are the first and the least noise variance, as shares of the mean square of y.
_FIRST_NOISE, _LEAST_NOISE = 1e-2, 1e-9
# Separate variances stay between these multiples of the power of a nonzero entry.
_TINY, _WIDEST = 1e-12, 3
# A prior that passed on all of the error variance would ask for an infinitely wide site.
_MOST_PASSED = 0.95
# An error variance this many times that of x = 0 shows a divergence.
_DIVERGED = 10


class Prior(Protocol):
    """What is believed of the entries of x. It may learn from each use."""

    @property
    def power(self) -> float:
        """The mean square of a nonzero entry."""

    def posterior(self, observed: Array, noise_variance: Array | float) -> Posterior:
        """The posterior of x, given x plus Gaussian noise of this variance."""


class SharedVariance:
    """One variance for all the sites, so that a step takes two products.

    This is vector approximate message passing, by Rangan, Schniter and Fletcher (2019), for the
    matrix B = A diag(scales). `spectrum` is that of B B'. Without it the columns of B must have
    unit norm, and the eigenvalues are taken as equal, as for rows of an orthogonal transform.
    """

    damping = 0.8

    def __init__(self, problem: Problem, scales: Array, spectrum: Spectrum | None) -> None:
        self._problem, self._scales, self._spectrum = problem, scales, spectrum
        self._level = problem.null_loss / problem.n
        self.variance, self.noise = problem.null_loss / problem.d, _FIRST_NOISE * self._level

    def cavity(self, mean: Array, power: float) -> tuple[Array, float] | None:
        problem, spectrum, least_noise = self._problem, self._spectrum, _LEAST_NOISE * self._level
        residual = problem.y - problem.forward(self._scales * mean)
        if spectrum is None:
            error = max(squared_norm(residual) / problem.n, least_noise)
            observed = mean + self._scales * problem.adjoint(residual)
            return (observed, error) if error <= _DIVERGED * self._level else None
        precisions = 1 / (self.variance * spectrum.values + self.noise)
        weighted = precisions * spectrum.rotate(residual)
        precision = float(spectrum.values @ precisions) / problem.d
        score = self._scales * problem.adjoint(spectrum.unrotate(weighted))
        self.noise = max(self.noise * squared_norm(weighted) / precisions.sum(), least_noise)
        return mean + score / precision, 1 / precision - self.variance

    def refit(self, spread: Array, error: float, power: float) -> float:
        passed = min(max(float(spread.mean()) / error, _TINY), _MOST_PASSED)
        matched, deviation = error * passed / (1 - passed), math.sqrt(self.variance)
        self.variance = (deviation + self.damping * (math.sqrt(matched) - deviation)) ** 2
        return matched


class SeparateVariances:
    """A variance for each site, which copes with correlated columns. A step costs rows^2 * d.

    `matrix` and `y` are the problem's own, perhaps with scaled columns or rotated rows. The first
    `variance` and `noise` suit unit columns, and a caller that knows better may replace them.
    """

    damping = 0.5

    def __init__(self, problem: Problem, matrix: Array, y: Array) -> None:
        self._matrix, self._y, self._level = matrix, y, problem.null_loss / problem.n
        self.variance = np.full(problem.d, problem.null_loss / problem.d)
        self.noise = _FIRST_NOISE * self._level

    def cavity(self, mean: Array, power: float) -> tuple[Array, Array] | None:
        matrix = self._matrix
        weighted = matrix * np.sqrt(self.variance)
        covariance = weighted @ weighted.conj().T + self.noise * np.eye(len(matrix))
        try:
            whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        except np.linalg.LinAlgError:  # The sites have grown until the noise is lost in rounding.
            return None
        white, residual = whitening @ matrix, whitening @ (self._y - matrix @ mean)
        precisions = np.einsum("ij,ij->j", white.conj(), white).real + _TINY / power
        excess = squared_norm(residual.conj() @ whitening) / squared_norm(whitening)
        self.noise = max(self.noise * math.sqrt(excess), _LEAST_NOISE * self._level)
        observed = mean + (residual.conj() @ white).conj() / precisions
        return observed, np.maximum(1 / precisions - self.variance, _TINY * power)

    def refit(self, spread: Array, error: Array, power: float) -> Array:
        # A posterior that is wider than its cavity would ask for a negative variance.
        gained = 1 / np.maximum(spread, _TINY**2 * power) - 1 / error
        matched = 1 / np.maximum(gained, 1 / (_WIDEST * power))
        self.variance = self.variance + self.damping * (matched - self.variance)
        return matched


GaussianStep: TypeAlias = SharedVariance | SeparateVariances
"""The sites, and the noise level, which is learnt as well.

`cavity` gives r and v, or None after a divergence. `refit` gives the variance that matches a
posterior's spread, and moves the sites the share `damping` of the way to it.
"""


def propagate(step: GaussianStep, prior: Prior, mean: Array) -> Iterator[Posterior]:
    """Yield the posterior after each round, from sites with this mean, unless it diverges."""
    while (cavity := step.cavity(mean, prior.power)) is not None:
        error: Any = cavity[1]
        yield (posterior := prior.posterior(cavity[0], error))
        x, matched = posterior.mean, step.refit(posterior.variance, error, prior.power)
        mean = mean + step.damping * (x + matched / error * (x - cavity[0]) - mean)
