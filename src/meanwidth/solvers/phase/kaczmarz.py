"""The fast start for a dense design with many rows."""

from collections.abc import Iterator

from meanwidth.core.arrays import Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.amplitudes import Amplitudes
from meanwidth.solvers.phase.frames.balancing import balanced
from meanwidth.solvers.phase.frames.packed_rows import PackedRows
from meanwidth.solvers.phase.frames.row_projections import shuffled_rows, sweep
from meanwidth.solvers.phase.sweeping import sweep_until_done

# Overshooting makes up for the phase, which a complex measurement leaves free.
_COMPLEX_RELAXATION = 1.25
# A little above the squared rounding error of the 16-bit rows.
_PRECISION = 2e-6


def kaczmarz(problem: Problem) -> Iterator[Array]:
    """From a random point, project on {c : |<row, c>| = modulus} for each row in turn."""
    frame = balanced(problem)
    assert isinstance(frame, PackedRows)
    amplitudes = Amplitudes.of(frame, problem)
    steps = amplitudes.trust[0] * (_COMPLEX_RELAXATION if problem.is_complex else 1)
    order = shuffled_rows(frame, problem.rng)

    def one_sweep(c: Array, offsets: Array) -> float:
        return sweep(frame, order, c, offsets, amplitudes.values[0], steps) / float(steps.sum())

    for _ in range(2):  # a second run confirms the first, or makes up for it, without whitening
        yield sweep_until_done(problem, frame, amplitudes, one_sweep, _PRECISION)
