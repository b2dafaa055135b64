"""The last resort: descent on the amplitudes from random signals."""

from collections.abc import Iterator

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames.conditioning import search_frame

# Luck helps only a small problem, which has few minima: starts times unknowns is about this.
_LUCK = 400
_MAX_STARTS = 12


def lucky_starts(problem: Problem) -> int:
    """How many starts are worth trying for their variety alone."""
    return min(max(_LUCK // problem.unknowns, 1), _MAX_STARTS)


def random_restarts(problem: Problem) -> Iterator[Array]:
    """Random signals, which descend first wherever the measurements alone could fix x."""
    frame = search_frame(problem)
    amplitudes = Amplitudes.of(frame, problem)
    for count in range(lucky_starts(problem)):
        x = amplitudes.signals(frame, frame.random(problem.rng))
        # Every other start stays raw, since amplitudes may all lead to the same few minima.
        descend = count % 2 == 0 and problem.n > problem.unknowns
        yield (amplitudes.polish(frame, [problem], x) if descend else x)[0]
