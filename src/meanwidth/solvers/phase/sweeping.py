"""When to stop sweeping, for the Kaczmarz methods."""

from collections.abc import Callable

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes, exact_misfit
from meanwidth.solvers.phase.frames.unit_rows import Balanced

# The search has left the plateau of random signals once the error is this share of its first value.
_ESCAPED = 0.3
# After that, a sweep that leaves more than this share of the error has met the noise.
_STALLED = 0.75
# The time on the plateau grows with this power of the unknowns for each measurement. This many
# sweeps are ample with one for each, and the last number with hardly any.
_PLATEAU_POWER, _SWEEPS_AT_PAR, _LEAST_SWEEPS = 1.5, 150, 3
# A sweep that is cut short by rounding understates the error that is left by at most this factor.
_UNDERSTATED = 30
# A little above the mean squared error that rounding leaves in single-precision data.
_SINGLE_ROUNDING = 5e-15


def sweep_until_done(
    problem: Problem,
    frame: Balanced,
    amplitudes: Amplitudes,
    sweep: Callable[[Array, Array], float],
    precision: float,
) -> Array:
    """Repeat `sweep(c, offsets)`, which moves c and returns the mean squared error it met.

    A sweep can lower that error only to `precision` times its first value. The exact measurements
    of c then become the offsets, and the sweeps go on with a correction.
    """
    c, x = frame.random(problem.rng), problem.zeros()[None]
    offsets = np.zeros(frame.gains.size, np.result_type(frame.wave, float))
    share = frame.live * (1 + problem.is_complex) / max(problem.n, 1)
    patience = _LEAST_SWEEPS + _SWEEPS_AT_PAR * share**_PLATEAU_POWER
    first = error = sweep(c[0], offsets)
    untrusted, goal, exact = precision, exact_misfit(frame), False
    if problem.exact_loss > problem.zero_loss:
        goal = _SINGLE_ROUNDING
    while not problem.budget.exhausted():
        previous, error = error, sweep(c[0], offsets)
        # The error was met during the sweep, so at its end it is lower by about half a sweep.
        exact = error <= goal or error**3 <= goal**2 * previous
        patience -= error > _STALLED * previous
        if exact or patience <= 0 or _STALLED * previous < error < _ESCAPED * first:
            break
        if error < untrusted:
            x += amplitudes.signals(frame, c)
            c[:], untrusted = 0, precision * max(error * error / previous, untrusted / _UNDERSTATED)
            offsets = problem.forward(x[0]) * (frame.per_gain / amplitudes.scale)
    x += amplitudes.signals(frame, c)
    return x[0] if exact or problem.sigma else amplitudes.polish(frame, [problem], x)[0]
