"""Between the user's units and the plain problem that solvers see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import EPSILON, Array, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.core.workspace import Workspace
from meanwidth.designs import Dense, Design
from meanwidth.designs.derived import stack_parts
from meanwidth.models import Likelihood
from meanwidth.models.problem import Problem
from meanwidth.recovery.options import Options
from meanwidth.recovery.scaling import Scaling
from meanwidth.sets import Set

_DEFAULT_TOLERANCE = 1e-6
# Below this share of |y|^2, rounding in the residual alone exceeds the default tolerance.
_ZERO_LOSS = 1e-18
# The spread of y counts as at least this share of |y|^2, which iterative solvers can still reach.
_LEAST_SPREAD = 1e-8
# These are the squared relative errors of measurements computed in double and in single precision.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = (16 * EPSILON) ** 2, (8 * 2.0**-23) ** 2
# y is rescaled once it is further than 2 to this power from 1.
_MODERATE_EXPONENT = 32
# The Gram matrix of this many columns costs no more than the passes of a search. A search for a
# support of the second share of the columns would form most of it anyway.
_FEW_COLUMNS, _LARGE_SUPPORT = 200, 1 / 3


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, with the user's own design and likelihood from which it was made.

    Attributes:
        gain: The factor by which y was multiplied.
        units: The factors that turn the problem's x into the user's, or None if all are 1.
    """

    problem: Problem
    design: Design
    likelihood: Likelihood
    gain: float
    units: Array | None

    @property
    def loss_per_risk(self) -> float:
        """The problem's loss is a sum at its own scale, and the user's risk is a mean."""
        return self.design.shape[0] * self.gain**2

    def to_user(self, x: Array) -> Array:
        return x if self.units is None else x * self.units

    def from_user(self, x: Array) -> Array:
        return x if self.units is None else x / self.units


@dataclass(frozen=True, eq=False)
class Dataset:
    """A with its weights and options. What is derived from A is shared by every y posed with it.

    Attributes:
        single_precision: Whether the data passed through single precision.
        ridge: The factor of |x|^2 in the loss, which is a sum over the rows.
    """

    design: Design
    weights: Array | None
    options: Options
    budget: Budget
    workspace: Workspace
    single_precision: bool = False
    ridge: float = 0.0
    _scalings: dict[tuple[int, bool], Scaling] = field(default_factory=dict, init=False)

    @property
    def weighted_rows(self) -> int:
        return self.design.shape[0] if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def row_weights(self) -> Array:
        return np.ones(self.design.shape[0]) if self.weights is None else self.weights

    def likelihood(self, y: Array) -> Likelihood:
        options = self.options
        return options.likelihood(y, self.weights, options.intercept, options.sigma)

    def with_rows(self, design: Design, weights: Array) -> "Dataset":
        """Other rows or weights, with the same options and precision."""
        return replace(self, design=design, weights=weights)

    def pose(self, y: Array, within: Set) -> Posed:
        return self.posers([y], within, 1)[0](within)

    def posers(self, ys: Sequence[Array], within: Set, fits: int) -> list[Callable[[Set], Posed]]:
        """For each y, a function that poses it over a set.

        A tall A is summarised once for all, if this many fits over sets like `within` repay that.
        """
        rows = None
        if self._is_worth_summarising(within, fits):
            rows = self.design.summarise(np.transpose(ys), self.row_weights)
        count = self.design.shape[0]
        small = self if rows is None else self.with_rows(Dense(rows.A, count), rows.weights)
        pairs = zip(ys, ys if rows is None else rows.y.T, strict=True)
        return [partial(self._pose, y, small, small_y) for y, small_y in pairs]

    def _is_worth_summarising(self, within: Set, fits: int) -> bool:
        """In memory a summary costs a Gram matrix, which must be small or needed anyway."""
        if not self.options.likelihood.is_quadratic():
            return False
        rows, d = self.design.shape
        if self.design.dense and not self.budget.affords(rows * d * d):
            return False  # A summary cannot be interrupted.
        few_columns = d <= _FEW_COLUMNS * fits and 2 * rows * fits >= d * d  # factoring costs d^3
        if few_columns or not self.design.dense:
            return True
        if count := within.column_count:
            large = (count.size or 0) > _LARGE_SUPPORT * within.as_count.largest_size(d)
            return large or self.options.certify
        return within.bounds is not None and within.support_mask is None

    def _pose(self, y: Array, small: "Dataset", small_y: Array, within: Set) -> Posed:
        """The problem of y, from rows and measurements that may be a summary of its own."""
        options, quadratic = self.options, self.options.likelihood.is_quadratic()
        complex_data = self.design.is_complex or y.dtype.kind == "c"
        is_complex = self._field_is_complex(complex_data, within)
        split = quadratic and complex_data and not is_complex
        scaling = small._scaling(within, complex_data)
        own = self.likelihood(y)
        likelihood = own if small is self else small.likelihood(small_y)
        if likelihood.squared:
            likelihood, gain, size, spread = _folded(likelihood, scaling.scale, split, is_complex)
        else:
            validation.require_moderate("A", scaling.scale or 1.0)
            gain, size = 1.0, likelihood.null_loss
            # A fold may be left with one class, which the intercept alone fits all but exactly.
            spread = float(self.row_weights.sum()) if likelihood.model.binary else size
        zero_loss = max(_ZERO_LOSS * spread, _DOUBLE_ROUNDING * size)
        n = self.weighted_rows - options.intercept
        problem = Problem(
            design=scaling.scaled(gain, split),
            likelihood=likelihood,
            within=within,
            is_complex=is_complex,
            n=n,
            equations=2 * n if quadratic and (complex_data or is_complex) else n,
            zero_loss=zero_loss,
            exact_loss=max(zero_loss, _SINGLE_ROUNDING * size * self.single_precision),
            tol=_DEFAULT_TOLERANCE if options.tol is None else options.tol,
            settles=options.tol is None and not options.certify,
            certify=options.certify,
            seed=options.seed,
            budget=self.budget,
            workspace=self.workspace,
            ridge=self.ridge * gain**2,
        )
        return Posed(problem, self.design, own, gain, scaling.units)

    def _scaling(self, within: Set, complex_data: bool) -> Scaling:
        """Standardising changes what a ball's norm and a ridge measure, and nothing else."""
        kind, design = self.options.likelihood, self.design
        ball = (within.bounded_count.convex_part if within.bounded_count else within).as_ball
        standardize = self.options.standardize and bool(ball or self.options.ridge)
        mixed = within.is_composite or (not within.sum_of_norms and within.polyhedron)
        if standardize and (mixed or not within.as_ball) and not within.ignores_units:
            raise ValueError(f"standardize would change what {within!r} means; scale A yourself")
        if kind.is_quadratic() and not complex_data and (within.as_ball or within.sum_of_norms):
            design = self.workspace.derive(design, "screened", design.screened)
        if (key := (id(design), standardize)) not in self._scalings:
            self._scalings[key] = Scaling(
                design,
                self.weights,
                row_power=1 / (2 * kind.model.degree) if kind.squared else 0,
                centre=self.options.intercept and kind.is_quadratic(),
                standardize=standardize,
            )
        return self._scalings[key]

    def _field_is_complex(self, complex_data: bool, within: Set) -> bool:
        dtype, kind = self.options.dtype, self.options.likelihood
        if not (kind.squared or kind.model.phaseless) and (complex_data or dtype is complex):
            raise TypeError("this model and noise need a real A and a real x")
        if dtype is complex and within.real_only:
            raise ValueError(f"dtype is complex, but {within!r} holds only real signals")
        if dtype is complex and not self.design.complex_signals:
            raise ValueError("dtype is complex, but A takes only real signals")
        if dtype is None:
            return complex_data and self.design.complex_signals and not within.real_only
        return dtype is complex


def _folded(
    squares: Any, scale: float, split: bool, is_complex: bool
) -> tuple[Likelihood, float, float, float]:
    """A `SquaredError` with its weights folded into y, for an A whose columns have this scale.

    Returns that likelihood, the gain of y, and its squared norm with and without any offset.
    """
    y, roots = squares.y, 1.0 if squares.weights is None else np.sqrt(squares.weights)
    target = roots * y
    target *= (gain := _gain(float(np.abs(target).max()), scale, squares.model.degree))
    size = spread = squared_norm(target)
    if squares.intercept:
        # The first mean is off by the rounding of a large offset, so it is taken twice.
        centred = gain * roots * squares.centred(squares.centred(y))
        spread = squared_norm(centred)
        if squares.is_quadratic():
            target = centred if spread > _DOUBLE_ROUNDING * size else np.zeros_like(centred)
    elif squares.is_quadratic():
        # A large offset in y, as a column of timestamps gives, must not pass noise off as zero.
        along = target.sum() if squares.weights is None else roots @ target
        total = y.size if squares.weights is None else squares.weights.sum()
        spread = max(size - abs(along) ** 2 / total, _LEAST_SPREAD * size)
    if squares.is_quadratic():
        dtype = complex if is_complex else float
        target = stack_parts(target) if split else target.astype(dtype, copy=False)
    sigma = squares.sigma and min(gain * squares.sigma, validation.LARGEST_SCALE)
    background = squares.intercept and not squares.is_quadratic()
    return squares.folded(target, sigma, background=background), gain, size, spread


def _gain(y_scale: float, a_scale: float, degree: int) -> float:
    """A power of two for y and the rows of A alike, which leaves x and the set as they are."""
    if y_scale:
        validation.require_moderate("y", y_scale)
    exponent = 2 * (math.frexp(y_scale)[1] // 2)
    gain = 2.0**-exponent if abs(exponent) > _MODERATE_EXPONENT else 1.0
    if a_scale:
        validation.require_moderate("A", a_scale)
        validation.require_moderate("A, relative to y,", a_scale * gain ** (1 / degree))
    return gain
