"""`simulate`: measurements of a known signal."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.memory import require_memory
from meanwidth.designs import as_design
from meanwidth.designs.ensembles import as_ensemble
from meanwidth.models import Likelihood, as_likelihood
from meanwidth.theory.arguments import LARGEST_N, count, seeded

# An operator that works by FFT leaves a mean of zero this far below it, relative to the largest.
_ROUNDING = 1e-9


def simulate(
    x0: ArrayLike,
    *,
    n: int,
    sigma: float | None = None,
    model: Any = "linear",
    noise: str | None = None,
    design: Any = "gaussian",
    seed: int | np.random.Generator = 0,
) -> tuple[Any, Array]:
    """Draw a matrix A, and the measurements y of x0 that the model and its noise give.

    Args:
        x0: The signal, flattened row by row. A complex one is measured by complex rows.
        n: The number of measurements.
        sigma: The noise level. Gaussian noise has this deviation, which is 0 by default, and is
            complex where the mean is. Poisson noise has the variance sigma^2 * mean, and gives
            plain counts by default. The logistic model takes no sigma.
        model: As in `recover`.
        noise: As in `recover`. For "robust" the noise is Gaussian, without outliers.
        design: "gaussian", "rademacher", "uniform", "laplace" or "student:DEGREES" for
            independent entries of unit variance. "binary:SHARE" for entries that are 1 with this
            probability and otherwise 0. "correlated:RHO" for Gaussian rows whose entries i and j
            have the correlation RHO^|i - j|. A covariance matrix, which may be singular, for
            Gaussian rows. A pilot matrix, for Gaussian rows with second moments like its own. Or
            a function (n, rng) -> A that returns anything `recover` takes.
        seed: A whole number, or a generator to draw from. A and the noise have separate streams,
            so with a built-in design a larger n adds measurements to those of a smaller one.

    Example:
        >>> A, y = simulate([1.0, 0.0, -2.0], n=5)
        >>> A.shape, bool(np.allclose(y, A[:, 0] - 2 * A[:, 2]))
        ((5, 3), True)
    """
    signal = validation.finite_array("x0", x0).ravel()
    n = count("n", n, 1, LARGEST_N)
    likelihood = as_likelihood(model, noise)
    sigma = noise_level(likelihood, sigma)
    if signal.dtype.kind == "c" and not (likelihood.squared or likelihood.model.phaseless):
        raise ValueError("x0 is complex, but this model and noise need real values of A x0")
    ensemble = as_ensemble(design, signal.size, signal.dtype.kind == "c")
    rows_rng, noise_rng = (seed if isinstance(seed, np.random.Generator) else seeded(seed)).spawn(2)

    columns = 1 if ensemble.is_own else signal.size
    require_memory(f"Simulating {n:,} measurements", n * columns * signal.itemsize, "Lower n.")
    A = ensemble.draw(n, rows_rng)
    drawn = as_design(A)
    if drawn.shape != (n, signal.size):
        raise ValueError(
            f"design returned a matrix of shape {drawn.shape}, but n and x0 call for "
            f"{(n, signal.size)}"
        )
    z = drawn.forward(signal)
    source = likelihood(np.zeros(n), sigma=sigma)
    if not np.isfinite(mean := source.mean(z)).all():
        raise ValueError("design and x0 give measurements that are NaN or infinite")
    if noise == "poisson" and (np.iscomplexobj(mean) or mean.min() < -_ROUNDING * mean.max()):
        raise ValueError(
            "Poisson counts need a mean A x0 that is real and never negative. Use a nonnegative "
            "x0 with a nonnegative design, such as 'binary', or use model='loglinear'"
        )
    return A, source.draw(z, noise_rng).reshape(drawn.measurement_shape)


def noise_level(likelihood: type[Likelihood], sigma: Any) -> float | None:
    """Check sigma. Gaussian noise has 0 by default, and any other has a level of its own."""
    if sigma is None:
        return 0.0 if likelihood.squared else None
    sigma = validation.number("sigma", sigma)
    if can_be_fitted(likelihood, outcomes := np.array([0.0, 1.0])):
        likelihood.check(outcomes, sigma)  # This refuses a sigma that has no meaning.
    return float(sigma)


def can_be_fitted(likelihood: type[Likelihood], y: Array) -> bool:
    """Return whether `recover` accepts these measurements. It refuses a single class, say."""
    try:
        likelihood.check(y, None)
    except ValueError:
        return False
    return True
