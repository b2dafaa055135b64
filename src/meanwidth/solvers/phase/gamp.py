"""The start for sparse signals: batches of generalised approximate message passing."""

import math
from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.channels import modulus_channel
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames import Balanced, PackedRows, balanced, remembered
from meanwidth.solvers.phase.sparsity import Sparsity
from meanwidth.solvers.priors import spike_and_slab

_RUNS_PER_BATCH, _MAX_BATCHES, _STEPS = 16, 16, 40
# A batch holds at most this many entries, and all batches together make the second number.
_BATCH_ENTRIES, _TOTAL_ENTRIES = 2**19, 2**21
_DAMPING = 0.7
# The pinned entry starts at this many standard deviations, and is held there for some steps.
_PIN, _PINNED_STEPS = 1.5, 4
_CERTAIN = 20.0
# With less than this share of the power left uncertain, the support is plain.
_FOUND = 2e-3
# Runs whose uncertainties stay within this share of each other have all met the noise.
_AGREED = 0.01
# A batch's best run is proposed unless its uncertainty exceeds the least so far by this factor.
_COMPETITIVE = 1.3
# Refining in a ball is slow and finds little that is new, so later batches must do this well.
_PROMISING = 0.7
# Above this many entries the columns are alike enough to share one precision.
_DETAILED_ENTRIES = 2**22


def gamp(problem: Problem) -> Iterator[Array]:
    """Pass messages between the moduli and a spike-and-slab prior, with one entry pinned.

    From a symmetric start no message carries information. Guessing that an entry is large breaks
    the symmetry; the guesses go in order of how the entry's column correlates with y.
    """
    frame = balanced(problem)
    amplitudes = Amplitudes.of(frame, problem)
    runs = _Runs(problem, frame, amplitudes)
    order = runs.ranking()
    length = max(frame.size, frame.gains.size)
    batch = min(max(_BATCH_ENTRIES // length, 1), _RUNS_PER_BATCH)
    total = min(batch * _MAX_BATCHES, max(_TOTAL_ENTRIES // length, 2), frame.size)
    least = math.inf
    for first in range(0, total, batch):
        u, variance = runs.best_of(order[first : first + batch])
        if variance < least * (
            _PROMISING if problem.convex_set and first > batch else _COMPETITIVE
        ):
            least = min(least, variance)
            yield amplitudes.signals(frame, u[None] * math.sqrt(frame.size))[0]
        if problem.budget.exhausted():
            return


class _Runs:
    """Works on u = c / sqrt(size), which has unit norm, and a matrix with entries of unit power."""

    def __init__(self, problem: Problem, frame: Balanced, amplitudes: Amplitudes) -> None:
        self._problem, self._frame, self._amplitudes = problem, frame, amplitudes
        self._gain = np.float32(math.sqrt(frame.size / frame.energy))
        units = frame.units[frame.units > 0]
        norm = float(amplitudes.scale[0] * self._gain * np.median(units))
        self._sparsity = Sparsity.of(problem, norm)
        self._excess = None
        if isinstance(frame, PackedRows) and math.prod(frame.inner.shape) <= _DETAILED_ENTRIES:
            self._excess = remembered(
                problem, "excess power", lambda: squared_modulus(frame.matrix) * frame.size - 1
            )

    def ranking(self) -> Array:
        """Entries in order of how likely each is to be large."""
        frame, amplitudes = self._frame, self._amplitudes
        if self._excess is None and not frame.inner.explicit:
            return self._problem.rng.permutation(frame.size)
        weights = amplitudes.trust[0] * (amplitudes.values[0] ** 2 - 1)
        if self._excess is not None:
            scores = weights.astype(np.float32) @ self._excess
        else:
            squares = frame.inner.column_squares(
                weights * frame.row_factors**2, np.zeros(frame.size)
            )
            scores = squares * frame.column_factors**2
        return np.argsort(-self._sparsity.pooled(scores[None])[0], kind="stable")

    def best_of(self, pinned: Array) -> tuple[Array, float]:
        """The estimate and uncertainty of the most certain run; each pins one of these entries."""
        frame, amplitudes, sparsity = self._frame, self._amplitudes, self._sparsity
        parts = frame.parts
        half = 1.0 if self._problem.is_complex else 0.5
        power = 1 / sparsity.entries
        # A nonnegative slab is taken as the Gaussian with the moments of a half-normal.
        centre = math.sqrt(2 / math.pi * power) if self._problem.within.ordered else 0.0
        slab, pins = power - centre**2, (np.arange(pinned.size), pinned)
        pin = min(_PIN * math.sqrt(power), 0.9)

        u: Array = np.zeros((pinned.size, frame.size), frame.field)
        u[pins] = pin
        variance = spread = np.full((pinned.size, 1), 1 - pin**2, np.float32)
        score: Array = np.zeros((pinned.size, frame.gains.size), frame.wave)
        mean, precision, history = u, spread, []
        for count in range(_STEPS):
            guess = frame.forward(u * self._gain) - spread * score
            message = modulus_channel(amplitudes.values, amplitudes.noise, guess, variance)
            variance, rate = message.variance, _DAMPING if count else 1.0
            total = parts * np.maximum(message.curvature.sum(axis=1, keepdims=True), 1e-3)
            score = score + rate * (message.score - score)
            mean = mean + rate * (u - mean)
            precision = precision + rate * (total - precision)
            evidence = frame.adjoint(score * (parts * self._gain))
            evidence += precision * mean
            evidence += centre / slab

            width = 1 / (precision + 1 / slab)
            squares = squared_modulus(evidence) * width**2
            support = np.zeros(u.shape, np.float32) - centre**2 / (2 * slab)
            if self._excess is not None:  # a column heavy on uncertain rows is likelier in use
                pull = (message.curvature * (parts * half)) @ self._excess
                support -= pull * (width + np.minimum(squares, 2 * power))
            support[pins] += _CERTAIN
            if sparsity.group_of is not None:  # the rest of the group vouches for an entry
                own = half * (squares / width + np.log(width / slab))
                support = sparsity.pooled(support + own) - own
            u, variances, probability = spike_and_slab(
                evidence, precision, slab, support + sparsity.log_odds
            )
            spread = variances.sum(axis=1, keepdims=True)
            if count < _PINNED_STEPS:
                u[pins] = np.maximum(u[pins].real, pin)
            history.append(variance)
            agreed = (
                len(history) > _PINNED_STEPS and np.ptp(history[-3:]) < _AGREED * variance.min()
            )
            if variance.min() < _FOUND or agreed or self._problem.budget.exhausted():
                break
        best = np.nan_to_num(variance[:, 0], nan=np.inf).argmin()
        likely = probability[best] >= min(0.1, probability[best].max())
        return np.where(likely, u[best], 0), float(variance[best, 0])
