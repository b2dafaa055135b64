"""Whether a design is well conditioned as it stands, which decides the frame to search in."""

import numpy as np

from meanwidth.core.arrays import squared_norm
from meanwidth.models.problem import Problem
from meanwidth.solvers.phase.frames import Frame, PackedRows, balanced, remembered
from meanwidth.solvers.phase.row_projections import sweep
from meanwidth.solvers.phase.whitening import can_whiten, whitened

# Below this many rows for each column, even Gaussian rows are too ill-conditioned to leave alone.
_TALL = 2.5
# A random vector has more than this share of its typical part in a null direction 99 times in 100.
_VANISHED = 1e-4
_MAX_SWEEPS = 14
# Each sweep of a well-conditioned design leaves less than this share of the squared norm.
_SLOWEST_SHRINKAGE = 0.45


def is_well_conditioned(problem: Problem) -> bool:
    """Whether the design is dense and tall, and has full rank by a wide margin.

    Projecting a random vector on the null space of each row in turn leaves its part in the null
    space of A, and removes the rest quickly only if A is well conditioned.
    """
    frame = balanced(problem)
    if not isinstance(frame, PackedRows):
        return False
    parts = 2 if frame.wave is not frame.field else 1
    tall = parts * np.count_nonzero(frame.gains) >= _TALL * frame.size
    return tall and remembered(problem, "well conditioned", lambda: _empties_quickly(frame))


def _empties_quickly(frame: PackedRows) -> bool:
    rng = np.random.default_rng(0)
    c, order = frame.random(rng)[0], rng.permutation(frame.gains.size)
    offsets, zeros = np.zeros(order.size, np.result_type(frame.wave, float)), np.zeros(order.size)
    steps = (frame.gains > 0).astype(np.float32) * (1 if frame.wave is frame.field else 0.5)
    size = squared_norm(c)
    for _ in range(_MAX_SWEEPS):
        sweep(frame, order, c, offsets, zeros, steps)
        previous, size = size, squared_norm(c)
        if size < _VANISHED or size > _SLOWEST_SHRINKAGE * previous:
            break
    return size < _VANISHED


def search_frame(problem: Problem) -> Frame:
    """The cheapest frame in which gradient methods converge quickly."""
    if is_well_conditioned(problem) or not can_whiten(problem):
        return balanced(problem)
    return whitened(problem)
