"""The further searches on which the checks of a phase fit rest. A better fit replaces the first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from meanwidth.core.arrays import Array, squared_modulus
from meanwidth.models.problem import Point, Problem
from meanwidth.recovery.doubts.hidden_symmetries import hidden_copies
from meanwidth.recovery.doubts.look_alikes import look_alikes
from meanwidth.recovery.driver import Outcome, solve
from meanwidth.recovery.local_model import quadratic_model
from meanwidth.recovery.phase_evidence import SAME_LOSS, Evidence
from meanwidth.solvers.phase.balancing import balanced
from meanwidth.solvers.roles import Refined

# A design of at most this many entries is cheap enough for the second number of searches.
_SMALL_ENTRIES, _SMALL_SEARCHES = 2**15, 4
# After this many starts, another search adds little.
_ENOUGH_STARTS = 16
# Under a time limit there are at most this many fresh searches, and the second number are kept.
_MAX_SEARCHES, _KEPT = 1000, 12
# A row may have bent the fit if it holds this share of the gradient's terms, and the second
# multiple of the mean share, and if its intensity is the third multiple of the mean.
_BENDING_SHARE, _BENDING_RATIO, _BRIGHT = 0.05, 20, 4


@dataclass(frozen=True)
class LookAlike(Refined):
    """A signal that a symmetry made from the fit, with the message and remedy if it fits too."""

    explanation: tuple[str, str] = ("", "")


def search_further(outcome: Outcome) -> Outcome:
    """The outcome with fresh searches and look-alikes among its attempts, and the best of all."""
    problem = outcome.problem
    if outcome.stopped or not outcome.point.x.any():
        return outcome
    for count in range(1, _fresh_searches(_evidence(outcome), len(outcome.attempts)) + 1):
        if len(outcome.attempts) < _ENOUGH_STARTS and not problem.budget.exhausted():
            other = solve(replace(problem, seed=problem.seed + count))
            outcome = _merged(outcome, other, other.attempts)
    for other, explanation in _copies(outcome):
        # Whichever of the two is not returned is the look-alike of the other.
        worse = outcome.point if _is_better(other, outcome) else other.point
        outcome = _merged(outcome, other, (LookAlike(worse, True, explanation=explanation),))
    return replace(outcome, stopped=problem.budget.cut_short)


def search_on(outcome: Outcome) -> Outcome:
    """Spend the rest of a time limit on fresh searches, until one seems to solve the problem."""
    problem, budget = outcome.problem, outcome.problem.budget
    for count in range(_SMALL_SEARCHES + 1, _MAX_SEARCHES if budget.timed else 0):
        if budget.cut_short or _seems_solved(outcome) or budget.exhausted():
            break
        other = solve(replace(problem, seed=problem.seed + count))
        # Only the best of each search is kept, or the points would fill the memory.
        outcome = _merged(outcome, other, (other.best,))
        kept = sorted(outcome.attempts, key=lambda each: each.point.loss)[:_KEPT]
        outcome = replace(outcome, attempts=tuple(kept))
    return replace(outcome, stopped=outcome.stopped or budget.cut_short)


def _seems_solved(outcome: Outcome) -> bool:
    evidence = _evidence(outcome)
    if evidence.exact or "shrink_wrap" in outcome.solvers or not outcome.point.x.any():
        return True
    if evidence.problem.sigma is not None:
        return not evidence.exceeds_noise
    confirmed = evidence.found_again(outcome.attempts) and not evidence.misses_signal
    return confirmed or evidence.clearly_true


def _evidence(outcome: Outcome) -> Evidence:
    model = quadratic_model(outcome.problem, outcome.point)
    return Evidence(model, outcome.point if model is outcome.problem else model.at(outcome.point.x))


def unbent(problem: Problem, point: Point) -> Array | None:
    """The fit without the bright rows that it may have bent to meet, if that halves the loss.

    A row's leverage grows with its fitted intensity, so a fit can hide an outlier by approaching
    it. The outlier shows only in the residual of a fit that has not seen it.
    """
    frame = balanced(problem)
    terms = squared_modulus(point.residual * point.z) * frame.per_power
    levels = problem.y * frame.per_power
    rows = terms > max(_BENDING_SHARE, _BENDING_RATIO / terms.size) * terms.sum()
    rows &= (point.residual > 0) & (levels > _BRIGHT * levels.mean())
    # Under one transform, the centre of every image is far brighter than the rest.
    if not rows.any() or frame.mask_count == 1 or problem.budget.exhausted():
        return None
    y = np.where(rows, np.median(levels) * frame.powers, problem.y)
    # From the true minimum a descent is enough. A search would never settle on the altered y.
    start = point.x if Evidence(problem, point).clearly_true else None
    other = solve(problem.observing(y=y, sigma=None), start, only_start=start is not None)
    return other.point.x if 2 * other.point.loss < point.loss else None


def _fresh_searches(evidence: Evidence, attempts: int) -> int:
    """How many are needed, since the first search stopped at a fit that may not be the only one."""
    design = evidence.problem.design
    if evidence.distinct <= evidence.freedom:
        return 0
    # An image's Fourier magnitudes hide only the look-alikes, which are tried directly.
    image = evidence.frame.mask_count == 1 and sum(side > 1 for side in design.signal_shape) > 1
    if (evidence.exact or evidence.repeats) and not (image or evidence.looks_random):
        return _SMALL_SEARCHES if math.prod(design.shape) <= _SMALL_ENTRIES else 1
    return int(attempts == 1 and not (evidence.exact or evidence.clearly_true))


def _copies(outcome: Outcome) -> Iterator[tuple[Outcome, tuple[str, str]]]:
    problem = outcome.problem
    for x, explanation in look_alikes(problem, outcome.point.x):
        other = replace(outcome, best=Refined(problem.at(problem.project(x)), True))
        yield (
            solve(problem, x, only_start=True) if _is_better(other, outcome) else other,
            explanation,
        )
    for x, explanation in hidden_copies(problem, outcome.point):  # These are only approximate.
        yield solve(problem, x, only_start=True), explanation


def _is_better(other: Outcome, outcome: Outcome) -> bool:
    loss = outcome.point.loss
    lower = other.point.loss < (1 - SAME_LOSS) * loss and loss > outcome.problem.exact_loss
    return lower and not other.stopped


def _merged(outcome: Outcome, other: Outcome, attempts: tuple[Refined, ...]) -> Outcome:
    if _is_better(other, outcome):
        outcome = replace(outcome, best=other.best, solvers=other.solvers)
    return replace(outcome, attempts=outcome.attempts + attempts)
