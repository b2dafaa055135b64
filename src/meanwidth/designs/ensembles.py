"""Random ensembles of measurements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from meanwidth.core import frames, validation
from meanwidth.core.arrays import EPSILON, Array, reciprocal
from meanwidth.core.encoding import Encoding
from meanwidth.core.memory import require_memory

Entries = Callable[[Generator, tuple[int, int]], Array]

_LIGHT_TAILED: dict[str, Entries] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: np.copysign(1.0, rng.random(shape) - 0.5),
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
    "laplace": lambda rng, shape: rng.laplace(0, math.sqrt(0.5), shape),
}
# A matrix that was rounded to single precision is this far from symmetric, or from singular.
_ROUNDED = 1e-6
# A singular covariance that was saved with few digits has eigenvalues this far below zero.
_ROUNDED_EIGENVALUE = 1e-3
# Building and factoring a covariance takes this many bytes for each of its entries.
_COVARIANCE_BYTES = 32
NAMES = (*_LIGHT_TAILED, "student:DEGREES", "binary:SHARE", "correlated:RHO")


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A way to draw A, and what the theory may assume of its rows.

    Attributes:
        draw: A function (n, rng) -> A.
        gaussian: Whether the rows are independent and Gaussian, with a regular covariance.
        universal: Whether linear fits behave as they do with such rows.
        factor: The F for which the rows are white ones times F, or None if they are white.
        is_own: Whether `draw` is the user's function, whose A need not be dense.
        notes: What a prediction for these rows should tell its reader.
    """

    name: str
    draw: Callable[[int, Generator], Any]
    gaussian: bool = False
    universal: bool = False
    factor: Array | None = None
    is_own: bool = False
    notes: tuple[str, ...] = ()


def as_ensemble(design: Any, d: int, is_complex: bool = False) -> Ensemble:
    """Return the ensemble for a name, a covariance, a pilot matrix or a function (n, rng) -> A."""
    if isinstance(design, Ensemble):
        return design
    if hasattr(design, "matvec"):
        raise TypeError("design must draw a matrix: pass a function (n, rng) -> A, not one A")
    if callable(design):
        return Ensemble(getattr(design, "__name__", "custom"), design, is_own=True)
    if not isinstance(design, str):
        return _from_array(design, d, is_complex)
    if design in _LIGHT_TAILED:
        draw = partial(_independent, _LIGHT_TAILED[design], d, is_complex)
        return Ensemble(design, draw, gaussian=design == "gaussian", universal=True)
    family = design.partition(":")[0]
    if family == "student":
        entries = partial(_student, _parameter(design, 2, math.inf, default="3"))
        return Ensemble(design, partial(_independent, entries, d, is_complex))
    if family == "binary":
        entries = partial(_binary, _parameter(design, 0, 1, default="0.5"))
        return Ensemble(design, partial(_independent, entries, d, False))
    if family == "correlated":
        require_memory(f"design {design!r}", _COVARIANCE_BYTES * d**2, "Use a smaller signal.")
        lags = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
        return _correlated(design, _parameter(design, -1, 1) ** lags, d, is_complex)
    raise ValueError(
        f"design must be one of {', '.join(NAMES)}, a covariance matrix, a pilot matrix or a "
        f"function (n, rng) -> A, not {design!r}"
    )


def names_a_file(design: str) -> bool:
    """Return whether this text is a file, such as "pilot.mat:A", and not an ensemble's name."""
    return "." in design and design.partition(":")[0] not in ("student", "binary", "correlated")


def _independent(entries: Entries, d: int, is_complex: bool, n: int, rng: Generator) -> Array:
    """Fill the matrix row by row, so that with one seed a taller matrix extends a shorter one."""
    if not is_complex:
        return entries(rng, (n, d))
    parts = entries(rng, (n, 2 * d))
    parts *= math.sqrt(0.5)
    return parts.view(complex)


def _student(degrees: float, rng: Generator, shape: tuple[int, int]) -> Array:
    return rng.standard_t(degrees, shape) * math.sqrt(1 - 2 / degrees)


def _binary(share: float, rng: Generator, shape: tuple[int, int]) -> Array:
    return (rng.random(shape) < share).astype(float)


def _parameter(design: str, low: float, high: float, default: str = "") -> float:
    try:
        value = float(design.partition(":")[2] or default)
    except ValueError:
        value = math.nan
    if not low < value < high:
        raise ValueError(f"design {design!r} needs a number in ({low}, {high}) after its colon")
    return value


def _from_array(value: Any, d: int, is_complex: bool) -> Ensemble:
    """Take a square array that looks like a covariance as one, and any other as a pilot matrix."""
    if encoding := Encoding.of(value := frames.in_memory(value), intercept=False):
        value = encoding.apply(value)
    array = validation.finite_array("design", value, real=not is_complex)
    if array.ndim != 2 or array.shape[1] != d:
        raise ValueError(
            f"design, as an array, is a covariance of shape {(d, d)} or a pilot matrix with {d} "
            f"columns, but its shape is {array.shape}"
        )
    if not array.any():
        raise ValueError("design is all zero, so it measures nothing")
    if len(array) == d:
        is_symmetric = np.abs(array - array.conj().T).max() <= _ROUNDED * np.abs(array).max()
        if is_symmetric:
            return _correlated("covariance", array, d, is_complex)
        deviations = np.sqrt(np.maximum(array.diagonal().real, 0))
        if (np.abs(array) <= (1 + _ROUNDED) * np.outer(deviations, deviations)).all():
            raise ValueError("design looks like a covariance matrix, but it is not symmetric")
    return _like_pilot(array, is_complex)


def _correlated(name: str, covariance: Array, d: int, is_complex: bool) -> Ensemble:
    """Return Gaussian rows with this covariance, which may be singular."""
    # Rank and sign are judged at unit variance, so that the units of a column do not matter.
    scales = np.sqrt(np.abs(covariance.diagonal()))
    units = np.where(scales > 0, scales, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
    if values[0] < -_ROUNDED_EIGENVALUE * values[-1]:
        raise ValueError("design, as a covariance matrix, must be positive semidefinite")
    # Negative eigenvalues show how far rounding has moved those that should be zero.
    kept = values > max(d * EPSILON * values[-1], -2 * values[0])
    if not kept.all():
        factor = (vectors[:, kept] * np.sqrt(values[kept])).conj().T * scales
        note = (
            f"The rows stay within {len(factor)} of the {d} directions, however many there are. If "
            "that is only because the covariance comes from few rows, pass those rows instead."
        )
        return Ensemble(name, partial(_mixed, factor, None, is_complex), notes=(note,))
    factor = np.linalg.cholesky(covariance, upper=True)
    draw = partial(_mixed, factor, None, is_complex)
    return Ensemble(name, draw, gaussian=True, universal=True, factor=factor)


def _like_pilot(pilot: Array, is_complex: bool) -> Ensemble:
    """Return Gaussian rows with the second moments of the rows that the pilot is a sample of.

    A pilot with fewer rows than columns spans few directions, and further rows would leave that
    span. The mean squared distance of a pilot row from the span of the others says by how much.
    That energy is spread evenly over the columns, and taken back from the pilot's own directions.
    """
    (rows, d), name = pilot.shape, f"pilot of {len(pilot)} rows"
    scales = np.linalg.norm(pilot, axis=0) / math.sqrt(rows)
    _, values, vectors = np.linalg.svd(pilot * reciprocal(scales), full_matrices=False)
    kept = values > _ROUNDED * values[0]
    squares, vectors = values[kept] ** 2, vectors[kept]
    rank, measured = squares.size, np.count_nonzero(scales)
    # Centring costs one rank. Any further loss comes from dependent columns, which stay dependent.
    if rank == measured or rank < len(np.unique(pilot, axis=0)) - 1:
        if rows >= d:
            return _correlated(name, pilot.conj().T @ pilot / rows, d, is_complex)
        return Ensemble(name, partial(_mixed, pilot / math.sqrt(rows), None, is_complex))
    # The mean squared distance is the harmonic mean of the squared singular values.
    unseen = rank / np.sum(1 / squares) / (measured - rank)
    seen = np.maximum(squares / rows - unseen * measured / rank, 0)
    seen *= measured * max(1 - unseen, 0) / (seen.sum() or 1)
    scales = _steadied(scales, pilot)
    factor = np.sqrt(seen)[:, None] * vectors * scales
    floor = math.sqrt(min(unseen, 1)) * scales
    note = "A pilot with fewer rows than columns gives the error only to a factor of about 2."
    return Ensemble(name, partial(_mixed, factor, floor, is_complex), notes=(note,))


def _steadied(scales: Array, pilot: Array) -> Array:
    """Pull the scales of the columns together, as far as few rows could have set them apart."""
    used = scales > 0
    logs = np.log(scales[used])
    by_chance = np.var(np.abs(pilot[:, used] / scales[used]) ** 2) / (4 * len(pilot))
    pull = min(by_chance / logs.var(), 1) if logs.var() else 0
    factors = np.ones(scales.size)
    factors[used] = np.exp(pull * (logs.mean() - logs))
    return scales * factors * math.sqrt(np.mean(factors[used] ** -2))


def _mixed(factor: Array, floor: Array | None, is_complex: bool, n: int, rng: Generator) -> Array:
    """Draw white rows times `factor`, plus independent entries with the deviations `floor`."""
    rank, width = len(factor), len(factor) + (0 if floor is None else floor.size)
    white = _independent(_LIGHT_TAILED["gaussian"], width, is_complex, n, rng)
    rows = white[:, :rank] @ factor
    return rows if floor is None else rows + white[:, rank:] * floor
