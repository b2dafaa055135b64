"""The start that asks nothing of the design: descent on the amplitudes from a random signal."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames import balanced

_POWER_STEPS = 30
# Rows darker than average count against a direction, but by no more than 1 over this.
_DARK_FLOOR = 1.0


def spectral(problem: Problem) -> Iterator[Array]:
    """The leading eigenvector of B' diag(t) B, where t rises with the measured modulus."""
    frame = balanced(problem)
    amplitudes = Amplitudes.of(frame, problem)
    squares = amplitudes.values**2
    weights = (amplitudes.trust * squares / (squares + _DARK_FLOOR)).astype(np.float32)
    c = frame.random(problem.rng)
    for _ in range(_POWER_STEPS):
        z = frame.forward(c)
        c = frame.adjoint(weights * z)
        c /= np.linalg.norm(c) or 1
        if problem.budget.exhausted():
            break
    yield amplitudes.polish(frame, [problem], amplitudes.signals(frame, c))[0]
