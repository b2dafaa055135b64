"""One problem, solved at several sizes of its set."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from meanwidth.core.arrays import Array, squared_norm
from meanwidth.core.results import Selection
from meanwidth.models.problem import Problem
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.solvers.plain_starts import random_signal


def small_radius(problem: Problem) -> float:
    """The radius that would hold a signal of one entry with measurements as large as y."""
    x = random_signal(problem)
    spikes = problem.in_field(np.abs(x))
    reach = problem.ball.dual_norm(spikes)
    return math.sqrt(squared_norm(x)) * float(np.abs(x).max()) / reach if reach else 0.0


class Trials:
    """Solves at one size after another, each time from the answer before, and keeps the losses."""

    def __init__(
        self, problem: Problem, start: Array | None, report: Callable[..., None] | None = None
    ) -> None:
        self.problem, self._report = problem, report
        self.x = start
        self._losses: dict[float, float] = {}

    def solve(self, size: float, *, search: bool, prove: bool = False, **changes: Any) -> Outcome:
        """Refine the last answer at this size; with `search`, try the usual starts as well."""
        problem = self.problem.resized(size, **changes)
        start = problem.zeros() if self.x is None and not search else self.x
        return self.record(size, solve(problem, start, only_start=not search, prove=prove))

    def record(self, size: float, outcome: Outcome) -> Outcome:
        """Keep the loss of this outcome, and start the next solve from its point."""
        self.x = outcome.point.x if outcome.point.x.any() else None
        self._losses[size] = min(outcome.point.loss, self._losses.get(size, math.inf))
        if self._report is not None:
            self._report(note=f"size {size:.6g}")
        return outcome

    def selection(self) -> Selection:
        """The sizes tried, with their losses in place of risks."""
        sizes, losses = zip(*sorted(self._losses.items()), strict=True)
        return Selection("discrepancy", np.array(sizes), np.array(losses))
