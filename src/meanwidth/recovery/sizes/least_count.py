"""The smallest count that explains y to the noise level."""

import math
from dataclasses import replace

from meanwidth.models.problem import Problem
from meanwidth.recovery.driver import Outcome
from meanwidth.recovery.noise import noise_ceiling
from meanwidth.recovery.sizes.trials import Trials

# With this allowance, a normal score, the true count is passed over once in 100 times.
_ALLOWANCE = 2.33
# Counts grow by this factor until one explains y.
_GROWTH = 1.5
# A greedy fit with more parameters than this share of the equations may be far from the sparsest.
_CROWDED = 0.2


def least_count(trials: Trials) -> Outcome:
    """Grow the count until the loss is within a chi-square quantile, then take it down again.

    This is the discrepancy principle of Morozov (1966). Each smaller count is first tried from the
    larger answer, and is given up only after a full search.
    """
    problem = trials.problem
    fitting = _grow(trials, search=not problem.likelihood.convex)
    if problem.likelihood.convex and _parameters(fitting) > _CROWDED * problem.equations:
        trials.x = None
        searched = _grow(trials, search=True)
        fitting = min(fitting, searched, key=lambda o: (not _explains(o), _size(o)))
    least_is_proved = True
    while _explains(fitting) and not problem.budget.exhausted():
        fitting = _pruned(trials, fitting)
        if _size(fitting) == _least(problem):
            break
        trials.x = fitting.point.x
        smaller = trials.solve(_size(fitting) - 1, search=True, prove=True)
        if not _explains(smaller):
            least_is_proved = smaller.bound > _ceiling(smaller)
            break
        fitting = smaller
    interrupted = problem.budget.cut_short
    trials.x = fitting.point.x
    final = trials.solve(_size(fitting), search=True, prove=True)
    if interrupted and not problem.certify:
        return replace(final, stopped=True, size_is_proved=False)
    return replace(final, size_is_proved=least_is_proved)


def _grow(trials: Trials, search: bool) -> Outcome:
    problem = trials.problem
    largest = min(problem.count.largest_size(problem.d), problem.n)
    start, size = trials.x, _least(problem)
    while True:
        outcome = trials.solve(size, search=search and size > 0)
        if _explains(outcome) or size >= largest or problem.budget.exhausted():
            return outcome
        size = min(max(size + 1, math.floor(_GROWTH * size)), largest)
        if start is not None and problem.count.size_of(start) >= size:
            trials.x = start


def _pruned(trials: Trials, fitting: Outcome) -> Outcome:
    """Bisect for the least count at which a part of this answer still explains y."""
    too_small = _least(trials.problem) - 1
    while _size(fitting) - too_small > 1:
        middle = (too_small + _size(fitting)) // 2
        trials.x = fitting.point.x
        if _explains(outcome := trials.solve(middle, search=False)):
            fitting = outcome
        else:
            too_small = middle
    return fitting


def _least(problem: Problem) -> int:
    """Bounds on the entries may leave no signal with a smaller count."""
    return int(problem.resized(0).count.known_size)


def _size(outcome: Outcome) -> int:
    return int(outcome.problem.count.known_size)


def _parameters(outcome: Outcome) -> int:
    return outcome.problem.within.degrees_of_freedom(outcome.point.x) or 0


def _ceiling(outcome: Outcome) -> float:
    return noise_ceiling(outcome.problem, _parameters(outcome), _ALLOWANCE)


def _explains(outcome: Outcome) -> bool:
    return outcome.point.loss <= _ceiling(outcome)
