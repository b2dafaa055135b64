"""What the residual of a phase fit says: whether the minimum is the true one.

Rows are compared at unit norm throughout, since a fit can match a few long rows and nothing else.
Signals are compared with the columns at unit norm, so that no verdict depends on their units. The
thresholds come from benchmarks/phase_doubts.py.
"""

import math
from collections.abc import Sequence

import numpy as np

from meanwidth.core.arrays import EPSILON, Array, inner, largest, squared_modulus, squared_norm
from meanwidth.core.caching import cached_property
from meanwidth.core.counting import log_choose
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.noise import noise_ceiling
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import balanced, derived
from meanwidth.solvers.phase.frame import Frame
from meanwidth.solvers.roles import Refined

# With a share q of the measurements to spare, false minima leave over 0.6 q^3 of the variation of y
# unexplained, and over 2.4 q^3 if the measurements are complex. A quarter of that is clearly less.
_CLEARLY_TRUE = {np.float32: 0.15, np.complex64: 0.6}
# Gaussian rows give intensities whose mean square is 2 or 3 times their squared mean.
_SPECKLE = 5.0
# This share of the brightest measurements is set aside, in case they are outliers.
_BRIGHTEST = 0.02
# Two minima are the same at this relative distance, or this relative difference in loss.
_SAME_PLACE, SAME_LOSS = 0.15, 1e-4
# Intensities repeat if this share of them does, judging by this many frequencies of each mask.
_REPEATS, _SAMPLED_FREQUENCIES = 0.2, 4096
# Rows below this share of the mean intensity are dark; their excess counts at this normal score.
_DARK, _SIGNIFICANT = 0.4, 3.0
# Missing this share of the power is a relative error of over 0.2 in A x, and often more in x.
_STRAY = 0.05
# Averages over random directions take this many; a derivative takes a step of this relative size.
_PROBES, _PROBE_STEP = 4, 1e-6
# Intensities within this share of each other are equal.
_EQUAL = 1e-11
# The angles among this many rows of at least so many entries may be off by the last share.
_SAMPLED_ROWS, _LEAST_ENTRIES, _KURTOSIS_SLACK = 128, 16, 0.15


def _count_distinct(intensities: Array) -> int:
    """How many positive values there are, up to rounding."""
    lit = np.sort(intensities[intensities > 0])
    return lit.size - int(np.count_nonzero(np.diff(lit) <= _EQUAL * lit[1:]))


def has_full_row(frame: Frame) -> bool:
    """Whether one of a few stored rows involves every entry."""
    if (array := frame.scaled.inner.array) is None:
        return False
    return bool(np.count_nonzero(array[:: max(len(array) // 8, 1)], axis=1).max() == frame.live)


def has_gaussian_angles(problem: Problem) -> bool:
    """Whether some stored rows meet at the angles of a Gaussian matrix, by their kurtosis."""
    frame = balanced(problem)

    def test() -> bool:
        assert frame.scaled.inner.array is not None
        lit = np.flatnonzero(frame.gains)
        lit = lit[:: lit.size // _SAMPLED_ROWS + 1]
        rows = frame.scaled.inner.array[lit] * frame.scaled.column_scale
        rows = (rows * frame.scaled.row_scale[lit, None]).astype(frame.wave)
        squares = squared_modulus(rows @ rows.conj().T)[np.triu_indices(lit.size, 1)]
        parts = 2 if frame.wave is np.complex64 else 1
        expected = (parts + 2) * frame.live / (parts * frame.live + 2) * squares.sum() ** 2
        right = abs(squares.size * squared_norm(squares) - expected) < _KURTOSIS_SLACK * expected
        return bool(right and squares.mean() * frame.live > _KURTOSIS_SLACK)

    return frame.live >= _LEAST_ENTRIES and has_full_row(frame) and derived(problem, "angles", test)


class Evidence:
    """The statistics of one local minimum, each computed when first asked for."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.point = problem, point
        self.frame = balanced(problem)
        self.exact = point.loss <= problem.exact_loss
        norms = problem.design.column_magnitudes
        self._scales = np.where(norms, norms, norms.max() or 1.0)

    @cached_property
    def freedom(self) -> int:
        """The real parameters of the fit, less its global phase."""
        problem, x = self.problem, self.point.x
        sizes = np.abs(x) * self._scales
        x = np.where(sizes > EPSILON * sizes.max(), x, 0)
        if (count := problem.within.degrees_of_freedom(x)) is None:
            count = self._kept_dimension(x)
        return max(count - problem.is_complex, 0)

    def _kept_dimension(self, x: Array) -> int:
        """The divergence of the projection at x: the part of a disturbance that it keeps."""
        problem, size = self.problem, _PROBE_STEP * (np.abs(x).max() or 1.0)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, problem.unknowns))
        kept = [
            inner(g, problem.project(x + size * g) - problem.project(x)) / size
            for g in signs.view(problem.dtype)
        ]
        return round(float(np.clip(np.mean(kept), 0, problem.unknowns)))

    @cached_property
    def capacity(self) -> float:
        """The measurements that the search could fit by chance: choosing a support adds to them."""
        within = self.problem.within.as_count
        if not self.problem.within.column_count:
            return self.freedom
        chosen, offered = within.size_of(self.point.x), within.largest_size(self.problem.d)
        return self.freedom + chosen * math.log(max(offered, 1) / max(chosen, 1) or 1)

    @property
    def spare(self) -> float:
        """The measurements left over to judge the fit by; at least one."""
        return max(self.problem.n - self.capacity, 1.0)

    @property
    def caution(self) -> float:
        """The factor that raises an estimate from the residual, if few measurements are spare."""
        return 1 + 4 / math.sqrt(self.spare) + 30 / self.spare**2

    @cached_property
    def exceeds_noise(self) -> bool:
        """Whether sigma is known, and the residual is more than it leaves after such a fit."""
        known = self.problem.sigma is not None
        return known and self.point.loss > noise_ceiling(self.problem, self.freedom)

    @cached_property
    def amplitudes(self) -> Amplitudes:
        return Amplitudes.of(self.frame, self.problem)

    @cached_property
    def _fitted(self) -> Array:
        return squared_modulus(self.point.z) * self.frame.per_power

    @cached_property
    def _residual(self) -> Array:
        return self.point.residual * self.frame.per_power

    @cached_property
    def unexplained(self) -> float:
        """The share of the variation of y that the fit leaves, for each spare measurement."""
        y, weights = self._fitted + self._residual, self.amplitudes.weights[0].astype(float)
        weights[largest(y * (weights > 0), math.ceil(_BRIGHTEST * y.size))] = 0
        variation = inner(weights, (y - inner(weights, y) / (weights.sum() or 1.0)) ** 2)
        share = inner(weights, self._residual**2) / variation if variation else 1.0
        return share * self.problem.n / self.spare

    @cached_property
    def repeats(self) -> bool:
        """Whether intensities repeat before noise, as when rows do up to a factor."""
        intensities = self.problem.y * self.frame.per_power if self.exact else self._fitted
        if self.frame.mask_count:
            intensities = intensities.reshape(self.frame.mask_count, -1)[:, :_SAMPLED_FREQUENCIES]
        lit = int(np.count_nonzero(intensities > 0))
        return _count_distinct(intensities) < (1 - _REPEATS) * lit

    @cached_property
    def distinct(self) -> int:
        """The measurements, less those that repeat another whatever the signal."""
        problem = self.problem
        if not self.repeats:
            return problem.n
        probe = np.random.default_rng(0).standard_normal(problem.unknowns)
        z = problem.forward(probe.view(problem.dtype))
        return min(_count_distinct(squared_modulus(z) * self.frame.per_power), problem.n)

    @cached_property
    def looks_random(self) -> bool:
        """Whether the design behaves as a random one, for which a close fit is the only one."""
        if not (self.frame.mask_count > 1 or has_full_row(self.frame)) or self.repeats:
            return False
        if self.problem.n < self.frame.live and not has_gaussian_angles(self.problem):
            return False  # Some rows of one Fourier transform, say, are blind to shifts.
        if self.exact:
            return True
        values, trust = self.amplitudes.values[0], self.amplitudes.weights[0]
        return inner((values * values) ** 2, trust) < _SPECKLE * float(trust.sum())

    @cached_property
    def clearly_true(self) -> bool:
        """Whether the residual is far too small for a false minimum."""
        spare_share = self.spare / max(self.problem.n, 1)
        ceiling = min(_CLEARLY_TRUE[self.frame.wave] * spare_share**3, _CLEARLY_TRUE[np.float32])
        return self.looks_random and self.caution * self.unexplained < ceiling

    @property
    def fits_by_chance(self) -> bool:
        """Whether wrong signs for real measurements could fit their amplitudes this closely.

        Of the 2^(N-1) patterns of signs, each leaves under a share q of the power outside a random
        subspace of k dimensions with a chance of about sqrt(choose(N, k) q^(N-k)).
        """
        n, k = self.problem.n, self.freedom
        if self.frame.wave is not np.float32 or not k < n < 2 * k:
            return False
        measured = np.maximum(self._fitted + self._residual, 0)
        left = squared_norm(np.sqrt(measured) - np.sqrt(self._fitted)) / (measured.sum() or 1.0)
        return 2 * (n - 1) * math.log(2) + log_choose(n, k) + (n - k) * math.log(left + EPSILON) > 0

    @cached_property
    def stray_light(self) -> float:
        """The excess of y where the fit is dark, as a share of its mean; 0 if chance explains it.

        A part of the signal that the fit misses adds its power to every row. Noise has no such
        mean, even if it grows with the intensity, and dark rows show it best.
        """
        trust, fitted, residual = self.amplitudes.weights[0], self._fitted, self._residual
        level = np.average(fitted + residual, weights=trust) if trust.any() else 0.0
        weights = trust * (fitted < _DARK * level)
        excess = weights * residual
        if excess.sum() <= _SIGNIFICANT * math.sqrt(squared_norm(excess)):
            return 0.0
        return float(excess.sum() / weights.sum() / level)

    @property
    def misses_signal(self) -> bool:
        """Whether much of the residual is signal, however many starts agree on the fit."""
        return self.stray_light > _STRAY

    def distance(self, x: Array) -> float:
        """The distance to x up to a global phase, relative to the larger of the two."""
        x, own = x * self._scales, self.point.x * self._scales
        size = max(squared_norm(own), squared_norm(x))
        return math.sqrt(squared_norm(self.problem.model.aligned(x, own) - own) / (size or 1.0))

    def found_again(self, attempts: Sequence[Refined], error: float = 0.0) -> bool:
        """Whether another start reached the same minimum, or one within this relative error."""
        return any(
            abs(other.loss - self.point.loss) <= SAME_LOSS * self.point.loss
            or self.distance(other.x) <= max(_SAME_PLACE, error)
            for other in (attempt.point for attempt in attempts)
            if other.x is not self.point.x
        )
