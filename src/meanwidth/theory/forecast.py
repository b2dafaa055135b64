"""Which formula predicts the outcome of a fit, and where that formula can be trusted.

The limits below come from comparing the formulas with simulations, as docs/theory.md reports.
"""

import math
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.designs.ensembles import Ensemble
from meanwidth.sets import Count, Set
from meanwidth.sets.base import real_dimension
from meanwidth.sets.geometry import Cone
from meanwidth.theory import errors
from meanwidth.theory.chosen_radius import ChosenRadius
from meanwidth.theory.closed_forms import l1_description
from meanwidth.theory.denoising import Denoiser
from meanwidth.theory.dimension import recovery_probability, tangent_cone
from meanwidth.theory.errors import ErrorLaw
from meanwidth.theory.estimate import Estimate

# From this probability on, recovery counts as certain, and the error without noise as zero.
_CERTAIN = 0.995
# The linear formula is too low by about (spread / margin)^2 / 2 + 1 / (2 margin). With this many
# spreads and measurements to spare, that is at most 5%.
_SPARE_SPREADS, _SPARE_MEASUREMENTS = 3.5, 12
# Nearer to the threshold we add that term, up to this factor in the squared error. The error is so
# steep there that, from this many spreads on, the remaining fault moves a planned n by about 2%.
_LARGEST_GROWTH, _PLANNING_SPREADS = 1.5, 2.2
# With at most this many measurements missing, the solutions form a segment or a polygon.
_NEARLY_SQUARE = 2
# A fit finds a part of the signal if its norm is this many times that of the largest noise part.
_CLEAR_OF_NOISE = 2
# A count that is chosen from the data keeps a part if dropping it would raise the loss by this many
# standard deviations of the noise's energy.
_CLEAR_OF_CHANCE = 5.5
# Such a count is too large in one fit of this many, whose noise is then above the rule's ceiling by
# about this many standard deviations.
_FITS_PER_SURPLUS, _SURPLUS = 100, 0.34
# The phase formulas are rough from the first number of measurements for each free entry, and sharp
# from the second.
_ROUGH_OVERSAMPLING, _OVERSAMPLING = 3, 4
_FEWEST_INTENSITIES = 40
# Up to 1.5 times that many measurements, a relative error above 0.15 brings false minima too.
_MARGINAL, _LARGE_ERROR = 1.5, 0.15
# Phase rows count in proportion to their intensities, so they scatter like this many times fewer.
_INTENSITY_KURTOSIS = 3
# With fewer rows than this, a matrix of signs is often singular.
_FEWEST_UNIVERSAL = 30
# Between these noise levels the signal's direction is being lost, and the spiked-matrix formula
# errs by up to 30%.
_LOSING_DIRECTION = (0.8, 2.5)
# This is added to a dimension, so that rounding does not decide whether it reaches a whole number.
_ROUNDING = 1e-6
# A phase search finds an entry to start from with this many rows for each squared flatness.
_ROWS_PER_FLATNESS = 3
# Beyond this condition number of a covariance, its formula costs more than simulated fits do.
_STIFF = 100

_FEW = "with so few measurements the outcome depends on the solver"
_SLACK = "T allows more parts than x0 has, and the fit spends them on noise"
_NEAR = "n is near the threshold of recovery, where rare large errors matter"


class Forecast(NamedTuple):
    """The numbers that a formula gives at one n.

    Attributes:
        error: The root-mean-square error.
        probability: The probability of exact recovery, if there is no noise.
        doubt: Why a simulation would do better. The numbers are then rough, or None.
        fixes_n: Whether the doubt hardly matters to the n at which this error is reached.
        interpolates: Whether the fit matches noisy data exactly, and so need not be unique.
        law: How the errors of single fits scatter, if there is noise.
    """

    error: Estimate | None = None
    probability: Estimate | None = None
    doubt: str = ""
    fixes_n: bool = False
    interpolates: bool = False
    law: ErrorLaw | None = None


class Forecaster:
    """The formulas for one signal, set, noise level and design. Every n uses the same draws.

    With `chosen`, the fit takes the size of the set from the data, and `within` is the least set of
    its family that holds x0. Without noise, such a fit is exact whenever the fit in that set is.
    """

    def __init__(
        self,
        within: Set,
        x0: Array,
        sigma: float,
        phase: bool,
        ensemble: Ensemble,
        seed: int,
        chosen: bool,
    ) -> None:
        self._is_open, self._chosen = chosen, chosen and sigma > 0
        self._within = within if self._chosen else within.simplified(x0.size)
        self._x0, self._sigma, self._ensemble = x0, sigma, ensemble
        self._phase, self._seed = phase, seed
        self._parts = real_dimension(x0, 1)
        self._norm = math.sqrt(squared_norm(x0))

    def __call__(self, n: int) -> Forecast:
        ensemble, within = self._ensemble, self._within
        needs_white_rows = self._phase or not within.convex
        if not (ensemble.gaussian if self._phase else ensemble.universal) or (
            needs_white_rows and ensemble.factor is not None
        ):
            return Forecast(doubt=f"no formula is known for the design {ensemble.name!r}")
        if not within.convex and not within.as_count:
            return Forecast(doubt="no formula is known for a set that is not convex")
        if self._chosen and within.as_ball and (self._phase or not within.as_ball.size):
            return Forecast(doubt="no formula is known for a radius that this fit chooses itself")
        if self._phase:
            if self._sigma == 0:
                return Forecast(doubt="no formula is known for exact phase recovery")
            forecast = self._noisy_phase(n)
            if law := forecast.law:
                forecast = forecast._replace(
                    law=law._replace(spare=law.spare / _INTENSITY_KURTOSIS)
                )
            marginal = n < _MARGINAL * self._sharp_phase_n
            if marginal and (forecast.error or 0) > _LARGE_ERROR * self._norm:
                return forecast._replace(doubt=forecast.doubt or _FEW)
            return forecast
        if within.as_count:
            forecast = self._linear_count(within.as_count, self._parts * n)
        else:
            forecast = self._linear_convex(self._parts * n)
        if n < _FEWEST_UNIVERSAL and not ensemble.gaussian and not forecast.interpolates:
            return forecast._replace(
                doubt="so few rows need not act as Gaussian ones", fixes_n=False
            )
        return forecast

    @cached_property
    def is_slow(self) -> bool:
        """Whether the formula would take longer than simulated fits."""
        factor = self._ensemble.factor
        return factor is not None and (self._chosen or np.linalg.cond(factor) ** 2 > _STIFF)

    @cached_property
    def threshold(self) -> float:
        """Roughly the n from which a convex fit recovers x0 from white Gaussian rows."""
        if not self._within.convex and not self._within.as_count:
            return self._x0.size / 2
        return self._convex_cone.dimension / self._parts

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @cached_property
    def _cone(self) -> Cone:
        cone = tangent_cone(self._within, self._x0, self._rng(), self._ensemble.factor)
        assert cone is not None
        return cone

    @cached_property
    def _convex_cone(self) -> Cone:
        """The cone that white rows see. For a count, it is that of the matching ball."""
        within = self._within
        if within.as_count:
            ball = within.as_count.relaxation(self._x0.size)
            within = ball.resized(ball.size_of(self._x0))
        cone = tangent_cone(within, self._x0, self._rng())
        assert cone is not None
        return cone

    @cached_property
    def _denoiser(self) -> Denoiser:
        return Denoiser.of(self._within, self._x0, self._rng(), self._ensemble.factor, self._sigma)

    @cached_property
    def _chosen_radius(self) -> ChosenRadius:
        return ChosenRadius(self._denoiser, self._norm, self._sigma)

    @cached_property
    def _phase_denoisers(self) -> list[Denoiser]:
        return [
            Denoiser.stiffened(
                self._within, self._x0, self._rng(), radial, self._sigma / self._norm
            )
            for radial in errors.RADIAL_CURVATURES
        ]

    def _linear_convex(self, measurements: int) -> Forecast:
        if self._sigma == 0:
            return self._exact_convex(measurements)
        if self._chosen:
            if (balance := self._chosen_radius(measurements)) is None:
                return Forecast(doubt=_NEAR)
        else:
            balance = errors.linear_error(self._denoiser, measurements, self._sigma)
            if balance is None or balance.freedom >= measurements:
                hopeless = measurements <= self._cone.dimension - 2 * self._cone.spread + _ROUNDING
                return Forecast(doubt="" if hopeless else _NEAR, interpolates=True)
        error, freedom, margin, law = balance
        spare = (margin - _SPARE_MEASUREMENTS) / _SPARE_SPREADS
        # The spread of a cone never exceeds the first figure, which often saves finding the cone.
        if spare >= math.sqrt(2 * freedom) or spare >= self._cone.spread:
            return Forecast(error, law=law)
        # The squared error is proportional to 1 / margin, and the margin varies by the spread.
        spread = self._cone.spread
        growth = math.sqrt(min(1 + (spread / margin) ** 2 + 1 / margin, _LARGEST_GROWTH))
        fixes_n = margin >= _PLANNING_SPREADS * spread + _SPARE_MEASUREMENTS / 2
        return Forecast(error.rescaled(growth * error), doubt=_NEAR, fixes_n=fixes_n, law=law)

    def _exact_convex(self, measurements: int) -> Forecast:
        """Return the probability that x0 is the only solution."""
        within, cone = self._within, self._cone
        probability = recovery_probability(cone, measurements)
        if probability >= _CERTAIN:
            return Forecast(Estimate(0), probability)
        if self._is_open:  # The least ball that fits y is x0's own only where x0 is alone in it.
            return Forecast(None, probability)
        # Active-set solvers return a corner of the solutions, and in these sets x0 is a likely one.
        is_l1 = l1_description(within) is not None
        has_free_entries = is_l1 and within.diameter(self._x0.size) == math.inf
        bounded_apart = has_free_entries or within.bounds is not None
        nearly_square = is_l1 and measurements >= cone.most - _NEARLY_SQUARE
        if nearly_square or (bounded_apart and measurements >= cone.least):
            return Forecast(
                None, probability, "the fit can be x0 where x0 is not the only solution"
            )
        return Forecast(None, probability)

    def _linear_count(self, within: Count, measurements: int) -> Forecast:
        """A fit that finds the right parts is least squares on their parameters."""
        if self._part_norms.size < within.size:
            return Forecast(doubt=_SLACK)
        parameters = self._cone.dimension
        if measurements < self._cone.least:
            exact = self._sigma == 0
            return Forecast(probability=Estimate(0) if exact else None, interpolates=not exact)
        spare = measurements - parameters - (self._parts == 1)
        if recovery_probability(self._convex_cone, measurements) < _CERTAIN:
            return Forecast(doubt=_FEW)
        if self._sigma == 0:
            return Forecast(Estimate(0), Estimate(1))
        if spare < _SPARE_MEASUREMENTS:
            return Forecast(doubt="n is barely above the number of parameters")
        return self._if_parts_are_clear(self._sigma / math.sqrt(spare), spare)

    def _if_parts_are_clear(self, level: float, spare: float) -> Forecast:
        """Return the error of this noise level on each parameter, unless a part could be missed."""
        weakest, parameters = self._part_norms.min(initial=math.inf) / level, self._cone.dimension
        # The energy of the noise has this standard deviation, in units of its variance.
        chance = math.sqrt(2 * spare)
        if weakest < _CLEAR_OF_NOISE * (self._largest_noise_part + 1) or (
            self._chosen and (weakest - 1) ** 2 < _CLEAR_OF_CHANCE * chance
        ):
            return Forecast(doubt="a part of x0 is too near the noise level to be found for sure")
        counts = np.full(_FITS_PER_SURPLUS, float(parameters))
        if self._chosen:
            surplus = _SURPLUS * chance + self._largest_noise_part**2 / 2
            counts[0] = min(parameters + surplus, self._parts * self._x0.size)
        law = ErrorLaw(level * np.sqrt(counts), parameters, spare)
        return Forecast(Estimate(law.root_mean_square), law=law)

    @cached_property
    def _part_norms(self) -> Array:
        return self._within.as_count.part_norms(self._x0)

    @cached_property
    def _largest_noise_part(self) -> float:
        noise = self._rng().standard_normal(self._parts * self._x0.size).view(self._x0.dtype)
        return float(self._within.as_count.part_norms(noise).max(initial=0))

    def _noisy_phase(self, n: int) -> Forecast:
        within = self._within
        if within.is_subspace:
            if n < _ROUGH_OVERSAMPLING * self.threshold:
                return Forecast(doubt=_FEW)
            error, share = self._free_phase_error(n)
            doubt = "" if n >= self._sharp_phase_n else _FEW
            if _LOSING_DIRECTION[0] < share < _LOSING_DIRECTION[1]:
                doubt = "the signal is near the noise level"
            law = ErrorLaw(np.array([error]), self._cone.dimension, n)
            is_linear = self._sigma <= self._norm**2 or share < _LOSING_DIRECTION[0] / 4
            return Forecast(Estimate(error), doubt=doubt, law=law if is_linear else None)
        if self._sigma > self._norm**2:
            return Forecast(doubt="no formula is known for a weak signal in this set")
        if n < self._phase_threshold:
            return Forecast(doubt=_FEW)
        if within.as_count:
            if self._part_norms.size < within.as_count.size:
                return Forecast(doubt=_SLACK)
            level = self._free_phase_error(n).error / math.sqrt(self._cone.dimension)
            return self._if_parts_are_clear(level, n)
        if self._parts == 2:
            return Forecast(doubt="no formula is known for a complex signal in this set")
        balance = errors.constrained_phase_error(self._phase_denoisers, n, self._sigma, self._norm)
        return Forecast(balance.error, law=balance.law) if balance else Forecast(doubt=_FEW)

    def _free_phase_error(self, n: int) -> errors.PhaseError:
        entries = max(self._cone.dimension / self._parts, 1)
        return errors.free_phase_error(entries, n, self._sigma, self._norm, self._parts == 2)

    @property
    def _sharp_phase_n(self) -> float:
        return max(_OVERSAMPLING * self.threshold, _FEWEST_INTENSITIES)

    @cached_property
    def _phase_threshold(self) -> float:
        """An n from which phase solvers find the minimum. It is larger if no entry stands out."""
        flatness = self._norm**2 / squared_modulus(self._x0).max()
        searched = max(_OVERSAMPLING * self.threshold, _ROWS_PER_FLATNESS * flatness**2)
        return max(min(searched, _OVERSAMPLING * self._x0.size), _FEWEST_INTENSITIES)
