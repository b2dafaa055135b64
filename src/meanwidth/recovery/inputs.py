"""The user's arrays, checked against the shape of A."""

from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.designs import Design
from meanwidth.models import PHASE, Model


def per_measurement(name: str, value: Any, design: Design, *, real: bool = False) -> Array:
    """`value` as a flat finite array with one entry for each row of A."""
    array = validation.finite_array(name, value, real=real)
    rows, d = design.shape
    if array.shape == design.measurement_shape or _is_vector(array, rows):
        return array.ravel()
    hint = ""
    if _is_vector(array, d):
        hint = "; is A transposed?"
    elif name == "y" and array.ndim == 2 and len(array) == rows:
        hint = "; recover_many takes several columns"
    raise ValueError(
        f"{name} has shape {array.shape}, but A ({rows} x {d}) makes measurements of shape "
        f"{design.measurement_shape}{hint}"
    )


def measurements(y: Any, design: Design, model: Model) -> Array:
    checked = per_measurement("y", y, design)
    if model is PHASE and checked.dtype.kind == "c":
        if checked.imag.any():
            raise TypeError("y is complex, but the phase model takes real intensities |Ax|^2")
        return checked.real.copy()
    return checked


def sample_weights(value: Any, design: Design) -> Array | None:
    if value is None:
        return None
    weights = per_measurement("sample_weight", value, design, real=True)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must be nonnegative, but entry {weights.argmin()} is not")
    if not weights.any():
        raise ValueError("sample_weight is all zero, so no measurement is left")
    return weights


def starting_signal(value: Any, design: Design) -> Array:
    start = validation.finite_array("start", value)
    if start.size != design.shape[1]:
        raise ValueError(f"start has {start.size} entries, but the signal has {design.shape[1]}")
    return start.ravel().copy()


def _is_vector(array: Array, length: int) -> bool:
    return array.size == length and np.squeeze(array).ndim <= 1
