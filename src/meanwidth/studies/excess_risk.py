"""`excess_risk`: why a point fits better or worse than the true signal."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from meanwidth.core.arrays import inner, squared_norm
from meanwidth.recovery.inputs import Inputs
from meanwidth.theory.arguments import least_squares
from meanwidth.theory.estimate import Estimate, Kind


@dataclass(frozen=True)
class ExcessRisk:
    """The parts of risk(x) - risk(x0), with D = f(A x) - f(A x0) and noise = y - f(A x0).

    Attributes:
        total: The sum of the two parts. It is at most 0 for a global minimiser x.
        quadratic: mean |D|^2, which grows with the distance from x0.
        multiplier: -2 mean Re(conj(noise) D), by which the noise may favour x.
    """

    total: Estimate
    quadratic: Estimate
    multiplier: Estimate
    kind: Kind = "diagnostic"


def excess_risk(
    A: Any, y: ArrayLike, x: ArrayLike, x0: ArrayLike, model: str = "linear"
) -> ExcessRisk:
    """Split the risk of x, less that of x0, into its quadratic and multiplier parts.

    This is the decomposition on which the analysis of Lecué and Mendelson (2013) rests.

    Example:
        >>> parts = excess_risk([[1.0]], y=[2.0], x=[2.0], x0=[1.0])
        >>> parts.quadratic.value, parts.multiplier.value, parts.total.value
        (1.0, -2.0, -1.0)
    """
    inputs, measure = Inputs(A, None), least_squares(model).model.measure
    design, rows = inputs.design, inputs.design.shape[0]
    design.checked_scale()
    clean = measure(design.forward(inputs.starting_signal(x0, "x0")))
    change = measure(design.forward(inputs.starting_signal(x, "x"))) - clean
    quadratic = squared_norm(change) / rows
    multiplier = -2 * inner(inputs.measurements(y) - clean, change) / rows
    return ExcessRisk(
        total=Estimate(quadratic + multiplier, "diagnostic"),
        quadratic=Estimate(quadratic, "diagnostic"),
        multiplier=Estimate(multiplier, "diagnostic"),
    )
