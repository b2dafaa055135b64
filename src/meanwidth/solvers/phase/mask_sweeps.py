"""The fast start for many masks: Kaczmarz's method, with a whole mask for a row."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import TINY, Array, squared_modulus
from meanwidth.core.jit import kernel, modulus
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames.balancing import balanced
from meanwidth.solvers.phase.frames.masks import Masks
from meanwidth.solvers.phase.sweeping import sweep_until_done

# Each entry overshoots by this factor on average over the masks.
_RELAXATION = 1.3
# Under its brightest mask it overshoots by no more than the first of these while the search is
# among random signals, which shaking helps it leave, and by the second below the error `_FOUND`.
# Moduli fix half of a spectrum, so steps below 4 are stable.
_MAX_RELAXATIONS, _FOUND = (3.3, 2.2), 0.12
# A little above the squared rounding error of single-precision transforms.
_PRECISION = 1e-11


def mask_sweeps(problem: Problem) -> Iterator[Array]:
    """From a random point, give each mask's spectrum its measured moduli in turn."""
    frame = balanced(problem)
    assert isinstance(frame, Masks)
    design, count = frame.inner, len(frame.masks)
    amplitudes = Amplitudes.of(frame, problem)
    moduli, trust = amplitudes.values.reshape(count, -1), amplitudes.trust.reshape(count, -1)
    brightest = np.maximum(squared_modulus(frame.masks).max(axis=0), TINY)
    steps = [np.minimum(_RELAXATION * count, most / brightest) for most in _MAX_RELAXATIONS]
    updates, total_trust = frame.masks.conj() * steps[0], float(trust.sum())

    def one_sweep(c: Array, offsets: Array) -> float:
        image, loss = c.reshape(design.signal_shape), 0.0
        for k, offset in enumerate(offsets.reshape(count, -1)):
            spectrum = design.transform(frame.masks[k] * image)
            loss += _corrections(spectrum.reshape(-1), offset, moduli[k], trust[k])
            wave = design.invert(spectrum)
            wave *= updates[k]
            image += wave if problem.is_complex else wave.real
        if loss < _FOUND * total_trust and len(steps) > 1:
            np.multiply(frame.masks.conj(), steps.pop(), out=updates)
        return loss / total_trust

    yield sweep_until_done(problem, frame, amplitudes, one_sweep, _PRECISION)


@kernel
def _corrections(spectrum: Array, offsets: Array, moduli: Array, trust: Array) -> float:
    """Replace the spectrum by the change that gives `offsets` + spectrum these moduli."""
    loss = 0.0
    for i in range(moduli.size):
        z = offsets[i] + spectrum[i]
        size = modulus(z)
        error = moduli[i] - size
        loss += trust[i] * error * error
        spectrum[i] = z * (trust[i] * error / size)
    return loss
