"""Shrink-wrap, of Marchesini and others (2003): a support that tightens around the image."""

from itertools import islice
from typing import Any

import numpy as np
from scipy import ndimage

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.models.problem import Problem
from meanwidth.solvers.douglas_rachford import douglas_rachford
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.balancing import balanced

# The support is where the blurred image exceeds a share of its typical level. Lower shares are
# tried if a higher one cuts into the object.
_SHARES = (0.35, 0.15, 0.05)
# The width of the blur in each round, in pixels.
_BLURS = np.geomspace(2.5, 0.35, 20)
# The reflections of one round and their relaxation, and the projections that end a search.
_STEPS, _RELAXATION, _POLISH = 80, 0.6, 60
# A support is worth having if it keeps at most this share of the entries.
_TIGHTER = 0.9
# Each parameter that is dropped may raise the misfit by this many times the variance of the noise.
_ALLOWANCE = 3.0


def shrink_wrap(problem: Problem, start: Array) -> tuple[Array, Array | None]:
    """Alternate between reflections on a support, and the support of their blurred mean.

    Returns an image and its support. That is None unless the amplitudes fit about as well on it as
    they do without it.
    """
    amplitudes, shape = Amplitudes.of(balanced(problem), problem), problem.design.signal_shape
    loose = balanced(problem).units > 0
    best, least = _polished(amplitudes, start, loose)
    for share in _SHARES:
        x = best
        for blur in _BLURS:
            support = loose & _bright(x.reshape(shape), blur, share)
            if problem.budget.exhausted() or not support.any():
                return best, None
            x = _reflected(amplitudes, x, support)
        x, misfit = _polished(amplitudes, x, support)
        released, lower = _polished(amplitudes, x, loose)
        if lower < least:
            best, least = released, lower
        if support.sum() > _TIGHTER * loose.sum():
            break
        held, freed = (int(np.count_nonzero(each.view(float))) for each in (x, best))
        variance = least / max(problem.n - freed, 1)
        if misfit - least <= _ALLOWANCE * variance * max(freed - held, 1):
            return x, support
    return best, None


def _bright(image: Array, blur: float, share: float) -> Array:
    smooth = ndimage.gaussian_filter(np.abs(image), blur).ravel()
    return smooth * smooth.sum() > share * squared_norm(smooth)


def _image(amplitudes: Amplitudes, fields: Array, support: Array) -> Array:
    return amplitudes.problems[0].project(amplitudes.image(fields)) * support


def _reflected(amplitudes: Amplitudes, x: Array, support: Array) -> Array:
    """The mean of the iterates, which noise keeps from settling."""

    def on_support(fields: Array) -> Array:
        return amplitudes.fields(_image(amplitudes, fields, support))

    steps = douglas_rachford(on_support, amplitudes.project, amplitudes.fields(x), _RELAXATION)
    total: Any = sum(step.x for step in islice(steps, _STEPS))
    return _image(amplitudes, total / _STEPS, support)


def _polished(amplitudes: Amplitudes, x: Array, support: Array) -> tuple[Array, float]:
    """x after alternating projections, and the misfit of its amplitudes."""
    for _ in range(_POLISH):
        x = _image(amplitudes, amplitudes.project(amplitudes.fields(x)), support)
    fields = amplitudes.fields(x)
    return x, squared_norm(amplitudes.project(fields) - fields)
