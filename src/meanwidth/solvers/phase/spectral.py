"""The start that needs only a few products with A: a spectral estimate, then descent."""

from collections.abc import Iterator

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames.balancing import balanced

# Enough to lean towards the signal; descent on the amplitudes does the rest.
_POWER_STEPS = 12


def spectral(problem: Problem) -> Iterator[Array]:
    """The leading eigenvector of B' diag(t) B, where t is 1 on the brightest third of the rows."""
    frame = balanced(problem)
    amplitudes = Amplitudes.of(frame, problem)
    weights = amplitudes.trust * (amplitudes.values >= np.quantile(amplitudes.values, 2 / 3))
    c = frame.random(problem.rng)
    length = np.linalg.norm(c)
    for _ in range(_POWER_STEPS):
        c = frame.adjoint(weights * frame.forward(c))
        c *= length / (np.linalg.norm(c) or 1)
        if problem.budget.exhausted():
            break
    yield amplitudes.polish(frame, [problem], amplitudes.signals(frame, c))[0]
