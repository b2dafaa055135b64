"""Guesses at the largest entries of a sparse signal, by a beam search on the likelihood."""

import math
from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import CACHED_ENTRIES, Array, blocks, largest, squared_modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.channels import modulus_channel, modulus_log_likelihood
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import balanced, derived
from meanwidth.solvers.priors import pooled

# Above this many entries of A, its columns are alike enough to be treated as one.
_DETAILED_ENTRIES = 2**22
# Brightness speaks for an entry, but one very bright row must not speak for all, so a row's weight
# levels off at the inverse of this.
_SATURATION = 0.3
# Once less than this share of the power is left, a right guess stands out, and the beam narrows.
_NARROWING = 0.7


def excess_power(problem: Problem) -> Array | None:
    """|B_ij|^2 over its mean, less 1, for a dense design small enough for that to matter."""
    frame = balanced(problem)
    if not frame.is_stored or frame.gains.size * frame.size > _DETAILED_ENTRIES:
        return None
    return derived(problem, "excess", lambda: squared_modulus(frame.design.array) * frame.live - 1)


def beam_search(
    amplitudes: Amplitudes, sizes: Array, widest: int, group_of: Array | None
) -> Iterator[tuple[Array, Array]]:
    """The likeliest single entries, then pairs, and so on: their places and their values.

    The k-th entry has the k-th of `sizes`, in a signal of unit norm whose rest counts as Gaussian
    noise. The likeliest guess comes first. Without `excess_power` there are only single entries.
    """
    problem, frame = amplitudes.problems[0], amplitudes.frame
    z: Array = np.zeros((1, frame.gains.size), frame.wave)
    gains = pooled(_diagonal(problem, _expansion(amplitudes, z, 1.0)[1]), group_of)
    entries = np.argsort(-gains[0], kind="stable")[:widest, None]
    values: Array = np.full(entries.shape, sizes[0], frame.field)
    yield entries, values
    if excess_power(problem) is None:
        return
    columns = np.ascontiguousarray(frame.design.array.T) * frame.gain
    keys = problem.rng.integers(2**40, size=frame.size)
    z = values * columns[entries[:, 0]]
    likelihoods = modulus_log_likelihood(amplitudes.values, amplitudes.noise, z, 1 - sizes[0] ** 2)
    for count, size in enumerate(sizes[1:].tolist(), 1):
        left = 1 - float(sizes[:count] @ sizes[:count])
        width = math.ceil(widest * min(left / _NARROWING, 1) ** 3)
        rows, added, phases = _extensions(
            amplitudes, z, entries, likelihoods, left, size, 2 * width
        )
        # The same entries can be reached in several orders.
        kept = np.unique(keys[entries].sum(axis=1)[rows] + keys[added], return_index=True)[1]
        z = z[rows[kept]] + (size * phases[kept, None]) * columns[added[kept]]
        likelihoods = modulus_log_likelihood(amplitudes.values, amplitudes.noise, z, left - size**2)
        order = np.argsort(-likelihoods)[:width]
        z, kept, likelihoods = z[order], kept[order], likelihoods[order]
        entries = np.c_[entries[rows[kept]], added[kept]]
        values = np.c_[values[rows[kept]], size * phases[kept]]
        yield entries, values
        if problem.budget.exhausted():
            return


def _extensions(
    amplitudes: Amplitudes,
    z: Array,
    entries: Array,
    likelihoods: Array,
    left: float,
    size: float,
    count: int,
) -> tuple[Array, Array, Array]:
    """The `count` best ways to add an entry to a guess: which guess, which entry, and its phase.

    The log-likelihood is expanded to second order, so that two products score every way.
    """
    problem, frame = amplitudes.problems[0], amplitudes.frame
    places, best = np.zeros(0, int), np.zeros(0, "f")
    phases: Array = np.zeros(0, frame.field)
    for block in blocks(len(z), frame.size, 2 * CACHED_ENTRIES):
        score, weights = _expansion(amplitudes, z[block], left)
        slopes = frame.adjoint(score * (size * frame.gain))
        gains = slopes.real.copy() if problem.within.real_only else np.abs(slopes)
        gains += _diagonal(problem, size**2 / 2 * weights)
        gains += likelihoods[block, None]
        np.put_along_axis(gains, entries[block], -np.inf, axis=1)
        new = np.flatnonzero(gains > (best.min() if best.size >= count else -np.inf))
        places, best = np.r_[places, new + block.start * frame.size], np.r_[best, gains.flat[new]]
        phases = np.r_[phases, slopes.flat[new]]
        if best.size > 2 * count or block.stop == len(z):
            kept = largest(best, count)
            places, best, phases = places[kept], best[kept], phases[kept]
    phases = np.where((phases == 0) | problem.within.real_only, 1, np.sign(phases))
    return *np.divmod(places, frame.size), phases


def _expansion(amplitudes: Amplitudes, z: Array, left: float) -> tuple[Array, Array]:
    """The first and second derivatives of each row's log-likelihood in z."""
    variances = np.full(len(z), left)
    score, curvature, _ = modulus_channel(amplitudes.values, amplitudes.noise, z, variances)
    return score, curvature / (_SATURATION * np.minimum(curvature, 0) - 1)


def _diagonal(problem: Problem, weights: Array) -> Array:
    """The diagonal of B' diag(w) B less what its entries share, for each row w of weights."""
    if (excess := excess_power(problem)) is not None:
        return weights @ excess
    if not (scaled := balanced(problem).scaled).explicit:
        return problem.rng.random((1, scaled.shape[1]))
    rows = (weights[0] - weights.mean()) * scaled.row_scale**2
    return scaled.column_scale**2 * scaled.inner.column_squares(rows, scaled.centre)[None]
