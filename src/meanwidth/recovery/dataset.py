"""Between the user's units and the plain problem that solvers see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanwidth.core import validation
from meanwidth.core.arrays import EPSILON, Array, reciprocal, squared_modulus, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.core.caching import cached_property
from meanwidth.designs import Dense, Design
from meanwidth.designs.derived import Adjusted, RealParts, stack_parts
from meanwidth.designs.row_summary import Rows
from meanwidth.models import LINEAR, PHASE, as_model
from meanwidth.models.problem import Problem
from meanwidth.recovery.options import Options
from meanwidth.sets import Ball, Box, GroupSparse, NonNegative, Set, Simplex, Sparse

# Below this share of |y|^2, rounding in the residual alone exceeds the default tolerance.
_ZERO_LOSS = 1e-18
# The squared relative error of measurements computed in double and in single precision.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = (16 * EPSILON) ** 2, (8 * 2.0**-23) ** 2
# A column whose spread is below this share of its mean is constant up to rounding.
_CONSTANT = 1e-13
# y is rescaled once it is further than 2 to this power from 1.
_MODERATE_EXPONENT = 32
# The Gram matrix of this many columns costs no more than the passes of a search. A search for a
# support of the second share of the columns would form most of it anyway.
_FEW_COLUMNS, _LARGE_SUPPORT = 200, 1 / 3
# Standardising an operator takes one product per column.
_MAX_STANDARDIZED_OPERATOR_ENTRIES = 2**30


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, with what it takes to return to the user's units."""

    problem: Problem
    gain: float
    """The factor by which y was multiplied."""
    units: Array | None
    """The factors that turn the problem's x into the user's; None if all are 1."""

    def to_user(self, x: Array) -> Array:
        return x if self.units is None else x * self.units

    def from_user(self, x: Array) -> Array:
        return x if self.units is None else x / self.units


class Dataset:
    """A with its weights and options. What is derived from A is shared by every y posed with it.

    Weights scale the rows, an intercept centres the columns (linear model) or frees one direction
    of y (phase model), and standardising scales the columns. None of them copies A. `single`
    says that the data passed through single precision.
    """

    def __init__(
        self, design: Design, weights: Array | None, options: Options, single: bool = False
    ) -> None:
        self.design, self.weights, self.options = design, weights, options
        self.model = as_model(options.model)
        self.rows = design.shape[0]
        self.weighted_rows = self.rows if weights is None else int(np.count_nonzero(weights))
        self._single = single
        # By the identity of y, which each entry keeps alive: a smaller dataset, and its y.
        self._summaries: dict[int, tuple[Array, Dataset, Array]] = {}
        self._adjusted: dict[tuple[float, bool], Design] = {}

    def reweighted(self, factors: Array) -> "Dataset":
        """The same rows with their weights multiplied; a factor of 0 leaves a row out."""
        return Dataset(self.design, self.all_weights * factors, self.options, self._single)

    def with_rows(self, rows: Rows) -> "Dataset":
        """Other rows, such as a summary of these, with the same options and precision."""
        single = self._single or self.design.single_precision
        return Dataset(Dense(rows.A), rows.weights, self.options, single)

    def mean(self, values: Array) -> complex:
        return np.einsum("i,i", values, self._shares).item()

    def predict(self, x: Array) -> Array:
        return self.model.measure(self.design.forward(x))

    def prepare(self, ys: Sequence[Array], within: Set, fits: int = 1) -> None:
        """Summarise a tall A once for all these y, if so many fits repay that."""
        self._summaries = {}
        if not self._is_worth_summarising(within, fits):
            return
        if rows := self.design.summarise(np.transpose(ys), self.all_weights):
            small = self.with_rows(rows)
            self._summaries = {id(y): (y, small, own) for y, own in zip(ys, rows.y.T, strict=True)}

    def pose(self, y: Array, within: Set, budget: Budget) -> Posed:
        if id(y) not in self._summaries:
            self.prepare([y], within)
        _, dataset, y = self._summaries.get(id(y), (y, self, y))
        return dataset._pose(y, within, budget, self.weighted_rows)

    def _is_worth_summarising(self, within: Set, fits: int) -> bool:
        """In memory a summary costs a Gram matrix, which must be small or needed anyway."""
        if self.model is not LINEAR:
            return False
        rows, d = self.design.shape
        few_columns = d <= _FEW_COLUMNS * fits and 2 * rows * fits >= d * d  # factoring costs d^3
        if few_columns or not self.design.dense:
            return True
        if isinstance(within, Sparse | GroupSparse):
            large = (within.size or 0) > _LARGE_SUPPORT * within.largest_size(d)
            return large or self.options.certify
        return isinstance(within, Box | NonNegative)

    def _pose(self, y: Array, within: Set, budget: Budget, rows: int) -> Posed:
        options = self.options
        complex_data = self.design.is_complex or y.dtype.kind == "c"
        is_complex = _field_is_complex(options.dtype, complex_data, within)
        split = self.model is LINEAR and complex_data and not is_complex

        if self.model is LINEAR and isinstance(within, Ball | Simplex) and not complex_data:
            self.design.expect_screening()

        target, gain, size, spread = self._target(y)
        if self.model is LINEAR:
            field = complex if is_complex else float
            target = stack_parts(target) if split else target.astype(field, copy=False)
        has_background = options.intercept and self.model is PHASE
        sigma = options.sigma and min(gain * options.sigma, validation.LARGEST_SCALE)
        zero_loss = max(_ZERO_LOSS * spread, _DOUBLE_ROUNDING * size)
        single = self._single or self.design.single_precision
        n = rows - options.intercept
        problem = Problem(
            design=self._design_for(gain, split),
            y=target,
            model=self.model,
            within=within,
            is_complex=is_complex,
            n=n,
            equations=2 * n if self.model is LINEAR and (complex_data or is_complex) else n,
            sigma=sigma,
            zero_loss=zero_loss,
            exact_loss=max(zero_loss, _SINGLE_ROUNDING * size * single),
            background=np.sqrt(self._shares) if has_background else None,
            tol=options.tol,
            certify=options.certify,
            seed=options.seed,
            budget=budget,
        )
        return Posed(problem, gain, self._units if options.standardize else None)

    def _target(self, y: Array) -> tuple[Array, float, float, float]:
        """The y that solvers see, its gain, and its squared norm with and without any offset."""
        roots = 1.0 if self.weights is None else np.sqrt(self.weights)
        target = roots * y
        target *= (gain := self._gain(float(np.abs(target).max())))
        size = squared_norm(target)
        if not self.options.intercept:
            return target, gain, size, size
        centred = y - self.mean(y)
        centred -= self.mean(centred)  # the first mean is off by the rounding of a large offset
        centred *= gain * roots
        spread = squared_norm(centred)
        if self._centring:
            target = centred if spread > _DOUBLE_ROUNDING * size else np.zeros_like(centred)
        return target, gain, size, spread

    def _gain(self, y_scale: float) -> float:
        """A power of two for y and the rows of A alike, which leaves x and the set as they are."""
        if y_scale:
            validation.require_moderate("y", y_scale)
        exponent = 2 * (math.frexp(y_scale)[1] // 2)
        gain = 2.0**-exponent if abs(exponent) > _MODERATE_EXPONENT else 1.0
        if self._scale:
            validation.require_moderate("A", self._scale)
            relative = self._scale * gain ** (1 / self.model.degree)
            validation.require_moderate("A, relative to y,", relative)
        return gain

    @cached_property
    def _scale(self) -> float:
        if self.design.dense and (self._centring or self.options.standardize):
            # These passes are needed anyway, and a NaN or an infinity in A survives them.
            with np.errstate(all="ignore"):
                means, squares = self._moments
                scale = math.sqrt(squares.max()) + np.abs(means).max()
            if 1 / validation.LARGEST_SCALE < scale < validation.LARGEST_SCALE:
                return scale
        return self.design.checked_scale()

    @property
    def _centring(self) -> bool:
        return self.options.intercept and self.model is LINEAR

    @cached_property
    def all_weights(self) -> Array:
        return np.ones(self.rows) if self.weights is None else self.weights

    @cached_property
    def _shares(self) -> Array:
        return self.all_weights / self.all_weights.sum()

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Each column's weighted mean, and sum of squares about it; 0 for a constant column."""
        exact = self.options.standardize
        large = self.rows * self.design.shape[1] > _MAX_STANDARDIZED_OPERATOR_ENTRIES
        if exact and large and not self.design.explicit:
            raise ValueError(
                "standardize needs every column of A, which costs too much for an operator of "
                f"more than {_MAX_STANDARDIZED_OPERATOR_ENTRIES} entries; scale it yourself"
            )
        total = self.all_weights.sum()
        means = self.design.adjoint(self._shares).conj()
        squares = self.design.column_squares(self.all_weights, means, exact)
        return means, np.where(squares > _CONSTANT**2 * total * squared_modulus(means), squares, 0)

    @cached_property
    def _units(self) -> Array:
        """1 over each column's standard deviation; a constant column goes by its value."""
        means, squares = self._moments
        spreads = np.where(squares > 0, np.sqrt(squares / self.all_weights.sum()), np.abs(means))
        return np.where(spreads > 0, reciprocal(spreads), 1)

    def _design_for(self, gain: float, split: bool) -> Design:
        if (gain, split) not in self._adjusted:
            design = self._adjust(gain)
            self._adjusted[gain, split] = RealParts(design) if split else design
        return self._adjusted[gain, split]

    def _adjust(self, gain: float) -> Design:
        centring = self._centring
        if gain == 1 and self.weights is None and not centring and not self.options.standardize:
            return self.design
        d = self.design.shape[1]
        row_scale = (gain * np.sqrt(self.all_weights)) ** (1 / self.model.degree)
        units = self._units if self.options.standardize else np.ones(d)
        if not centring:
            return Adjusted(self.design, row_scale, np.zeros(d), units)
        means, squares = self._moments
        norms = (np.sqrt(squares) * units * gain) ** 2
        return Adjusted(self.design, row_scale, means, units * (squares > 0), norms)


def _field_is_complex(dtype: type | None, complex_data: bool, within: Set) -> bool:
    if dtype is complex and within.ordered:
        raise ValueError(f"dtype is complex, but {within!r} holds only real signals")
    return complex_data and not within.ordered if dtype is None else dtype is complex
