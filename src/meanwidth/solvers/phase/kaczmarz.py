"""The fast starts for many measurements: Kaczmarz's method, by rows or by whole masks."""

from collections.abc import Callable, Iterator

import numpy as np

from meanwidth.core.arrays import TINY, Array, squared_modulus
from meanwidth.core.jit import kernel, modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes, exact_misfit
from meanwidth.solvers.phase.balancing import balanced

# Overshooting makes up for the phase, which a complex measurement leaves free.
_COMPLEX_RELAXATION = 1.25
# Each entry overshoots by this factor on average over the masks.
_MASK_RELAXATION = 1.3
# Under its brightest mask it overshoots by no more than the first of these while the search is
# among random signals, which shaking helps it leave, and by the second below the error `_FOUND`.
# Moduli fix half of a spectrum, so steps below 4 are stable.
_MAX_RELAXATIONS, _FOUND = (3.3, 2.2), 0.12
# These lie a little above the squared rounding errors of 16-bit rows and of transforms.
_ROW_PRECISION, _MASK_PRECISION = 2e-6, 1e-11
# The search has left the plateau of random signals once the error is this share of its first value.
_ESCAPED = 0.3
# After that, a sweep that leaves more than this share of the error has met the noise.
_STALLED = 0.75
# The time on the plateau grows with this power of the unknowns for each measurement. This many
# sweeps are ample with one for each, and the last number with hardly any.
_PLATEAU_POWER, _SWEEPS_AT_PAR, _LEAST_SWEEPS = 1.5, 150, 3
# A sweep that is cut short by rounding understates the error that is left by at most this factor.
_UNDERSTATED = 30
# This is a little above the mean squared error that rounding leaves in single-precision data.
_SINGLE_ROUNDING = 5e-15


def kaczmarz(problem: Problem) -> Iterator[Array]:
    """The phaseless Kaczmarz method of Wei (2015), from a random point.

    It projects on {c : |<row, c>| = modulus} for each row in turn.
    """
    frame = balanced(problem)
    amplitudes = Amplitudes.of(frame, problem)
    steps = amplitudes.weights[0] * (_COMPLEX_RELAXATION if problem.is_complex else 1)
    sweep = frame.design.sweeper(problem.rng)

    def one_sweep(c: Array, offsets: Array) -> float:
        return sweep(c, offsets, amplitudes.values[0], steps) / float(steps.sum())

    for _ in range(2):  # A second run confirms the first, or makes up for it, without whitening.
        yield _sweep_until_done(problem, amplitudes, one_sweep, _ROW_PRECISION)


def mask_sweeps(problem: Problem) -> Iterator[Array]:
    """The block Kaczmarz method of Wei (2015), from a random point.

    It gives the spectrum under each mask its measured moduli in turn.
    """
    amplitudes = Amplitudes.of(frame := balanced(problem), problem)
    design, masks, count = frame.design, frame.design.modulations, frame.mask_count
    moduli, weights = amplitudes.values.reshape(count, -1), amplitudes.weights.reshape(count, -1)
    brightest = np.maximum(squared_modulus(masks).max(axis=0), TINY)
    steps = [np.minimum(_MASK_RELAXATION * count, most / brightest) for most in _MAX_RELAXATIONS]
    updates, total = masks.conj() * steps[0], float(weights.sum())

    def one_sweep(c: Array, offsets: Array) -> float:
        image, loss = c.reshape(design.signal_shape), 0.0
        for k, offset in enumerate(offsets.reshape(count, -1)):
            spectrum = design.transform(masks[k] * image)
            loss += _corrections(spectrum.reshape(-1), offset, moduli[k], weights[k])
            wave = design.invert(spectrum)
            wave *= updates[k]
            image += wave if problem.is_complex else wave.real
        if loss < _FOUND * total and len(steps) > 1:
            np.multiply(masks.conj(), steps.pop(), out=updates)
        return loss / total

    yield _sweep_until_done(problem, amplitudes, one_sweep, _MASK_PRECISION)


@kernel
def _corrections(spectrum: Array, offsets: Array, moduli: Array, weights: Array) -> float:
    """Replace the spectrum by the change that gives `offsets` + spectrum these moduli."""
    loss = 0.0
    for i in range(moduli.size):
        z = offsets[i] + spectrum[i]
        size = modulus(z)
        error = moduli[i] - size
        loss += weights[i] * error * error
        spectrum[i] = z * (weights[i] * error / size)
    return loss


def _sweep_until_done(
    problem: Problem, amplitudes: Amplitudes, step: Callable[..., float], precision: float
) -> Array:
    """Repeat `step(c, offsets)`, which sweeps c once and returns the mean squared error it met.

    A sweep can lower that error only to `precision` times its first value. The exact measurements
    of c then become the offsets, and the sweeps go on with a correction.
    """
    frame = amplitudes.frame
    c, x = frame.random(problem.rng), problem.zeros()[None]
    offsets = np.zeros(frame.gains.size, np.result_type(frame.wave, float))
    share = frame.live * (1 + problem.is_complex) / max(problem.n, 1)
    patience = _LEAST_SWEEPS + _SWEEPS_AT_PAR * share**_PLATEAU_POWER
    first = error = step(c[0], offsets)
    untrusted, goal, exact = precision, exact_misfit(frame), False
    if problem.exact_loss > problem.zero_loss:
        goal = _SINGLE_ROUNDING
    while not problem.budget.exhausted():
        previous, error = error, step(c[0], offsets)
        # The error was met during the sweep, so at its end it is lower by about half a sweep.
        exact = error <= goal or error**3 <= goal**2 * previous
        patience -= error > _STALLED * previous
        if exact or patience <= 0 or _STALLED * previous < error < _ESCAPED * first:
            break
        if error < untrusted:
            x += amplitudes.signals(c)
            c[:], untrusted = 0, precision * max(error * error / previous, untrusted / _UNDERSTATED)
            offsets = problem.forward(x[0]) * (frame.per_gain / amplitudes.scale)
    x += amplitudes.signals(c)
    return x[0] if exact or problem.sigma else amplitudes.descend(x)[0]
