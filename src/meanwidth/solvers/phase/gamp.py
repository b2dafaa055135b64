"""The start for sparse signals: batches of generalised approximate message passing."""

import math
from collections.abc import Iterator
from itertools import chain, product, zip_longest

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.channels import modulus_channel
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import balanced
from meanwidth.solvers.phase.guesses import beam_search, excess_power
from meanwidth.solvers.priors import SIMILAR, SpikeAndSlab

_STEPS, _DAMPING = 30, 0.7
# The widths of the beams, one for each round. With fewer measurements than it takes to name a
# support, success is rare, and only the second number of rounds is tried.
_WIDTHS, _LONG_SHOT = (16, 128, 512, 2048, 8192, 32768), 4
# A beam takes at most this many multiplications, and its guesses the second number of entries.
_BEAM_WORK, _BEAM_ENTRIES = 2**36, 2**22
# A batch has at most this many runs, which hold at most the second number of entries.
_RUNS, _BATCH_ENTRIES = 64, 2**19
# Guessed entries take this share of the power at most, and have these log odds of being in use.
_MOST_PINNED, _CERTAIN = 0.81, 20.0
# With less than this share of the power left uncertain, the support is plain.
_FOUND = 2e-3
# Correlated columns can make a run diverge, so its power is held below this many times y's.
_DIVERGED = 100.0
# Runs whose uncertainties stay within this share of each other have all met the noise.
_AGREED = 0.01
# The search ends once this many batches have found the best estimate, to within this cosine.
_CONFIRMED, _SAME = 5, 0.8
# A batch's best run is proposed unless its uncertainty exceeds the least so far by this factor.
_COMPETITIVE = 1.3
# Refining in a ball is slow and finds little that is new, so later batches must do this well.
_PROMISING = 0.7
# Entries less likely than this to be in use are left out of a proposal.
_UNLIKELY = 0.1
# The rows' total information stays above this, since early estimates of it can be negative.
_LEAST_PRECISION = 1e-3
# The share of nonzeros stays below this, so that its odds are finite.
_DENSEST = 0.9


def gamp(problem: Problem) -> Iterator[Array]:
    """The generalised approximate message passing of Schniter and Rangan (2014), with pins.

    Messages pass between the moduli and a spike-and-slab prior. Unlike `vamp` and the linear
    model's `propagate`, it needs no factorisation of A, and runs many guesses with each product.

    From a symmetric start no message carries information. Guessing that a few entries are large
    breaks the symmetry, and a right guess usually draws the rest of the support after it. Signals
    of equal magnitudes have no large entries, so a real guess is also run under a prior for those.
    """
    amplitudes = Amplitudes.of(balanced(problem), problem)
    found: list[Array] = []
    least, best = math.inf, problem.zeros()
    for guesses, prior in _batches(problem, amplitudes):
        c, variance = _best_run(problem, amplitudes, prior, guesses)
        bar = _PROMISING if problem.convex_set and len(found) > 1 else _COMPETITIVE
        found.append(c / (np.linalg.norm(c) or 1))
        if variance < bar * least or abs(np.vdot(found[-1], best)) > _SAME:
            yield amplitudes.signals(c[None])[0]
        if variance < least:
            least, best = variance, found[-1]
        confirmations = sum(abs(np.vdot(each, best)) > _SAME for each in found)
        if confirmations >= _CONFIRMED or problem.budget.exhausted():
            return


def _prior(problem: Problem, amplitudes: Amplitudes, equal: bool) -> SpikeAndSlab:
    """What the set suggests for a signal of unit norm, with Gaussian or with `equal` magnitudes."""
    within, frame, d = problem.within, amplitudes.frame, problem.d
    centred = SIMILAR if equal else 2 / math.pi  # This is the squared mean of a magnitude.
    group_of, kept = (within.column_count or problem.sum_of_norms).group_of, np.zeros(d, bool)
    parts = d if group_of is None else int(group_of.max()) + 1
    if counted := within.column_count:
        count, kept[list(counted.keep)] = counted.size, True
    else:
        radius, weights = problem.sum_of_norms.radius, problem.sum_of_norms.weights
        if weights is not None and group_of is None:
            kept = weights == 0
            radius /= weights[~kept].mean() if weights.any() else 1
        norm = amplitudes.scale[0] * frame.gain * np.median(frame.units[frame.units > 0])
        # Beyond a part for every two measurements, a prior has nothing more to give.
        ratio = min(radius / float(norm), math.sqrt(problem.n))
        count = min(ratio**2 / centred, problem.n / 2 * parts / d)
    share = min(max(count, 1) / parts, _DENSEST)
    log_odds = np.where(kept, _CERTAIN, math.log(share / (1 - share))).astype(np.float32)
    slabs, power = 1 if within.real_only else 2 * equal, 1 / max(share * d + int(kept.sum()), 1)
    return SpikeAndSlab(log_odds, power, slabs, group_of, centred if slabs else 0)


def _batches(problem: Problem, amplitudes: Amplitudes) -> Iterator[tuple[Array, SpikeAndSlab]]:
    """The likeliest guesses of each length that have not been run, from ever wider beams."""
    frame, rows = amplitudes.frame, amplitudes.frame.gains.size
    runs = min(max(_BATCH_ENTRIES // max(frame.size, rows), 1), _RUNS)
    kinds = (False,) if problem.is_complex else (False, True)
    priors = {equal: _prior(problem, amplitudes, equal) for equal in kinds}
    entries, group_of = 1 / priors[False].power, priors[False].group_of
    is_long_shot = group_of is None and problem.n < entries * math.log(
        math.e * frame.size / entries
    )
    widest = int(min(_BEAM_WORK / (entries * frame.size), _BEAM_ENTRIES)) // rows
    widths = sorted({min(width, max(widest, 2 * runs)) for width in _WIDTHS})
    tried: set[tuple[int, ...]] = set()
    for width, equal in product(widths[: _LONG_SHOT if is_long_shot else None], kinds):
        beam = beam_search(amplitudes, _largest_sizes(priors[equal].power, equal), width, group_of)
        by_rank = zip_longest(*(zip(*level, strict=True) for level in beam))
        guesses: list[Array] = []
        for places, values in filter(None, chain.from_iterable(by_rank)):
            if (key := (equal, *sorted(places))) not in tried:
                tried.add(key)
                guesses.append(np.zeros(frame.size, frame.field))
                guesses[-1][places] = values
            if len(guesses) == min(width, runs):
                break
        if guesses:
            yield np.array(guesses), priors[equal]


def _largest_sizes(power: float, equal: bool) -> Array:
    """The expected magnitudes of the entries that may be guessed, in a signal of unit norm."""
    ranks = np.arange(0.5, 1 / power)
    # The k-th largest of s Gaussian entries has about log(s / k) times the mean power.
    powers = np.full(ranks.size, power) if equal else -power * np.log(ranks * power)
    powers = np.minimum(powers, _MOST_PINNED)
    return np.sqrt(powers[powers.cumsum() <= _MOST_PINNED])


def _best_run(
    problem: Problem, amplitudes: Amplitudes, prior: SpikeAndSlab, u: Array
) -> tuple[Array, float]:
    """The estimate and uncertainty of the most certain run. A row of u is a guess at c / gain."""
    frame, excess, pins = amplitudes.frame, excess_power(problem), u.nonzero()
    variance = spread = 1 - np.vecdot(u, u).real[:, None]
    score: Array = np.zeros((len(u), frame.gains.size), frame.wave)
    mean, precision, history = u, spread, []
    for count in range(_STEPS):
        guess = frame.forward(u) * frame.gain - spread * score
        guess /= np.sqrt(np.maximum(squared_modulus(guess).mean(1, keepdims=True) / _DIVERGED, 1))
        message = modulus_channel(amplitudes.values, amplitudes.noise, guess, variance)
        variance, rate = message.variance, _DAMPING if count else 1.0
        information = np.maximum(message.curvature.sum(axis=1, keepdims=True), _LEAST_PRECISION)
        score = score + rate * (message.score - score)
        mean = mean + rate * (u - mean)
        precision = precision + rate * (frame.parts * information - precision)

        evidence = frame.adjoint(score * (frame.parts * frame.gain)) + precision * mean
        slab = prior.slab(evidence, precision)
        if excess is not None:  # A column that is heavy on uncertain rows is likelier in use.
            extra = (message.curvature * (1.0 if frame.wave is np.complex64 else 0.5)) @ excess
            power = np.minimum(squared_modulus(slab.mean), 2 * prior.power) + slab.variance
            slab.log_ratio[:] -= extra * power
        slab.log_ratio[pins] += _CERTAIN
        u, variances, probability = prior.with_spike(slab)
        spread = np.minimum(variances.sum(axis=1, keepdims=True), _DIVERGED)
        u /= np.sqrt(np.maximum(np.vecdot(u, u).real / _DIVERGED, 1))[:, None]
        history.append(variance)
        agreed = count > 2 and np.ptp(history[-3:]) < _AGREED * variance.min()
        if variance.min() < _FOUND or agreed or problem.budget.exhausted():
            break
    best = variance[:, 0].argmin()
    likely = probability[best] >= min(_UNLIKELY, probability[best].max())
    return np.where(likely, u[best], 0) * frame.gain, float(variance[best, 0])
