"""Symmetries of the intensities that no change of basis hides: separate signs, and conjugation.

Both show in the projection H on the range of A. The rows fall into parts that each have a sign or
phase of their own exactly if H is block diagonal. A is a real matrix, up to its basis and the
phases of its rows, exactly if those phases make H real.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus, squared_norm
from meanwidth.core.budget import Budget
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.phase_evidence import has_full_row, has_gaussian_angles
from meanwidth.solvers.cgls import cgls
from meanwidth.solvers.phase.balancing import balanced, derived
from meanwidth.solvers.phase.frame import Frame
from meanwidth.solvers.phase.whitening import is_well_conditioned, search_frame

# Values below the first share of the largest are zeros to rounding. Those below the second may be
# zeros to noise, and a link between rows is that faint if it is below this share of the typical.
_ROUNDING, _FAINT = 1e-6, 0.05
# A projection takes at most this many steps, to this relative squared size of its gradient.
_MAX_STEPS, _PRECISION = 100, 1e-6
# No more parts than this are tried.
_MAX_PARTS = 4
# A conjugate is tried if the range of A holds this share of its measurements.
_IN_RANGE = 0.9

_SEPARATE = (
    "Parts of x share no measurement, so each has a sign or phase of its own.",
    "Add measurements that involve both.",
)
_CONJUGATE = (
    "A is a real matrix in some basis, where the conjugate of x fits as well.",
    "Use dtype=float if x is real, or add measurements that are truly complex.",
)


def hidden_copies(problem: Problem, point: Point) -> Iterator[tuple[Array, tuple[str, str]]]:
    """Signals that may have the intensities of this one, each with its message and remedy."""
    base, sizes = balanced(problem), np.abs(point.x) * problem.design.column_magnitudes
    used, clear = (sizes[base.free] > share * sizes.max() for share in (_ROUNDING, _FAINT))
    whole = np.count_nonzero(used) == base.live
    if not point.z.any() or _is_generic(problem):
        return
    if whole:
        span = _Range(search_frame(problem), True, problem.budget)
        symmetries = derived(problem, "symmetries", span.symmetries)
    else:
        span = _Range(base, used, problem.budget)
        symmetries = span.symmetries()
    if (clear != used).any() and not has_full_row(base):
        # Faint entries may be noise, which links nothing. A'A has the zeros that this relies on.
        symmetries = symmetries + _Range(base, clear, problem.budget, steps=1).symmetries()
    z = point.z * base.per_gain
    scale = np.abs(z).max()
    for factors, conjugate in symmetries:
        c = span.solve(factors * (z.conj() if conjugate else z) / scale)[0]
        yield span.frame.signal(c)[0] * scale, _CONJUGATE if conjugate else _SEPARATE


def _is_generic(problem: Problem) -> bool:
    """Whether a glance rules out both symmetries, which spares a large design a dozen passes.

    In a well-conditioned design, either one makes the cosines between rows heavy-tailed.
    """
    frame = balanced(problem)
    if frame.mask_count:
        return any(np.count_nonzero(mask) == frame.live for mask in frame.design.masks)
    wide = len(frame.gains) <= frame.live
    return has_gaussian_angles(problem) and (wide or is_well_conditioned(problem))


@dataclass(frozen=True)
class _Range:
    """The range of some `columns` of a frame's design, on the rows that measure something."""

    frame: Frame
    columns: Array | bool
    budget: Budget
    steps: int = _MAX_STEPS

    def solve(self, z: Array) -> tuple[Array, Array]:
        """The c that fits z by least squares, as a batch of one, and H z."""
        frame, lit = self.frame, self.frame.gains > 0
        target: Array = (lit * z).astype(frame.wave)[None]
        first = 0.0
        steps = cgls(
            lambda c: lit * frame.forward(c), lambda r: self.columns * frame.adjoint(r), target
        )
        for step in islice(steps, self.steps + 1):
            first = first or squared_norm(step[2])
            if squared_norm(step[2]) <= _PRECISION * first or self.budget.exhausted():
                break
        return step[0], (target - step[1])[0]

    def symmetries(self) -> list[tuple[Array, bool]]:
        """Factors for the rows that may map the range into itself, and whether they conjugate it.

        A set of rows grows by those that H links to it, and each takes the phase of its link.
        """
        frame, rng = self.frame, np.random.default_rng(0)
        probe = frame.forward(self.columns * frame.random(rng))[0]
        apart = (frame.gains > 0) & (np.abs(probe) > _ROUNDING * np.abs(probe).max())
        phases, misses = np.zeros_like(probe), 1
        found: list[tuple[Array, bool]] = []
        while apart.any() and len(found) < _MAX_PARTS and not self.budget.exhausted():
            links = self.solve(phases * rng.standard_normal(probe.size))[1]
            squares = squared_modulus(links)
            reached = apart & (squares > _FAINT**2 * squares.mean())
            misses = 0 if reached.any() else misses + 1
            if misses > 1:  # One miss may be chance. After two, the next part grows from one row.
                found += [(np.where(apart, 1, -1), False)] * bool(phases.any())
                reached = np.arange(apart.size) == np.abs(apart * probe).argmax()
                links, misses = probe, 0
            phases[reached], apart = np.sign(links[reached]), apart & ~reached
        if frame.field is np.complex64 and self.steps > 1:
            mirrored = phases**2 * probe.conj()
            if squared_norm(self.solve(mirrored)[1]) > _IN_RANGE * squared_norm(mirrored):
                found.append((phases**2, True))
        return found
