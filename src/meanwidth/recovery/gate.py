"""The gate at the end of every fit. Nothing else may call a fit "optimal"."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.core.results import Status
from meanwidth.models import Likelihood
from meanwidth.models.duality import is_proved
from meanwidth.recovery.dataset import Posed
from meanwidth.recovery.driver import Outcome
from meanwidth.sets import polyhedra
from meanwidth.sets.descriptions import Polyhedron

if TYPE_CHECKING:
    from meanwidth.recovery.frames import Frames

# Rounding lets a true bound exceed the recomputed loss by no more than this share.
_ROUNDING = 1e-6
# In a batch, a loss below this share of |y|^2 is zero to rounding.
ZERO_LOSS = 1e-26
# Below this share of the columns, gathering them costs less than a product with all.
_FEW_COLUMNS = 0.25


class Verdict(NamedTuple):
    """An estimate in the user's units, and what the user's own data say of it."""

    x: Array
    intercept: complex
    residual: Array
    risk: float
    lower_bound: float
    status: Status


def verify(posed: Posed, outcome: Outcome, product: Array | None = None) -> Verdict:
    """Test that x is finite and in the set, recompute its risk, and see whether the gap is closed.

    No loss or residual of a solver is trusted. `product` is the user's A times the estimate, for
    callers that compute those in batches.
    """
    problem, point, likelihood = outcome.problem, outcome.point, posed.likelihood
    if not np.isfinite(point.x).all():
        raise ValueError(_overflow(outcome))
    if not problem.within.holds(point.x, problem.design.signal_shape):
        point, product = problem.at(problem.project(point.x)), None
    x = posed.to_user(point.x) + 0.0  # Adding zero clears the sign of -0.0.
    if product is None:
        array = posed.design.array
        same = point.design is posed.design or (array is not None and point.design.array is array)
        known = point.multiplied is point.x and same
        product = point.z if known else posed.design.forward(x)
    intercept = likelihood.offset(product)
    loss = float(likelihood.row_losses(product, intercept).sum())
    loss += problem.charge(point.x) / posed.gain**2
    if not math.isfinite(loss):
        raise ValueError(_overflow(outcome))

    scaled_loss, bound = loss * posed.gain**2, float(outcome.bound)
    if bound > scaled_loss * (1 + _ROUNDING) + problem.zero_loss:
        bound = 0.0  # The estimate itself refutes the proof.
    status: Status = "settled" if outcome.best.settled else "local"
    if outcome.stopped:
        status = "stopped"
    if outcome.size_is_proved and is_proved(problem, scaled_loss, bound):
        status = "optimal"
    rows, residual = likelihood.y.size, likelihood.y - likelihood.fitted(product, intercept)
    lower_bound = min(bound / posed.gain**2, loss) / rows
    return Verdict(x, intercept, residual, loss / rows, lower_bound, status)


class Verdicts(NamedTuple):
    """The fields of `Verdict` for many fits. The status is "optimal", or empty without a proof."""

    x: Array
    intercept: Array
    residual: Array
    risk: Array
    lower_bound: Array
    status: Array


def verify_batch(
    posed: Posed, Y: Array, X: Array, region: Polyhedron, bounds: Any = 0.0, gaps: Any = math.inf
) -> Verdicts:
    """`verify` for real least squares, with a signal in each row of X and its y in each row of Y.

    Each least loss over the region is known to be above `bounds`, and within `gaps` of that of X.
    Those are sums in the user's units.
    """
    problem, weights, design = posed.problem, posed.likelihood.row_weights, posed.design
    x = posed.to_user(X) + 0.0
    used = np.flatnonzero(x.any(axis=0))
    if 0 < used.size < _FEW_COLUMNS * problem.d and design.explicit:
        residuals = design.take_columns(used).forward(x.T[used])
    else:
        residuals = design.forward(x.T)
    np.subtract(Y.T, residuals, out=residuals)
    intercepts = np.zeros(len(X))
    if posed.likelihood.intercept:
        residuals -= (intercepts := weights @ residuals / weights.sum())
    losses = np.einsum("i,ik,ik->k", weights, residuals, residuals)
    bounds = np.maximum(np.where(bounds > losses * (1 + _ROUNDING), 0, bounds), losses - gaps)
    zero = ZERO_LOSS * np.einsum("ki,ki,i->k", Y, Y, weights)
    closed = (losses - bounds <= problem.tol * losses) | (losses <= zero)
    statuses = np.where(closed & np.isfinite(losses) & polyhedra.holds(region, X), "optimal", "")
    risks, lower_bounds = np.array([losses, np.minimum(bounds, losses)]) / weights.size
    return Verdicts(x, intercepts, residuals.T, risks, lower_bounds, statuses)


def verify_scan(
    frames: "Frames",
    kind: type[Likelihood],
    design: Any,
    x: Array,
    background: float,
    status: Status,
) -> Verdict:
    """The risk of a scan, recomputed from the user's frames through the refined design."""
    loss, residual = frames.compare(kind, design, x, background)
    return Verdict(x, background, residual, loss / residual.size, 0.0, status)


def _overflow(outcome: Outcome) -> str:
    return (
        f"the risk over {outcome.problem.within!r} is too large for double precision: change the "
        "units of the set or of the data"
    )
