"""The two measurement models, and the problem that a solver is handed."""

import math
from typing import Any

from numpy.typing import ArrayLike

from meanwidth.core import validation
from meanwidth.core.arrays import squared_norm
from meanwidth.models.base import Model
from meanwidth.models.linear import Linear
from meanwidth.models.phase import Phase

__all__ = ["LINEAR", "PHASE", "Model", "as_model", "distance"]

LINEAR, PHASE = Linear(), Phase()


def as_model(name: Any) -> Model:
    for model in (LINEAR, PHASE):
        if isinstance(name, str) and name == model.name:
            return model
    raise ValueError(f"model must be 'linear' or 'phase', not {name!r}")


def distance(x: ArrayLike, x0: ArrayLike, model: str = "linear") -> float:
    """The Euclidean distance from x to x0; in the phase model, up to a global sign or phase."""
    estimate, truth = validation.finite_array("x", x), validation.finite_array("x0", x0)
    flat = min(estimate.squeeze().ndim, truth.squeeze().ndim) <= 1
    if estimate.shape != truth.shape and not (flat and estimate.size == truth.size):
        raise ValueError(f"x has shape {estimate.shape} but x0 has shape {truth.shape}")
    aligned = as_model(model).aligned(estimate.ravel(), truth.ravel())
    return math.sqrt(squared_norm(aligned - truth.ravel()))
