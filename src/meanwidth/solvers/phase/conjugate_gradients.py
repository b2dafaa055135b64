"""Nonlinear conjugate gradients on a batch of problems, shared by both losses.

Directions are multiplied in single precision, but z = B c is accumulated in double and recomputed
from the design after every large gain, so the answer has double-precision accuracy.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from meanwidth.core.arrays import Array, reciprocal
from meanwidth.core.budget import Budget
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.frames import Frame

LineSearch: TypeAlias = Callable[[Array, Array, Array, Array], None]
"""(members, z, change, out): move z[members] along `change` to the least loss, overwrite `change`
with the downhill direction there, and write the steps and losses into the two rows of `out`."""

# Single-precision products can be trusted while the loss is above this share of its first value.
_TRUSTED_FALL = 1e-10
# Progress is judged over this many steps, or this share of those taken.
_WINDOW, _WINDOW_SHARE = 2, 0.1


def minimise(
    frame: Frame,
    problems: Sequence[Problem],
    x: Array,
    scale: Array,
    advance: LineSearch,
    floors: Array,
    tol: float,
    max_steps: int,
    measured: Array | None = None,
) -> tuple[Array, Array]:
    """Lower each loss until it reaches its floor, or recent steps gain less than `tol` of it.

    The losses see z = B c / `scale`. `measured` is A x, if known. Returns the signals, and
    which of them converged.
    """
    design, budget = problems[0].design, problems[0].budget
    x, converged = x.copy(), np.zeros(len(x), bool)
    z = np.empty((len(x), design.shape[0]), np.result_type(frame.wave, float))
    members, per_gain = np.arange(len(x)), reciprocal(frame.gains)
    while members.size and max_steps > 0 and not budget.cut_short:
        z[members] = (design.forward(x[members].T).T if measured is None else measured) * (
            per_gain / scale[members, None]
        )
        run = _Run(frame, z, members, advance)
        max_steps -= run.descend(floors, tol, max_steps, budget)
        x[members] += frame.signal(run.moved[members]) * scale[members, None]
        converged |= run.converged
        members, measured = members[~converged[members]], None
    return x, converged


class _Run:
    """Polak-Ribiere steps from one exact z. Members of the batch drop out as they finish."""

    def __init__(self, frame: Frame, z: Array, members: Array, advance: LineSearch) -> None:
        self._frame, self._z, self._members, self._advance = frame, z, members, advance
        self.moved: Array = np.zeros((len(z), frame.size), frame.field)
        self.converged = np.zeros(len(z), bool)

    def descend(self, floors: Array, tol: float, max_steps: int, budget: Budget) -> int:
        frame, members = self._frame, self._members
        change: Array = np.zeros((members.size, self._z.shape[1]), frame.wave)
        direction, moved, previous = (self.moved[members] for _ in range(3))
        history = np.empty((max_steps + 1, len(self._z)))
        out = np.empty((2, members.size))
        last_size = np.full(members.size, np.inf)
        for count in range(max_steps + 1):
            self._advance(members, self._z, change, out)
            steps, losses = out
            moved += steps[:, None].astype(np.float32) * direction
            history[count, members] = losses
            if count == 0:
                # Keeps products far from underflow, however small the residual has become.
                boost = (1 / np.sqrt(losses + floors[members] + 1e-60))[:, None].astype(np.float32)
                untrusted = _TRUSTED_FALL * losses
            done = losses <= floors[members]
            if count >= (window := max(_WINDOW, int(_WINDOW_SHARE * count))):
                done |= history[count - window, members] - losses <= tol * losses
            leaving = done | (losses < untrusted)
            if count == max_steps or (not leaving.all() and budget.exhausted()):
                leaving[:] = True
            if leaving.any():
                self.converged[members[done]] = True
                self.moved[members[leaving]] = moved[leaving]
                if leaving.all():
                    break
                state = members, change, direction, moved, previous, last_size, boost, untrusted
                members, change, direction, moved, previous, last_size, boost, untrusted = (
                    values[~leaving] for values in state
                )
                out = np.empty((2, members.size))
            downhill = frame.adjoint(change)
            downhill *= boost
            size = np.vecdot(downhill, downhill).real
            inertia = np.maximum(size - np.vecdot(downhill, previous).real, 0) / last_size
            direction *= inertia[:, None].astype(np.float32)
            direction += downhill
            previous, last_size = downhill, size + 1e-30
            change = frame.forward(direction)
        return max(count, 1)
