"""Random ensembles of measurements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array

Entries = Callable[[Generator, tuple[int, int]], Array]

_LIGHT_TAILED: dict[str, Entries] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: np.copysign(1.0, rng.random(shape) - 0.5),
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
    "laplace": lambda rng, shape: rng.laplace(0, math.sqrt(0.5), shape),
}
# A covariance that was rounded to single precision, or to text, is this far from symmetric.
_ASYMMETRY = 1e-6
NAMES = (*_LIGHT_TAILED, "student:DEGREES", "correlated:RHO")


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A way to draw A, and what the theory may assume of its rows.

    Attributes:
        draw: (n, rng) -> A.
        gaussian: Whether the rows are independent and Gaussian.
        universal: Whether linear fits behave as they do with Gaussian rows.
        factor: The F for which the rows are white ones times F; None if they are isotropic.
    """

    name: str
    draw: Callable[[int, Generator], Any]
    gaussian: bool = False
    universal: bool = False
    factor: Array | None = None


def as_ensemble(design: Any, d: int, is_complex: bool = False) -> Ensemble:
    """The ensemble for a name, a covariance matrix E[A'A] / n, or a function (n, rng) -> A."""
    if isinstance(design, Ensemble):
        return design
    if hasattr(design, "matvec"):
        raise TypeError("design must draw a matrix: pass a function (n, rng) -> A, not one A")
    if callable(design):
        return Ensemble(getattr(design, "__name__", "custom"), design)
    if not isinstance(design, str):
        return _correlated("covariance", design, d, is_complex)
    if design in _LIGHT_TAILED:
        draw = partial(_independent, _LIGHT_TAILED[design], d, is_complex)
        return Ensemble(design, draw, gaussian=design == "gaussian", universal=True)
    family = design.partition(":")[0]
    if family == "student":
        entries = partial(_student, _parameter(design, 2, math.inf, default="3"))
        return Ensemble(design, partial(_independent, entries, d, is_complex))
    if family == "correlated":
        lags = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
        return _correlated(design, _parameter(design, -1, 1) ** lags, d, is_complex)
    raise ValueError(
        f"design must be one of {', '.join(NAMES)}, a covariance matrix or a function "
        f"(n, rng) -> A, not {design!r}"
    )


def standard_noise(rng: Generator, n: int, is_complex: bool) -> Array:
    """n independent Gaussians with E|g|^2 = 1."""
    return _independent(_LIGHT_TAILED["gaussian"], 1, is_complex, n, rng).ravel()


def _independent(entries: Entries, d: int, is_complex: bool, n: int, rng: Generator) -> Array:
    """Filled row by row, so that with one seed a taller matrix extends a shorter one."""
    if not is_complex:
        return entries(rng, (n, d))
    parts = entries(rng, (n, 2 * d))
    parts *= math.sqrt(0.5)
    return parts.view(complex)


def _student(degrees: float, rng: Generator, shape: tuple[int, int]) -> Array:
    return rng.standard_t(degrees, shape) * math.sqrt(1 - 2 / degrees)


def _parameter(design: str, low: float, high: float, default: str = "") -> float:
    try:
        value = float(design.partition(":")[2] or default)
    except ValueError:
        value = math.nan
    if not low < value < high:
        raise ValueError(f"design {design!r} needs a number in ({low}, {high}) after its colon")
    return value


def _correlated(name: str, value: Any, d: int, is_complex: bool) -> Ensemble:
    covariance = validation.finite_array("design", value, real=not is_complex)
    if covariance.shape != (d, d):
        raise ValueError(
            f"design, as an array, is the covariance of the rows and must have shape {(d, d)}, "
            f"not {covariance.shape}; for a matrix of your own pass a function (n, rng) -> A"
        )
    if np.abs(covariance - covariance.conj().T).max() > _ASYMMETRY * np.abs(covariance).max():
        raise ValueError("design, as a covariance matrix, must be symmetric")
    try:
        factor = np.linalg.cholesky(covariance, upper=True)
    except np.linalg.LinAlgError:
        raise ValueError("design, as a covariance matrix, must be positive definite") from None
    white = as_ensemble("gaussian", d, is_complex).draw
    return Ensemble(
        name, lambda n, rng: white(n, rng) @ factor, gaussian=True, universal=True, factor=factor
    )
