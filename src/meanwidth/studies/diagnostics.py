"""`diagnose`: whether a given matrix meets the assumptions of the theory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from meanwidth.core import validation
from meanwidth.core.arrays import Array
from meanwidth.core.display import Displayable
from meanwidth.core.results import Check
from meanwidth.designs import Dense, Design
from meanwidth.designs.ensembles import as_ensemble
from meanwidth.models import distance
from meanwidth.recovery.inputs import Inputs
from meanwidth.sets import Set
from meanwidth.theory.arguments import least_squares, seeded, sized_set
from meanwidth.theory.estimate import Bracket, Estimate, Kind
from meanwidth.theory.probes import Readings, read_constants
from meanwidth.theory.processes import (
    extremes_of,
    free_part,
    multiplier_supremum,
    quadratic_supremum,
)

# The Gaussian matrix for comparison has at most this many entries, and so may be narrower than A.
_BASELINE_ENTRIES = 10**7
_NOISE_ENTRIES, _FEWEST_NOISES, _MOST_NOISES = 10**6, 8, 100
# Below this kappa0, two signals give the same intensities to single precision.
_INDISTINGUISHABLE = 1e-6
# A reading is doubted when it is worse than the Gaussian one by this factor, beyond sampling error.
_WORSE = 1.5
# We allow this many standard deviations of sampling error. kappa0 gets more, because it is the
# least value that a search finds.
_DEVIATIONS, _KAPPA_DEVIATIONS = 3, 8
# Gaussian rows exceed their usual isotropy by this slack under once in 1000 times.
_EDGE_SLACK = 4
# An isotropy or a relative error in the scale below these hardly moves a prediction.
_HARMLESS_ISOTROPY, _HARMLESS_SCALE = 0.2, 0.1
# Witnesses must be this far apart, relative to their size.
_APART = 0.1


@dataclass(frozen=True, eq=False)
class Diagnosis(Displayable):
    """Readings of a matrix. Those that come from a search can refute, but never certify.

    Attributes:
        scale: The root-mean-square entry. The three constants and the checks are those of
            A / scale; the isotropy and the processes are those of A itself.
        isotropy: The operator norm of A'A / N - I.
        subgaussian: L in P(|<a, x>| >= t L |x|) <= 2 exp(-t^2 / 2); too low if anything.
        small_ball: c0 in P(|<a, x>| <= 0.1 |x|) <= 0.1 c0; too low if anything.
        kappa0: The least mean |<a, u><a, v>| over unit u and v; too high if anything.
        baseline: Those four readings, by name, for a Gaussian matrix of the same shape.
        quadratic: The largest |mean |<a, v>|^2 - |v|^2| over v in T - T within `radius`.
        multiplier: The largest |mean noise <a, v>| there, averaged over noise of level `sigma`.
        witnesses: In the phase model, two signals that the rows tell apart poorly or not at all.
        checks: Coded "not_isotropic" and "heavy_tails"; in the phase model also "not_unique"
            (the witnesses give the same intensities) or "small_ball" (nearly the same).
    """

    shape: tuple[int, int]
    model: str
    within: Set | None
    radius: float
    sigma: float
    scale: float
    isotropy: Estimate
    subgaussian: Estimate
    small_ball: Estimate
    kappa0: Estimate
    baseline: dict[str, Estimate]
    quadratic: Bracket
    multiplier: Bracket
    witnesses: tuple[Array, Array] | None
    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()
    kind: Kind = "diagnostic"

    @property
    def doubts(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if not check.passed)

    @property
    def ok(self) -> bool:
        return not self.doubts


def diagnose(
    A: Any,
    T: Set | None = None,
    *,
    model: str = "linear",
    radius: float = 1,
    sigma: float = 1,
    seed: int = 0,
) -> Diagnosis:
    """Read the constants of A beside a Gaussian matrix, and bound its processes over T - T.

    A and T are anything that `recover` takes, and categories become indicators as in a fit without
    an intercept. The processes are taken within `radius`, the multiplier one for the model's noise
    of level `sigma`.

    Example:
        Rows of signs cannot tell one coordinate vector from another by their intensities.

        >>> signs = np.random.default_rng(0).choice([-1.0, 1.0], (200, 5))
        >>> diagnose(signs).ok, diagnose(signs, model="phase").doubts[0].code
        (True, 'not_unique')
    """
    inputs, likelihood, rng = Inputs(A, None), least_squares(model), seeded(seed)
    design, (rows, d) = inputs.design, inputs.design.shape
    within = sized_set(inputs.by_position(T), d)
    radius = validation.number("radius", radius, positive=True)
    sigma = validation.number("sigma", sigma)
    if (largest_column := design.checked_scale()) == 0:
        raise ValueError("A is all zero, so it measures nothing")
    validation.require_moderate("A", largest_column)
    scale = math.sqrt(design.squared_column_norms.mean() / rows)

    free, free_design = free_part(design, within)
    readings = read_constants(free_design, scale, rng)
    baseline = _gaussian_readings(design, rng)
    extremes = extremes_of(design, rng)
    checks = _tail_checks(extremes.deviation(scale**2), readings, baseline, design.shape)
    witnesses = None
    if likelihood.model.phaseless:
        pair = np.zeros((2, d), readings.pair.dtype)
        pair[:, free] = readings.pair / np.abs(readings.pair).max()
        pair = _moved_inside(within, design, pair)
        checks.append(_phase_check(readings.kappa0, baseline["kappa0"], rows, pair))
        witnesses = None if checks[-1].passed else (pair[0], pair[1])

    notes = []
    if abs(math.log(scale)) > _HARMLESS_SCALE + _DEVIATIONS / math.sqrt(rows * d):
        notes.append(
            f"The entries have root mean square {scale:.3g}, where the theory assumes 1. Divide "
            "sigma by that (by its square in the phase model) before you predict or plan."
        )
    draws = min(max(_NOISE_ENTRIES // max(rows, d), _FEWEST_NOISES), _MOST_NOISES)
    z: Array = np.zeros(rows * draws, design.dtype)
    source = likelihood(z.real, sigma=sigma)
    noise = (source.draw(z, rng) - source.mean(z)).reshape(rows, draws)
    return Diagnosis(
        design.shape,
        likelihood.model.name,
        T,
        radius,
        sigma,
        scale,
        **_labelled(extremes.deviation(), readings),
        baseline=baseline,
        quadratic=quadratic_supremum(design, within, radius, rng, extremes),
        multiplier=multiplier_supremum(design, noise, within, radius),
        witnesses=witnesses,
        checks=tuple(checks),
        notes=tuple(notes),
    )


def _labelled(isotropy: float, readings: Readings) -> dict[str, Any]:
    names = ("isotropy", "subgaussian", "small_ball", "kappa0")
    values = (isotropy, readings.subgaussian, readings.small_ball, readings.kappa0)
    return {name: Estimate(value, "diagnostic") for name, value in zip(names, values, strict=True)}


def _gaussian_readings(design: Design, rng: Generator) -> dict[str, Estimate]:
    rows, d = design.shape
    columns = min(d, max(_BASELINE_ENTRIES // rows, 2))
    gaussian = Dense(as_ensemble("gaussian", columns, design.is_complex).draw(rows, rng))
    isotropy = extremes_of(gaussian, rng).deviation() if columns == d else _gaussian_edge(rows, d)
    return _labelled(isotropy, read_constants(gaussian, 1.0, rng))


def _gaussian_edge(rows: int, d: int, slack: float = 0.0) -> float:
    """The isotropy of Gaussian rows exceeds this with probability at most 2 exp(-slack^2 / 2)."""
    return (1 + (math.sqrt(d) + slack) / math.sqrt(rows)) ** 2 - 1


def _tail_checks(
    isotropy: float, readings: Readings, baseline: dict[str, Estimate], shape: tuple[int, int]
) -> list[Check]:
    usual = baseline["subgaussian"]
    edge = max(_gaussian_edge(*shape, _EDGE_SLACK), _WORSE * _gaussian_edge(*shape))
    return [
        Check(
            "not_isotropic",
            isotropy <= max(edge, _HARMLESS_ISOTROPY),
            f"At unit variance A'A / N is {isotropy:.3g} from the identity, against "
            f"{baseline['isotropy']:.3g} for Gaussian rows.",
            "Centre and standardise the columns, or pass their covariance as the design of "
            "predict and plan.",
        ),
        Check(
            "heavy_tails",
            bool(
                readings.subgaussian <= _WORSE * max(usual, 1) + _DEVIATIONS / math.sqrt(shape[0])
            ),
            f"The subgaussian constant reads {readings.subgaussian:.3g}, against {usual:.3g} for "
            "Gaussian rows.",
            "Look for outlying rows and uneven columns, or pass your own design to predict and "
            "plan, which then simulate.",
        ),
    ]


def _phase_check(kappa0: float, usual: float, rows: int, pair: Array) -> Check:
    reading = f"kappa0 reads {kappa0:.3g}, against {usual:.3g} for Gaussian rows"
    remedy = "Add rows with entries of varied magnitude, such as Gaussian ones."
    if kappa0 >= usual / (2 * math.exp(_KAPPA_DEVIATIONS / math.sqrt(rows))):
        return Check("not_unique", True, f"No two signals were found to look alike: {reading}.")
    signals = "the two signals in `witnesses`"
    if np.count_nonzero(pair) <= 4:
        signals = f"the signals {_spelled(pair[0])} and {_spelled(pair[1])}"
    if kappa0 <= _INDISTINGUISHABLE:
        message = f"The rows cannot tell apart {signals}, which give the same intensities"
        return Check("not_unique", False, f"{message}: {reading}.", remedy)
    return Check("small_ball", False, f"The rows hardly tell apart {signals}: {reading}.", remedy)


def _moved_inside(within: Set, design: Design, pair: Array) -> Array:
    """Project the pair on T, if that leaves two signals with the same intensities."""
    inside = np.array([within.project(signal.copy()) for signal in pair])
    first, second = np.abs(design.forward(inside.T).T)
    alike = np.abs(first - second).max() <= _INDISTINGUISHABLE * first.max()
    apart = distance(inside[0], inside[1], "phase") > _APART * np.linalg.norm(inside)
    return inside if alike and apart else pair


def _spelled(signal: Array) -> str:
    """Write a signal as a sum of coordinate vectors, counted from e_0."""
    terms = "".join(f" {signal[j]:+.3g} e_{j}" for j in np.flatnonzero(signal))
    return terms.replace(" +1 e", " + e").replace(" -1 e", " - e").lstrip(" +") or "0"
