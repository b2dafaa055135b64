"""The start for few measurements: vector approximate message passing."""

from collections.abc import Iterator, Sequence

import numpy as np

from meanwidth.core.arrays import Array, largest, squared_modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.channels import modulus_channel
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.whitening import whitened

_DAMPING = 0.8
# The first guess carries this share of the power, which breaks the symmetry of the phase.
_FIRST_POWER = 0.01
# Descent takes over once this share of the power is left uncertain, or after this many steps. Real
# measurements go further, since descent cannot change a sign.
_STOP = {np.float32: (1e-5, 120), np.complex64: (2e-3, 500)}
# A run whose guess moves by less than this share of its uncertainty has reached a fixed point.
_SETTLED = 1e-4
# One that moves by this many times the power has diverged, as it may on a degenerate design.
_DIVERGED = 1e4
# A later run is pushed towards random phases at this many uncertain rows, for so many steps.
_PINS, _PIN_STRENGTH, _PINNED_STEPS = 6, 2.0, 25
# Later runs go in rounds. Large problems have fewer, since there all runs behave alike.
_ROUNDS, _RUNS_PER_ROUND, _RERUN_ENTRIES = 4, 8, 2**16
# A round's best run is proposed if it leaves less than this share of the least uncertainty so far.
_PROMISING = 0.8
# Each half of a step passes on at least this share of the variance, and the channel leaves the
# second share, so that single precision can divide by them.
_LEAST_SHARE, _LEAST_LEFT = 1e-4, 1e-5


def vamp(problem: Problem) -> Iterator[Array]:
    """The vector approximate message passing of Schniter, Rangan and Fletcher (2016).

    It alternates between the posterior of z given its moduli, and that of z = A x given a Gaussian
    x. The linear model's expectation propagation has its nonlinear half on x instead, and this one
    has it on z, so the two share no step.

    Each step passes on only what it adds to its input, which lets the method work close to the
    information limit. A small problem can trap every plain run at the same point, so later runs
    are pinned to guessed phases at the rows that the first one left most uncertain.
    """
    frame = whitened(problem)
    amplitudes = Amplitudes.of(frame, problem)
    c, _ = _pass_messages(amplitudes, frame.random(problem.rng))
    yield amplitudes.descend(amplitudes.signals(c))[0]

    unexplained = amplitudes.weights * (amplitudes.values**2 - squared_modulus(frame.forward(c)))
    candidates = largest(unexplained[0], 2 * _PINS)
    affordable = max(_RERUN_ENTRIES // frame.gains.size, 1)
    runs = min(_RUNS_PER_ROUND, affordable)
    least = np.inf
    for _ in range(min(_ROUNDS, affordable // runs)):
        pins: Array = np.zeros((runs, frame.gains.size), frame.wave)
        for row in pins:
            pinned = problem.rng.permutation(candidates)[:_PINS]
            phases = np.exp(2j * np.pi * problem.rng.random(pinned.size))
            row[pinned] = _PIN_STRENGTH * np.sign(phases.real if row.dtype.kind == "f" else phases)
        starts = np.concatenate([frame.random(problem.rng) for _ in range(runs)])
        c, variances = _pass_messages(amplitudes, starts, pins)
        if variances.min() < _PROMISING * least:
            least = variances.min()
            yield amplitudes.descend(amplitudes.signals(c[[variances.argmin()]]))[0]


def vamp_together(problems: Sequence[Problem]) -> Array:
    """The first run, for each of several problems that differ only in y."""
    frame = whitened(problems[0])
    amplitudes = Amplitudes.of(frame, *problems)
    starts = np.repeat(frame.random(problems[0].rng), len(problems), axis=0)
    return amplitudes.descend(amplitudes.signals(_pass_messages(amplitudes, starts)[0]))


def _pass_messages(
    amplitudes: Amplitudes, c: Array, pins: Array | None = None
) -> tuple[Array, Array]:
    """The estimate and variance of each run. Pinned runs share a problem, and stop together."""
    frame, budget = amplitudes.frame, amplitudes.problems[0].budget
    assert frame.spectrum is not None
    rows = max(int(np.count_nonzero(frame.gains)), 1)
    prior = frame.spectrum * np.float32(frame.rank / frame.spectrum.sum() / frame.energy)
    estimates = c * np.float32(_FIRST_POWER**0.5)
    variances: Array = np.full(len(c), 1 - _FIRST_POWER, np.float32)
    members: Array = np.arange(len(c))
    guess, variance = frame.forward(estimates), np.array(variances[:, None])
    moduli, noise = amplitudes.values, amplitudes.noise
    found, steps = _STOP[frame.wave]
    for count in range(steps):
        push = pins[members] if pins is not None and count < _PINNED_STEPS else None
        pushed = guess if push is None else guess + push * variance
        score, curvature, variance = modulus_channel(moduli, noise, pushed, variance)
        # The channel's own contribution is z ~ N(evidence / precision, 1 / precision).
        gained = variance * curvature.sum(axis=1, keepdims=True) / rows
        gained = np.clip(gained, _LEAST_SHARE, 1 - _LEAST_LEFT)
        precision = gained / (variance * (1 - gained))
        evidence = score if push is None else score + push
        evidence *= 1 / (1 - gained)
        evidence += precision * guess
        spread = prior / (1 + frame.parts * precision * prior)
        c = frame.adjoint(evidence)
        c *= frame.parts * spread
        left = spread.sum(axis=1, keepdims=True) / rows
        new_variance = left / np.maximum(1 - precision * left, _LEAST_SHARE)
        move = frame.forward(c)
        move -= left * evidence
        move *= new_variance / left
        move -= guess
        guess += _DAMPING * move
        variance += _DAMPING * (new_variance - variance)
        estimates[members], variances[members] = c, variance[:, 0]

        going = variance[:, 0] > found
        if pins is not None and not going.all():
            break
        moved = np.vecdot(move, move).real / rows
        going &= moved < _DIVERGED
        if count >= _PINNED_STEPS:
            going &= moved > _SETTLED * variance[:, 0]
        if not going.any() or budget.exhausted():
            break
        if not going.all():
            members, guess, variance = members[going], guess[going], variance[going]
            if pins is None:
                moduli, noise = moduli[going], noise[going]
    return estimates, variances
