"""The projected-gradient loop, for every set, design and model."""

import math
from collections import deque
from collections.abc import Callable
from typing import Protocol

from meanwidth.core.arrays import EPSILON, Array, inner, squared_norm
from meanwidth.core.budget import Budget

# A step may raise the loss above its last value, but not above all of this many recent ones.
_MEMORY = 10
# A step must gain this share of what the gradient promises.
_SUFFICIENT_DECREASE = 1e-4
# The short Barzilai-Borwein length is used when it falls below this share of the long one; it
# is then the least of this many recent ones.
_SHORT_STEP_SHARE, _SHORT_MEMORY = 0.5, 3
# Updating A x by increments gathers rounding error, so it is recomputed this often.
_REFRESH_PERIOD = 100
# Halving a length this often takes it below rounding.
_MAX_HALVINGS = 60
# A loss that is higher by this factor is equal, to rounding.
_AS_LOW = 1 + 8 * EPSILON


class Objective(Protocol):
    """A loss that depends on x through z = A x, with a set or a convex charge on x."""

    @property
    def convex_set(self) -> bool: ...

    @property
    def budget(self) -> Budget: ...

    def proximal(self, x: Array, length: float) -> Array: ...

    def charge(self, x: Array) -> float: ...

    def forward(self, x: Array) -> Array: ...

    def loss(self, z: Array) -> float: ...

    def score(self, z: Array) -> Array:
        """Minus half the gradient of the loss with respect to x."""

    def best_step(self, z: Array, change: Array) -> float:
        """The t that minimises loss(z + t * change)."""


class Plateau:
    """Watches the least loss over `window` steps, or over this share of all if that is more."""

    def __init__(self, window: int, share: float = 0.0) -> None:
        self._window, self._share, self._least = window, share, [math.inf]

    @property
    def steps(self) -> int:
        return len(self._least) - 1

    def is_reached(self, loss: float, tol: float) -> bool:
        """Record a step, and say whether the recent ones gained less than `tol` of the loss."""
        least = self._least
        least.append(min(loss, least[-1]))
        window = max(self._window, int(self._share * self.steps))
        return self.steps > window and least[-1 - window] - least[-1] <= tol * least[-1]


def descend(
    objective: Objective,
    x: Array,
    finished: Callable[[Array, float, Array], bool],
    max_steps: int,
    length: float = 0.0,
) -> tuple[Array, bool]:
    """Iterate x <- P(x + t g) from a point of the set; return the best x and whether it converged.

    This is the spectral projected gradient method of Birgin, Martinez and Raydan (2000). Here g
    is the score, or minus half the gradient, and t is an adaptive Barzilai-Borwein length. If a
    step gains too little, then in a convex set the exact minimum along it is taken, which needs no
    further product with A. In another set t is halved. `finished(x, loss, g)` ends the iteration,
    and `length` is a first t for callers that know a good one. Under a penalty, P is its proximal
    map, as in Wright, Nowak and Figueiredo (2009).
    """
    z, paid = objective.forward(x), objective.charge(x)
    loss, score = objective.loss(z) + paid, objective.score(z)
    best, best_loss = x, loss
    recent_losses = deque([loss], maxlen=_MEMORY)
    short_lengths: deque[float] = deque(maxlen=_SHORT_MEMORY)
    for count in range(1, max_steps + 1):
        if finished(x, loss, score):
            return (x if objective.convex_set else best), True
        if objective.budget.exhausted():
            break
        length = length or _exact_length(objective, z, score)
        ceiling = max(recent_losses)
        for _ in range(_MAX_HALVINGS):
            moved = objective.proximal(x + length * score, length)
            step = moved - x
            change = objective.forward(step)
            moved_z = z + change
            loss = objective.loss(moved_z) + (charge := objective.charge(moved))
            promised = inner(score, step) - (charge - paid) / 2
            # Near the minimum the gain is below rounding, but the gradient still shrinks.
            if loss <= ceiling * _AS_LOW - _SUFFICIENT_DECREASE * promised:
                break
            can_shorten = objective.convex_set and not (charge or paid)
            if can_shorten and 0 < (share := objective.best_step(z, change)) < 1:
                step *= share
                moved, moved_z = x + step, z + share * change
                loss = objective.loss(moved_z)
                break
            length /= 2
        else:
            return best, True
        step_size = squared_norm(step)
        if step_size == 0:
            return best, True
        x, z, paid = moved, moved_z, charge
        if count % _REFRESH_PERIOD == 0:
            z = objective.forward(x)
            loss = objective.loss(z) + paid
        previous, score = score, objective.score(z)
        recent_losses.append(loss)
        if loss <= best_loss * _AS_LOW:
            best, best_loss = x, min(loss, best_loss)

        turn = previous - score
        curvature = inner(step, turn)
        if curvature <= 0:
            length = 0.0
            continue
        length = step_size / curvature
        turn *= step != 0  # Only the curvature along coordinates that can move matters.
        short_lengths.append(curvature / squared_norm(turn))
        if short_lengths[-1] < _SHORT_STEP_SHARE * length:
            length = min(short_lengths)
    return best, False


def _exact_length(objective: Objective, z: Array, score: Array) -> float:
    """The best length along the gradient itself, which sets the scale where no history does."""
    size = math.sqrt(squared_norm(score))
    if size == 0:
        return 0.0
    return abs(objective.best_step(z, objective.forward(score / size))) / size
