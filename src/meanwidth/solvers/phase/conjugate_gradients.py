"""Nonlinear conjugate gradients on a batch of problems, shared by both losses.

This is the method of Polak and Ribière (1969). Each direction is the score g plus
max(<g, g - h>, 0) / |h|^2 times the last direction, where h is the last score. Unlike `cgls`
it needs no quadratic loss, and unlike `lbfgs` it searches lines exactly and takes a batch.

Directions are multiplied in single precision, but z = B c is accumulated in double and recomputed
from the design after every large gain, so the answer has double-precision accuracy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from meanwidth.core.arrays import TINY, Array
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.frame import Frame

# Single-precision products can be trusted while the loss is above this share of its first value.
_TRUSTED_FALL = 1e-10
# Progress is judged over this many steps, or this share of those taken.
_WINDOW, _WINDOW_SHARE = 2, 0.1
# A large problem that is still descending after this many steps, and steps times rows, is in a flat
# valley whose points are all as good. The tolerance is then loosened by the last factor.
_LONG_STEPS, _LONG_WORK, _LOOSENING = 200, 2**25, 1e3


@dataclass(frozen=True)
class Descent:
    """Losses that see z = B c / `scale`, for problems that differ only in y.

    Attributes:
        advance: Given (members, z, change, out), moves z[members] along `change` to the least
            loss, overwrites `change` with the score of z there, and writes the steps and
            the losses into the two rows of `out`.
        floors: The loss at which each problem is solved.
        movable: Which coordinates may change, if not all.
    """

    frame: Frame
    problems: Sequence[Problem]
    scale: Array
    advance: Callable[[Array, Array, Array, Array], None]
    floors: Array
    movable: Array | None = None

    def minimise(
        self, x: Array, tol: float, max_steps: int, measured: Array | None = None
    ) -> tuple[Array, Array]:
        """Lower each loss to its floor, or until recent steps gain less than `tol` of it.

        `measured` is A x, if known. Returns the signals, and which of them converged.
        """
        frame, design, budget = self.frame, self.problems[0].design, self.problems[0].budget
        x, converged = x.copy(), np.zeros(len(x), bool)
        z = np.empty((len(x), design.shape[0]), np.result_type(frame.wave, float))
        members = np.arange(len(x))
        while members.size and max_steps > 0 and not budget.cut_short:
            measured = design.forward(x[members].T).T if measured is None else measured
            z[members] = measured * (frame.per_gain / self.scale[members, None])
            moved, steps = self._run(z, members, converged, tol, max_steps)
            x += frame.signal(moved) * self.scale[:, None]
            members, measured, max_steps = members[~converged[members]], None, max_steps - steps
        return x, converged

    def _run(
        self, z: Array, members: Array, converged: Array, tol: float, max_steps: int
    ) -> tuple[Array, int]:
        """Step from one exact z, and return the moves and the number of steps."""
        frame, budget = self.frame, self.problems[0].budget
        moved: Array = np.zeros((len(z), frame.size), frame.field)
        change: Array = np.zeros((members.size, z.shape[1]), frame.wave)
        direction, previous, last_slope = moved[members], moved[members], np.inf + members
        history = np.empty((max_steps + 1, len(z)))
        for count in range(max_steps + 1):
            steps, losses = out = np.empty((2, members.size))
            self.advance(members, z, change, out)
            moved[members] += steps[:, None].astype(np.float32) * direction
            history[count, members] = losses
            if count == max(_LONG_STEPS, _LONG_WORK // z.shape[1]):
                tol *= _LOOSENING
            done = losses <= self.floors[members]
            if count >= (window := max(_WINDOW, int(_WINDOW_SHARE * count))):
                done |= history[count - window, members] - losses <= tol * losses
            first = history[0, members]
            going = ~done & (losses > _TRUSTED_FALL * first)
            if not going.all():
                converged[members[done]] = True
                state = members, change, direction, previous, last_slope, first
                members, change, direction, previous, last_slope, first = (v[going] for v in state)
            if not members.size or count == max_steps or budget.exhausted():
                break
            score = frame.adjoint(change)
            score *= (first**-0.5)[:, None].astype(np.float32)  # This avoids underflow.
            if self.movable is not None:
                score *= self.movable
            slope = np.vecdot(score, score).real
            momentum = np.maximum(slope - np.vecdot(score, previous).real, 0) / last_slope
            direction *= momentum[:, None].astype(np.float32)
            direction += score
            previous, last_slope = score, slope + TINY
            change = frame.forward(direction)
        return moved, max(count, 1)
